// What is in use, free and stranded, in all and by model, as `berth fleet` has it.

import { addressOf } from "./address.js";
import { el, withPart } from "./dom.js";
import * as format from "./format.js";
import { figure, legendOf, link, named, note, stackingTable } from "./widgets.js";

/** @param {ModelSummary} row */
export const isGpu = (row) => row.type.toLowerCase() === "gpu";

/**
 * Such as "5 ready, 2 cordoned (1 also stale)".
 *
 * @param {Fleet} fleet
 * @param {ConditionCounts} conditions
 */
function hostStates({ hosts, hosts_by_state }, conditions) {
  const states = Object.entries(hosts_by_state).flatMap(([state, count]) => {
    const others = Object.entries(conditions[state] ?? {})
      .map(([label, some]) => `${format.number(some)} ${state === "ready" ? "" : "also "}${label}`)
      .join(", ");
    return count ? `${format.number(count)} ${state}${others && ` (${others})`}` : [];
  });
  const href = addressOf("fleet", { show: "attention" });
  const text = states.join(", ");
  return hosts_by_state.ready === hosts ? text : link(href, text);
}

/**
 * @param {Fleet} fleet
 * @param {ConditionCounts} conditions
 */
export function totals(fleet, conditions) {
  const gpus = fleet.models.filter(isGpu);
  /** @param {"total" | "free" | "unavailable" | `${"held" | "free" | "stranded"}_cards`} field */
  const sum = (field) => gpus.reduce((total, row) => total + row[field], 0);
  const load = fleet.utilization_percent;
  return el(
    "dl",
    { class: "totals of-fleet" },
    figure("Hosts", format.number(fleet.hosts), hostStates(fleet, conditions)),
    figure("GPUs", format.number(sum("total")), `${format.number(sum("unavailable"))} unavailable`),
    figure("In use", format.taken(sum("held_cards")), "held by allocations"),
    figure("Free", format.number(sum("free")), "whole cards"),
    figure("Room", format.room(sum("free_cards")), "free, and parts of cards"),
    figure("Stranded", format.room(sum("stranded_cards")), "room that is hard to use"),
    figure("Load", format.percent(load), load === null ? "no readings" : "mean of the readings"),
  );
}

/**
 * They add up to the total.
 *
 * @type {[style: string, words: string, cards: (row: ModelSummary) => number][]}
 */
const PARTS = [
  ["used", "in use", (row) => row.held_cards],
  ["free", "usable room", (row) => row.free_cards - row.stranded_cards],
  ["stranded", "stranded", (row) => row.stranded_cards],
  [
    "unavailable",
    "unused, but unavailable or waited for",
    (row) => row.total - row.held_cards - row.free_cards,
  ],
];

/** @param {ModelSummary} row */
function stack(row) {
  const parts = PARTS.map(([style, , cards]) =>
    withPart(el("span", { class: style }), (100 * cards(row)) / row.total),
  );
  return el("span", { class: "stack" }, parts);
}

/** @type {[term: string, meaning: string][]} */
const TERMS = [
  ["Free", "counts whole cards."],
  ["Room", "adds what is left of shared ones."],
  ["Stranded", "is room that lacks the CPU, memory or slots to go with it."],
  ["Unavailable", "cards take no new work, but may still be in use."],
];

/** @param {Fleet} fleet */
export function capacityTable(fleet) {
  const gpusFirst = [...fleet.models].sort((a, b) => Number(isGpu(b)) - Number(isGpu(a)));
  const terms = TERMS.map(([term, meaning]) => [el("b", {}, term), ` ${meaning} `]);
  return [
    legendOf(PARTS.map(([style, words]) => [el("span", { class: `swatch ${style}` }), words])),
    el(
      "div",
      { class: "capacity" },
      stackingTable("Capacity by model", gpusFirst, [
        ["Model", (row) => [named(row.model ?? "unknown"), !isGpu(row) && note(` ${row.type}`)]],
        ["Sharing", (row) => format.sharing(row.sharing), "unbroken"],
        ["Total", (row) => format.number(row.total), "number"],
        ["In use", (row) => format.taken(row.held_cards), "number"],
        ["Free", (row) => format.number(row.free), "number"],
        ["Unavailable", (row) => format.number(row.unavailable), "number"],
        ["Room", (row) => format.room(row.free_cards), "number"],
        ["Stranded", (row) => format.room(row.stranded_cards), "number"],
        ["Load", (row) => format.percent(row.utilization_percent), "number"],
        ["Fill", stack, "wide"],
      ]),
    ),
    el("p", { class: "terms" }, terms),
  ];
}
