// The list of allocations.

import { addressOf, rememberQuery } from "./address.js";
import { get } from "./api.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { filterBar, input, onSubmit, select, valuesOf } from "./forms.js";
import { Panel } from "./panel.js";
import {
  badge,
  emptyState,
  linkTo,
  moment,
  note,
  pager,
  STATE_WORDS,
  stateBadge,
  table,
} from "./widgets.js";

const PAGE_ALLOCATIONS = 100;
const MOST_HOSTS_NAMED = 3;
const STATES = { "": "Any but queued", ...STATE_WORDS };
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
export function hostLinks(placements) {
  const hosts = [...new Set(placements.map((placement) => placement.host))];
  const more = hosts.length - MOST_HOSTS_NAMED;
  return [
    hosts.slice(0, MOST_HOSTS_NAMED).map((host, i) => [i > 0 && ", ", linkTo("host", host)]),
    more > 0 && note(` and ${format.number(more)} more`),
  ];
}

/** @param {Allocation} allocation */
export function allocationBadges({ state, degraded, contested, overdue, evicted_by }) {
  return [
    stateBadge(state),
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
  return table("Allocations", allocations, [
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
  const form = el("form", {}, input("Open by id", { name: "name", required: true }));
  onSubmit(form, () => location.assign(addressOf("allocation", valuesOf(form))));
  return form;
}

/**
 * @param {Labels} query
 * @returns {View}
 */
export function allocationsView(query) {
  /** @type {string[]} the cursor of each page after the first, up to this one */
  let trail = query.after ? query.after.split(CURSOR_BREAK) : [];
  const filters = filterBar(
    [
      input("Project", { name: "project", value: query.project }),
      input("Owner", { name: "owner", value: query.owner }),
      input("Host", { name: "host", value: query.host }),
      select("State", "state", STATES, query.state),
    ],
    () => turnTo([]),
  );
  const load = () =>
    fetchAllocations({ ...valuesOf(filters), after: trail.at(-1) }, PAGE_ALLOCATIONS);
  const panel = new Panel(load, draw);

  /** @param {string[]} cursors */
  function turnTo(cursors) {
    trail = cursors;
    rememberQuery({ ...valuesOf(filters), after: trail.join(CURSOR_BREAK) });
    void panel.reload();
  }

  /** @param {AllocationPage} page */
  function draw({ allocations, next }) {
    const before = trail;
    if (allocations.length === 0 && before.length === 0) {
      return Object.values(valuesOf(filters)).some(Boolean)
        ? emptyState("No allocation matches", "Filters match whole names.")
        : emptyState("No allocations yet", "Make one with ", el("code", {}, "berth place"), ".");
    }
    const count = format.counted(allocations.length, "allocation");
    const paging = pager(
      before.length || next ? `Page ${before.length + 1}` : count,
      before.length > 0 && (() => turnTo(before.slice(0, -1))),
      next !== null && (() => turnTo([...before, next])),
    );
    if (allocations.length > 0) return [paging, allocationTable(allocations)];
    return [paging, emptyState("Nothing is left on this page", "Go back to the previous one.")];
  }

  const bar = el("div", { class: "toolbar" }, filters, lookUpForm());
  return {
    title: "Allocations",
    content: [el("h1", {}, "Allocations"), bar, panel.element],
    refresh: () => panel.refresh(),
  };
}
