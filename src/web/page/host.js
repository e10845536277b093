// One host: its cards, who holds them, and what happened to it lately.

import { addressOf } from "./address.js";
import { allocationTable, fetchAllocations } from "./allocations.js";
import { get } from "./api.js";
import { el } from "./dom.js";
import { drawEnding, foundOrEnded } from "./ending.js";
import { recentEvents } from "./events.js";
import * as format from "./format.js";
import { cardTable } from "./host_cards.js";
import { Panel } from "./panel.js";
import { viewOf } from "./view.js";
import {
  badge,
  facts,
  lines,
  link,
  meter,
  note,
  notices,
  periodText,
  section,
  troubleBadge,
  withCommands,
} from "./widgets.js";

const MOST_ALLOCATIONS = 500;

/**
 * @param {number} allocated
 * @param {number} capacity
 * @param {number} overcommit
 * @param {(amount: number) => string} spell
 */
function usage(allocated, capacity, overcommit, spell) {
  const whole = capacity * overcommit;
  return [
    whole > 0 && meter(allocated, whole),
    `${spell(allocated)} of ${spell(whole)}`,
    overcommit !== 1 && note(` overcommitted ×${overcommit}`),
  ];
}

/** @param {HostView} view */
function hostFacts({ host, conditions }) {
  const { cpu_overcommit = 1, memory_overcommit = 1, projects, labels } = host.settings;
  const pairs = Object.entries({ ...host.labels, ...labels }).map((pair) => pair.join("="));
  const badges = conditions.map((condition) => [troubleBadge(condition), " "]);
  return facts([
    ["State", [host.state === "ready" && [badge("ready", "good"), " "], badges]],
    ["CPU cores", usage(host.cpu_milli_allocated, host.cpu_milli, cpu_overcommit, format.cores)],
    ["Memory", usage(host.memory_mib_allocated, host.memory_mib, memory_overcommit, format.size)],
    ["Ahead", link(addressOf("timeline", { host: host.name }), "timeline")],
    ["Zone", host.zone],
    ["Registered by", host.source],
    ["Owner", host.owner],
    ["Dedicated to", projects?.join(", ")],
    ["Labels", pairs.length > 0 && pairs.map((pair) => [badge(pair, "plain"), " "])],
  ]);
}

/** @param {HostView} view */
const conditionList = ({ host, conditions }) =>
  notices(
    conditions.map((one) => [
      el("strong", { class: one.fault && "grave" }, format.capitalized(one.label)),
      periodText(one),
      lines(withCommands(one.advice, { HOST: host.name })),
    ]),
  );

/** @param {{found: [HostView, AllocationPage]} | Ending} data */
function draw(data) {
  if (!("found" in data)) return drawEnding(data);
  const [view, { allocations, next }] = data.found;
  const { name, devices } = view.host;
  const all = link(addressOf("allocations", { host: name }), "Page through all");
  return [
    conditionList(view),
    hostFacts(view),
    section(
      "Devices",
      devices.length ? cardTable(view, allocations) : note("None are registered."),
    ),
    section(
      "Allocations",
      allocations.length ? allocationTable(allocations) : note("None."),
      next !== null && el("p", {}, all),
    ),
  ];
}

/** @param {Labels} query */
export function hostView({ name = "" }) {
  const load = () =>
    Promise.all([
      get("ui/data/host", { name }),
      fetchAllocations({ host: name }, MOST_ALLOCATIONS),
    ]);
  const panel = new Panel(() => foundOrEnded("host", name, load), draw);
  return viewOf({ kind: "Host", title: name }, panel, recentEvents({ host: name }));
}
