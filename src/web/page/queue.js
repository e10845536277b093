// Who waits for cards: in the queue, or for the room that a plan frees.

import { addressOf } from "./address.js";
import { leaverLines } from "./allocation.js";
import { hostLinks } from "./allocations.js";
import { get, getTimed } from "./api.js";
import { timelineOf } from "./calendar.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { inputs } from "./forms.js";
import { requestText } from "./request_text.js";
import { listing, viewOf } from "./view.js";
import {
  about,
  emptyState,
  figure,
  lines,
  link,
  linksTo,
  linkTo,
  minute,
  named,
  note,
  rangePager,
  section,
  stackingTable,
  withCommands,
} from "./widgets.js";

const PAGE_WAITERS = 50;
const HOW_TO_JOIN =
  "A request can wait here for its cards: `berth place NAME --gpus 8 --lease 12h --queue`";

/** @param {Queue} queue */
function totals({ now, queued, cards, oldest, idle_cards, waiting_count }) {
  return el(
    "dl",
    { class: "totals" },
    figure("In the queue", format.number(queued), `asking for ${format.counted(cards, "card")}`),
    figure("Waiting for room", format.number(waiting_count), "that a plan frees"),
    figure("Longest wait", oldest ? format.gap(oldest, now) : "–", "in the queue"),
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
      lines(linkTo("allocation", id), project && note("project ", named(project))),
  ],
  [
    "Asks for",
    ({ request }) =>
      lines(
        requestText(request),
        note(
          request.lease_seconds
            ? `for ${format.duration(request.lease_seconds)}`
            : "no lease given",
          request.priority ? `, priority ${format.number(request.priority)}` : "",
          request.booking && [", from the booking ", named(request.booking)],
        ),
      ),
  ],
  ["Waited", ({ created_at }) => format.gap(created_at, now), "unbroken"],
];

/**
 * @param {Waiter} waiter
 * @param {Date} now
 */
function start({ start_estimate: at, reason }, now) {
  if (!at) return lines(el("strong", {}, "No estimate"), note("because ", reason));
  const soon = new Date(at) > now ? format.distance(at, now) : "any moment";
  return lines([el("strong", {}, soon), ", ", minute(at)], note(reason));
}

/** @param {Plan} plan */
function planText({ moves, evictions }) {
  /** @type {(verb: string, ids: string[], how: string) => Child} */
  const step = (verb, ids, how) =>
    ids.length > 0 && [
      verb,
      linksTo("allocation", ids),
      withCommands(how, { ID: (!ids[1] && ids[0]) || "ID" }),
    ];
  const steps = [
    step(
      "Move ",
      moves.map(({ id }) => id),
      " with `berth move ID`, then `berth confirm ID`. ",
    ),
    step("Stop ", evictions, " and run `berth release ID`. "),
  ];
  return steps.some(Boolean) && ["An operator can free the rest. ", steps];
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
    note(`${format.number(idle_cards)} idle · `, link(timelineOf(id, from, now), "timeline")),
    plan && planText(plan),
    no_plan_reason && note("No plan frees the rest: ", no_plan_reason),
  );
}

/** @param {Queue} queue */
function waitingSection({ now, waiting, waiting_count, leavers }, project = "") {
  const all = addressOf("allocations", { state: "waiting", project });
  return section(
    "Waiting for room",
    about(
      "A plan gave these their cards. Each starts once the holders have left, so there is no estimate. ",
      waiting.length < waiting_count && link(all, `See all ${format.number(waiting_count)}`),
    ),
    stackingTable("Waiting for room", waiting, [
      ...requestColumns(now),
      [
        "Room on",
        ({ id, placements }) =>
          lines(hostLinks(placements), link(timelineOf(id, null, now), "timeline")),
      ],
      ["Why not yet", ({ waiting_reason }, i) => [leaverLines(leavers[i]), note(waiting_reason)]],
    ]),
  );
}

/** @type {(asked: Labels) => Promise<Queue>} */
async function load({ project, skip }) {
  const summary = await getTimed("ui/data/queue", { project, skip });
  const page = await get("v1/queue", { project, after: summary.after, limit: PAGE_WAITERS });
  return { ...summary, ...page };
}

/** @type {Draw<Queue>} */
function draw(queue, { project, skip }, turnTo) {
  const { now, queued, waiters, waiting_count } = queue;
  const others = queue.of_all_projects - queued - waiting_count;
  const unseen =
    others > 0 && about(`Not shown: ${format.counted(others, "waiter")} of other projects.`);
  const nobody = emptyState(
    project || unseen ? "Nobody of this project is in the queue" : "Nobody is in the queue",
    [project && "The filter matches a whole name. ", withCommands(HOW_TO_JOIN)],
  );
  if (queued + waiting_count === 0) return [unseen, nobody];
  const page = { skip, shown: waiters.length, matched: queued, size: PAGE_WAITERS };
  const list = queued > 0 && [
    rangePager(page, "waiter", (first) => turnTo({ skip: first })),
    stackingTable("Queue", waiters, [
      ["Place", ({ position }) => format.number(position), "number slim"],
      ...requestColumns(now),
      ["Should start", (waiter) => start(waiter, now)],
      ["Kept for it", (waiter) => kept(waiter, now)],
    ]),
  ];
  return [
    unseen,
    totals(queue),
    waiting_count > 0 && waitingSection(queue, project),
    section("In the queue", list || nobody),
  ];
}

/** @param {Labels} query */
export function queueView(query) {
  const fields = inputs(query, "Project");
  const purpose = "Who waits for cards, when each should start, and what is in the way.";
  return viewOf({ title: "Queue", purpose }, listing(fields, { skip: query.skip }, load, draw));
}
