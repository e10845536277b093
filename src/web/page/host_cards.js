// The table of one host's cards: how full each is, what is the matter with it, and who has it.

import { timelineOf } from "./calendar.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { isOutOfTouch } from "./tile.js";
import {
  badge,
  joined,
  link,
  linkTo,
  meter,
  minute,
  named,
  note,
  periodText,
  stackingTable,
  subnote,
  troubleBadge,
  withCommands,
} from "./widgets.js";

/** @typedef {Device & {card: Card, users: {allocation: Allocation, grant: Grant}[]}} Row */

/**
 * No share can have what is reserved, so with it a card would look larger than it is.
 *
 * @param {Device} device
 */
const offeredMib = ({ sharing, memory_mib, memory_reserved_mib }) =>
  memory_mib - (sharing === "hami" ? memory_reserved_mib : 0);

/**
 * @param {Row} device
 * @param {boolean} isAvailable
 */
function fill(device, isAvailable) {
  const { holders, held_mib, held_cores_percent, waiting, kept_for } = device.card;
  const free = kept_for ? "free, but kept" : "free";
  if (holders === 0) return note(waiting ? "waited for" : isAvailable ? free : "not allocated");
  const gauge = meter(device.card.fill);
  if (device.sharing === "exclusive") return [gauge, "whole"];
  if (device.sharing === "vgpu") {
    return [gauge, `${holders} of ${Math.max(device.vgpus_most ?? 0, holders)} vGPUs`];
  }
  const slots = device.slots ? `${holders} of ${device.slots} slots` : "";
  if (device.sharing === "unlimited") {
    return slots ? [gauge, slots] : format.counted(holders, "holder");
  }
  const isByMemory = device.sharing === "hami";
  const left = offeredMib(device) - device.memory_allocated_mib;
  const limits = [
    isByMemory && isAvailable && `${format.size(Math.max(0, left))} left`,
    isByMemory && held_cores_percent && `${held_cores_percent}% of cores`,
    slots,
  ];
  return [gauge, format.size(held_mib), subnote(limits.filter(Boolean).join(", "))];
}

/**
 * The server tells a project's token no guest's name, and a stray vGPU has none.
 *
 * @param {Row} device
 */
function strangers({ guests = [], users }) {
  const known = users.flatMap(({ allocation }) => [allocation.id, allocation.guest?.name]);
  const unknown = guests.filter((guest) => !known.includes(guest));
  const names = unknown.length ? unknown : guests;
  if (names.length === 0) return null;
  const list = joined(names.map(named));
  return el("div", {}, names.length > 1 ? "Guests: " : "Guest: ", list);
}

/**
 * @param {Row} device
 * @param {HostView} view
 */
function health(device, view) {
  /** @type {Record<string, Child>} */
  const details = {
    unhealthy: device.health_reason,
    cordoned: device.cordon_reason,
    unknown_holder: strangers(device),
  };
  const { bars } = device.card;
  return [
    isOutOfTouch(view) ? badge("not known", "warn") : bars.length === 0 && badge("healthy", "good"),
    bars.map((bar) =>
      el(
        "div",
        {},
        troubleBadge(bar),
        " ",
        details[bar.name],
        subnote(withCommands(bar.advice, { HOST: view.host.name, DEVICE: device.id })),
      ),
    ),
    device.window && subnote("Maintenance", periodText(device.window)),
  ];
}

/** @param {Card} card */
function keptLine({ kept_for: kind, kept_name: name, kept_from: from }) {
  const who = !name
    ? `a ${kind} of someone else`
    : kind === "booking"
      ? ["the booking ", link(timelineOf(name, from, new Date()), name, "name")]
      : linkTo("allocation", name);
  return subnote("kept for ", who, from && new Date(from) > new Date() && [" from ", minute(from)]);
}

/** @param {Row} device */
function heldBy({ card, users }) {
  const holding = users.filter(({ allocation }) => allocation.state !== "waiting");
  const waiting = users.filter(({ allocation }) => allocation.state === "waiting");
  // A project's token sees only its own.
  const unseenHolders = card.holders - holding.length;
  const unseenWaiters = (card.waiting ?? 0) - waiting.length;
  return [
    [...holding, ...waiting].map(({ allocation: { id, state, evicted_by }, grant }) =>
      el(
        "div",
        {},
        linkTo("allocation", id),
        note(format.share(grant), state === "waiting" && " waits for it"),
        evicted_by && note(" must leave"),
      ),
    ),
    unseenHolders > 0 && subnote(`${unseenHolders} not shown`),
    unseenWaiters > 0 && subnote(`${unseenWaiters} waiting, not shown`),
    card.kept_for && keptLine(card),
  ];
}

/** @param {Device} device */
function identity({ id, pci_address, numa_node }) {
  const place = [pci_address !== id && pci_address, numa_node !== undefined && `NUMA ${numa_node}`];
  return [el("code", {}, id), subnote(place.filter(Boolean).join(", "))];
}

/** @param {Device} device */
function load({ telemetry: { utilization_percent, temperature_c } }) {
  return [
    format.percent(utilization_percent),
    temperature_c !== null && note(` ${format.number(temperature_c)} °C`),
  ];
}

/**
 * @param {HostView} view
 * @param {Allocation[]} allocations
 */
export function cardTable(view, allocations) {
  const { host, cards } = view;
  const users = allocations.flatMap((allocation) =>
    [...allocation.placements, ...(allocation.destination ?? [])]
      .filter((placement) => placement.host === host.name)
      .flatMap((placement) => placement.devices.map((grant) => ({ allocation, grant }))),
  );
  const rows = host.devices.map((device, i) => ({
    ...device,
    card: /** @type {Card} */ (cards[i]),
    users: users.filter(({ grant }) => grant.id === device.id),
  }));
  return stackingTable("Devices", rows, [
    ["Device", identity],
    ["Model", (device) => named(device.model ?? device.type)],
    ["Sharing", (device) => format.sharing(device.sharing), "unbroken"],
    ["Memory", (device) => (device.memory_mib ? format.size(offeredMib(device)) : "–"), "number"],
    ["In use", (device) => fill(device, host.state === "ready" && !device.blocked), "unbroken"],
    ["Health", (device) => health(device, view), "health"],
    ["Load", load, "number"],
    ["Held by", heldBy],
  ]);
}
