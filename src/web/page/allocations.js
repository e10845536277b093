// The list of allocations.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { input, inputs, onSubmit, select, valuesOf } from "./forms.js";
import { listing, viewOf } from "./view.js";
import {
  badge,
  emptyState,
  linksTo,
  linkTo,
  moment,
  note,
  pager,
  stackingTable,
} from "./widgets.js";

const PAGE_ALLOCATIONS = 100;
/** @type {Labels} */
const STATES = {
  "": "Any but queued",
  active: "active",
  reserved: "reserved",
  moving: "moving",
  waiting: "waiting for room",
  queued: "queued",
};
/** Between the cursors in the address. No name has one. */
const CURSOR_BREAK = "\n";

/**
 * The server's pages may be short, or empty, before the end. This one is not.
 *
 * @param {Query} query
 * @param {number} wanted
 * @returns {Promise<AllocationPage>}
 */
export async function fetchAllocations(query, wanted) {
  const allocations = [];
  let after = query.after;
  for (;;) {
    /** @type {AllocationPage} */
    const page = await get("v1/allocations", {
      ...query,
      after,
      limit: wanted - allocations.length,
    });
    allocations.push(...page.allocations);
    if (page.next === null || allocations.length >= wanted) return { allocations, next: page.next };
    after = page.next;
  }
}

/** @param {Placement[]} placements */
export const hostLinks = (placements) =>
  linksTo("host", [...new Set(placements.map(({ host }) => host))]);

/** @param {Allocation} allocation */
export function allocationBadges({ state, degraded, contested, overdue, evicted_by }) {
  return [
    badge(STATES[state] ?? state, state === "active" ? "good" : "warn"),
    degraded && [" ", badge("on a faulty card", "bad")],
    contested && [" ", badge("another guest has its card", "bad")],
    overdue && [" ", badge("overdue", "bad")],
    evicted_by && [" ", badge("must leave", "warn")],
  ];
}

/** @param {Allocation} allocation */
function cardsHeld({ state, placements }) {
  const cards = format.cards(placements.flatMap(({ devices }) => devices));
  if (state === "waiting") return note(cards ? `none yet; waits for ${cards}` : "none");
  return cards || note(state === "queued" ? "none yet" : "none");
}

/** @param {Allocation[]} allocations */
export function allocationTable(allocations) {
  return stackingTable("Allocations", allocations, [
    ["Id", ({ id }) => linkTo("allocation", id)],
    ["State", allocationBadges],
    ["Project", ({ request }) => request.project],
    ["Owner", ({ request }) => request.owner],
    ["Host", (a) => [hostLinks(a.placements), a.destination && [" → ", hostLinks(a.destination)]]],
    ["Cards", cardsHeld],
    ["Created", ({ created_at }) => moment(created_at)],
  ]);
}

function lookUpForm() {
  const form = el(
    "form",
    { class: "look-up" },
    input("Open by id", { name: "name", required: true }),
  );
  onSubmit(form, () => location.assign(addressOf("allocation", valuesOf(form))));
  return form;
}

/** @param {string} [after] the cursor of each page after the first, up to this one */
const trailOf = (after) => (after ? after.split(CURSOR_BREAK) : []);

/** @type {Draw<AllocationPage>} */
function draw({ allocations, next }, { after, ...chosen }, turnTo) {
  const trail = trailOf(after);
  if (allocations.length === 0 && !after) {
    return Object.values(chosen).some(Boolean)
      ? emptyState("No allocation matches", "Filters match whole names.")
      : emptyState("No allocations yet", "Make one with `berth place`.");
  }
  const paging = pager(
    after || next ? `Page ${trail.length + 1}` : format.counted(allocations.length, "allocation"),
    trail.length > 0 && (() => turnTo({ after: trail.slice(0, -1).join(CURSOR_BREAK) })),
    next !== null && (() => turnTo({ after: [...trail, next].join(CURSOR_BREAK) })),
  );
  if (allocations.length > 0) return [paging, allocationTable(allocations)];
  return [paging, emptyState("Nothing is left on this page", "Go back to the previous one.")];
}

/** @param {Labels} query */
export function allocationsView(query) {
  const fields = [
    inputs(query, "Project", "Owner", "Host"),
    select("State", "state", STATES, query.state),
  ];
  /** @param {Labels} asked */
  const load = (asked) =>
    fetchAllocations({ ...asked, after: trailOf(asked.after).at(-1) }, PAGE_ALLOCATIONS);
  const list = listing(fields, { after: query.after }, load, draw);
  return viewOf({ title: "Allocations" }, { element: lookUpForm() }, list);
}
