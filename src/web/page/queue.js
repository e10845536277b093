// Who waits for cards: in the queue, or for the room that a plan frees.

import { addressOf, rememberQuery } from "./address.js";
import { hostLinks } from "./allocations.js";
import { get } from "./api.js";
import { asked } from "./asked.js";
import { timelineOf } from "./calendar.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { filterBar, input, valuesOf } from "./forms.js";
import { Panel } from "./panel.js";
import { distance, duration, serverTime, since } from "./when.js";
import { emptyState, figure, linkTo, moment, note, section } from "./widgets.js";
import { allocationLinks, rangePager, skipOf, stackingTable } from "./widgets.js";

const PAGE_WAITERS = 50;

/** @param {Child[]} parts each on a line of its own */
const lines = (...parts) => parts.map((part) => part && el("div", {}, part));

/** @param {Queue} queue */
function totals({ now, queued, cards, oldest, idle_cards, waiting_count }) {
  return el(
    "dl",
    { class: "totals" },
    figure("In the queue", format.number(queued), `asking for ${format.counted(cards, "card")}`),
    figure("Waiting for room", format.number(waiting_count), "that a plan frees"),
    figure("Longest wait", oldest ? since(oldest, now) : "–", "in the queue"),
    idle_cards !== undefined &&
      figure("Idle cards", format.number(idle_cards), "kept for waiters of any project"),
  );
}

/**
 * @param {Date} now
 * @returns {Column<Waiter | Allocation>[]}
 */
const requestColumns = (now) => [
  [
    "Allocation",
    ({ id, request: { project } }) =>
      lines(linkTo("allocation", id), project && note("project ", el("bdi", {}, project))),
  ],
  [
    "Asks for",
    ({ request }) =>
      lines(
        asked(request),
        note(
          request.lease_seconds
            ? `for ${duration(request.lease_seconds * 1000)}`
            : "no lease given",
          request.priority ? `, priority ${format.number(request.priority)}` : "",
          request.booking && [", from the booking ", el("bdi", {}, request.booking)],
        ),
      ),
  ],
  ["Waited", ({ created_at }) => since(created_at, now), "unbroken"],
];

/**
 * @param {Waiter} waiter
 * @param {Date} now
 */
function start({ start_estimate: at, reason }, now) {
  if (!at) return lines(el("strong", {}, "No estimate"), note("because ", reason));
  const soon = new Date(at) > now ? distance(at, now) : "any moment";
  return lines([el("strong", {}, soon), ", ", moment(at)], note(reason));
}

/** @param {Plan} plan */
function planText({ moves, evictions }) {
  const steps = [
    moves.length > 0 && ["moving ", allocationLinks(moves.map(({ id }) => id))],
    evictions.length > 0 && [moves.length > 0 && ", and ", "evicting ", allocationLinks(evictions)],
  ];
  return steps.some(Boolean) && ["An operator could make room by ", steps, "."];
}

/** @type {(...target: Parameters<typeof timelineOf>) => Child} */
function timelineLink(id, from, now) {
  const href = timelineOf(id, from, now);
  return el("a", { href, "data-key": href, "aria-label": `timeline of ${id}` }, "timeline");
}

/**
 * @param {Waiter} waiter
 * @param {Date} now
 */
function kept({ id, earmark }, now) {
  if (!earmark) return note("nothing");
  const { placements, idle_cards, plan, no_plan_reason, from } = earmark;
  const cards = format.cards(placements.flatMap(({ devices }) => devices)) || "Room";
  return lines(
    [cards, " on ", hostLinks(placements)],
    note(`${format.number(idle_cards)} idle · `, timelineLink(id, from, now)),
    plan && planText(plan),
    no_plan_reason && note("No plan frees the rest: ", no_plan_reason),
  );
}

/** @param {Queue} queue */
function waitingSection({ now, waiting, waiting_count }, project = "") {
  const all = addressOf("allocations", { state: "waiting", project });
  return section(
    "Waiting for room",
    el(
      "p",
      { class: "note" },
      "A plan gave these their cards. Each starts once the holders have moved or been released, ",
      "so there is no estimate. ",
      waiting.length < waiting_count &&
        el("a", { href: all }, `See all ${format.number(waiting_count)}`),
    ),
    stackingTable("Waiting for room", waiting, [
      ...requestColumns(now),
      [
        "Room on",
        ({ id, placements }) => lines(hostLinks(placements), timelineLink(id, null, now)),
      ],
      ["Why not yet", ({ waiting_reason }) => waiting_reason],
    ]),
  );
}

/**
 * @param {Labels} query
 * @returns {View}
 */
export function queueView(query) {
  let skip = skipOf(query.skip);
  const filters = filterBar([input("Project", { name: "project", value: query.project })], () =>
    turnTo(0),
  );
  const panel = new Panel(load, draw);

  /** @param {number} first */
  function turnTo(first) {
    skip = first;
    rememberQuery({ ...valuesOf(filters), skip });
    void panel.reload();
  }

  /** @returns {Promise<Queue>} */
  async function load() {
    const { project } = valuesOf(filters);
    const summary = await get("ui/data/queue", { project, skip });
    const page = await get("v1/queue", { project, after: summary.after, limit: PAGE_WAITERS });
    return { ...summary, ...page, now: serverTime(summary.now) };
  }

  /** @param {Queue} queue */
  function draw(queue) {
    const { now, queued, waiters, waiting_count } = queue;
    const { project } = valuesOf(filters);
    const nobody = emptyState(
      project ? "Nobody of this project is in the queue" : "Nobody is in the queue",
      project && "The filter matches a whole name. ",
      "A request that does not fit can wait here for its cards: ",
      el("code", {}, "berth place NAME --gpus 8 --lease 12h --queue"),
    );
    if (queued + waiting_count === 0) return nobody;
    const page = { skip, shown: waiters.length, matched: queued, size: PAGE_WAITERS };
    return [
      totals(queue),
      waiting_count > 0 && waitingSection(queue, project),
      section(
        "In the queue",
        queued === 0
          ? nobody
          : [
              rangePager(page, "waiter", turnTo),
              stackingTable("Queue", waiters, [
                ["Place", ({ position }) => format.number(position), "number slim"],
                ...requestColumns(now),
                ["Should start", (waiter) => start(waiter, now)],
                ["Kept for it", (waiter) => kept(waiter, now)],
              ]),
            ],
      ),
    ];
  }

  return {
    title: "Queue",
    content: [el("h1", {}, "Queue"), filters, panel.element],
    refresh: () => panel.refresh(),
  };
}
