// The event log, newest first.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { el } from "./dom.js";
import { inputs, select } from "./forms.js";
import { Panel } from "./panel.js";
import { listing, viewOf } from "./view.js";
import {
  emptyState,
  link,
  linkTo,
  moment,
  note,
  section,
  stackingTable,
  subnote,
} from "./widgets.js";

const RECENT_EVENTS = 10;
const LIMITS = { 100: "100", 500: "500", 1000: "1,000" };

/** @type {Labels} */
const ACTIONS = {
  place: "placed",
  adopt: "booked as found running",
  follow: "followed to its new place",
  confirm: "confirmed",
  lapse: "lapsed unconfirmed",
  amend: "changed",
  move: "began to move",
  abort: "move called off",
  release: "released",
  replace: "card replaced",
  queue: "joined the queue",
  grant: "got its turn",
  renew: "lease renewed",
  overdue: "lease ran out",
  window: "maintenance planned",
  cancel_window: "maintenance called off",
  wait: "began to wait for room",
  promote: "got its room",
  cancel: "cancelled",
  evict: "told to leave",
  spare: "may stay after all",
  register: "host registered",
  remove_host: "host removed",
  settings: "host settings changed",
  cordon: "cordoned",
  uncordon: "uncordoned",
  healthy: "card healthy again",
  unhealthy: "card unhealthy",
  missing: "card missing",
  reconcile: "host reconciled",
  book: "booking made or changed",
  unbook: "booking cancelled",
  start_booking: "booking began",
  end_booking: "booking ended",
  move_booking: "booking moved",
  booking_at_risk: "booking at risk",
  booking_safe: "booking safe again",
  set_resource: "counted resource set",
  remove_resource: "counted resource removed",
  set_rule: "rule set",
  remove_rule: "rule removed",
  set_quota: "quota set",
  remove_quota: "quota removed",
  create_token: "token created",
  revoke_token: "token revoked",
};

/**
 * @param {Query} query
 * @returns {Promise<LogEvent[]>}
 */
export async function fetchEvents(query) {
  const { events, cut_short_at: before } = await get("v1/events", { ...query, newest: "true" });
  const limit = Number(query.limit) - events.length;
  const earlier = before && limit > 0 ? await fetchEvents({ ...query, limit, before }) : [];
  return [...events.reverse(), ...earlier];
}

/** @param {LogEvent[]} events */
function eventTable(events) {
  return stackingTable("Events", events, [
    ["Time", ({ time }) => moment(time)],
    ["Event", ({ action }) => ACTIONS[action] ?? action, "unbroken"],
    ["Allocation", ({ allocation }) => linkTo("allocation", allocation)],
    ["Host", ({ host }) => linkTo("host", host)],
    ["Project", ({ project }) => project],
    ["By", ({ actor }) => actor],
    ["Detail", ({ detail, reason }) => [detail, reason && subnote(`Reason: ${reason}`)]],
  ]);
}

/**
 * A section for the view of one host or allocation.
 *
 * @param {Query} subject
 */
export function recentEvents(subject) {
  const href = addressOf("events", subject);
  const panel = new Panel(
    () => fetchEvents({ ...subject, limit: RECENT_EVENTS }),
    (events) => [
      events.length ? eventTable(events) : note("None."),
      events.length === RECENT_EVENTS && el("p", {}, link(href, "Earlier events")),
    ],
  );
  return { element: section("Recent events", panel.element), refresh: panel.refresh };
}

/** @param {Labels} query */
export function eventsView(query) {
  const fields = [
    inputs(query, "Allocation", "Host", "Project"),
    select("Newest", "limit", LIMITS, query.limit),
  ];
  const hint = "Every change is recorded here. Filters match whole names.";
  const list = listing(fields, {}, fetchEvents, (events) =>
    events.length ? eventTable(events) : emptyState("No events", hint),
  );
  return viewOf({ title: "Events" }, list);
}
