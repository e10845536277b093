// The calendar of hosts with its filters and pages, and the list of bookings.

import { addressOf } from "./address.js";
import { getTimed } from "./api.js";
import { Axis } from "./axis.js";
import { calendar, legend, SPANS, timelineOf } from "./calendar.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { input, select } from "./forms.js";
import { requestText } from "./request_text.js";
import { listing, viewOf } from "./view.js";
import {
  badge,
  button,
  emptyState,
  link,
  linksTo,
  minute,
  note,
  rangePager,
  section,
  stackingTable,
  subnote,
} from "./widgets.js";

const SHOW = { "": "All hosts", true: "Kept or in maintenance" };

/** @param {Booking} booking */
function use({ drawers, drawer_count: count }) {
  return [
    format.counted(count, "allocation"),
    count > 0 && [": ", linksTo("allocation", drawers, count)],
  ];
}

/** @param {Booking} booking */
function bookingState({ state, risk }) {
  if (risk) return [badge("at risk", "bad"), subnote(risk)];
  return badge(state, state === "active" ? "good" : "plain");
}

/**
 * @param {Booking[]} bookings
 * @param {Date} now
 */
function bookingTable(bookings, now) {
  return stackingTable("Bookings", bookings, [
    ["Name", ({ name, from }) => link(timelineOf(name, from, now), name, "name")],
    ["State", bookingState],
    ["From", ({ from }) => minute(from)],
    ["Until", ({ until }) => minute(until)],
    ["Project", ({ request }) => request.project],
    ["Keeps", ({ request }) => requestText(request)],
    ["Used by", use],
  ]);
}

/** @param {Axis} axis */
function zoneNote({ start, end }) {
  const zone = new Intl.DateTimeFormat().resolvedOptions().timeZone;
  const changes = start.getTimezoneOffset() !== end.getTimezoneOffset();
  return note(`Times are in ${zone}`, changes && ", whose clocks change within this span", ".");
}

/** @type {Draw<Timeline>} */
function drawHosts({ now, hosts, matched, per_page: size, alone, bookings }, asked, turnTo) {
  if (matched === 0) {
    return asked.host || asked.project || asked.name || asked.kept
      ? emptyState("No host matches", "Try a longer span, or fewer filters.")
      : emptyState("No hosts yet", [link("#fleet", "Fleet"), " says how to add some."]);
  }
  const axis = new Axis(now, Number(asked.days));
  const only = alone ? hosts[0] : undefined;
  const paging = rangePager(
    {
      skip: asked.skip,
      shown: (only?.bars ?? hosts).length,
      matched: only?.bar_count ?? matched,
      size,
    },
    only ? "bar" : "host",
    (skip) => turnTo({ skip }),
  );
  /** @param {string} host */
  const addressAlone = (host) =>
    addressOf("timeline", { ...asked, host, skip: 0, skip_bookings: 0 });
  const toBookings =
    bookings.matched > 0 &&
    button("Go to the bookings", () => {
      /** @type {HTMLElement | null} */ (document.querySelector(".stacking"))?.focus();
    });
  return [
    legend(hosts),
    el("div", { class: "list-head" }, zoneNote(axis), toBookings, paging),
    calendar(hosts, axis, { marked: asked.name, addressAlone: !alone && addressAlone }),
  ];
}

/** @type {Draw<Timeline>} */
function draw(timeline, asked, turnTo) {
  const { items, matched, per_page: size } = timeline.bookings;
  const page = { skip: asked.skip_bookings, shown: items.length, matched, size };
  const how = "Keep cards for later: `berth book NAME --from +3d --for 8h --gpus 4`";
  const bookings = matched > 0 && [
    rangePager(page, "booking", (skip_bookings) => turnTo({ skip_bookings })),
    bookingTable(items, timeline.now),
  ];
  return [
    drawHosts(timeline, asked, turnTo),
    section("Bookings", bookings || emptyState("None here", how)),
  ];
}

/** @param {Labels} query */
export function timelineView({ host, project, name, kept, days = "", skip, skip_bookings }) {
  const fields = [
    input("Host", { name: "host", value: host, placeholder: "a name, or a part" }),
    input("Project", { name: "project", value: project }),
    input("Allocation or booking", { name: "name", value: name }),
    select("Show", "kept", SHOW, kept),
    select("Span", "days", SPANS, Object.hasOwn(SPANS, days) ? days : "7"),
  ];
  const list = listing(
    fields,
    { skip, skip_bookings },
    (asked) => getTimed("ui/data/timeline", asked),
    draw,
  );
  const purpose = "When each host's cards come free, and for whom they are kept.";
  return viewOf({ title: "Timeline", purpose }, list);
}
