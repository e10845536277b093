// The calendar of hosts with its filters and pages, and the list of bookings.

import { addressOf, rememberQuery } from "./address.js";
import { get } from "./api.js";
import { asked } from "./asked.js";
import { calendar, legend, SPANS, timelineOf } from "./calendar.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { filterBar, input, select, valuesOf } from "./forms.js";
import { Panel } from "./panel.js";
import { Axis, serverTime } from "./when.js";
import { badge, emptyState, moment, note, rangePager, section } from "./widgets.js";
import { allocationLinks, button, skipOf, stackingTable } from "./widgets.js";

const SHOW = { "": "All hosts", true: "Kept or in maintenance" };

/** @param {Booking} booking */
function use({ drawers, drawer_count: count }) {
  return [
    format.counted(count, "allocation"),
    count > 0 && [": ", allocationLinks(drawers, count)],
  ];
}

/** @param {Booking} booking */
function bookingState({ state, risk }) {
  if (risk) return [badge("at risk", "bad"), el("div", {}, note(risk))];
  return badge(state, state === "active" ? "good" : "plain");
}

/**
 * @param {Booking[]} bookings
 * @param {Date} now
 */
function bookingTable(bookings, now) {
  /** @param {Booking} booking */
  function link({ name, from }) {
    const href = timelineOf(name, from, now);
    return el("a", { href, class: "name", "data-key": href }, name);
  }
  return stackingTable("Bookings", bookings, [
    ["Name", link],
    ["State", bookingState],
    ["From", ({ from }) => moment(from)],
    ["Until", ({ until }) => moment(until)],
    ["Project", ({ request }) => request.project],
    ["Keeps", ({ request }) => asked(request)],
    ["Used by", use],
  ]);
}

/** @param {Axis} axis */
function zoneNote({ start, end }) {
  const zone = new Intl.DateTimeFormat().resolvedOptions().timeZone;
  const changes = start.getTimezoneOffset() !== end.getTimezoneOffset();
  return note(`Times are in ${zone}`, changes && ", whose clocks change within this span", ".");
}

/**
 * @param {Labels} query
 * @returns {View}
 */
export function timelineView(query) {
  let skips = { skip: skipOf(query.skip), skip_bookings: skipOf(query.skip_bookings) };
  const filters = filterBar(
    [
      input("Host", { name: "host", value: query.host, placeholder: "a name, or a part" }),
      input("Project", { name: "project", value: query.project }),
      input("Allocation or booking", { name: "name", value: query.name }),
      select("Show", "kept", SHOW, query.kept),
      select("Span", "days", SPANS, query.days && query.days in SPANS ? query.days : "7"),
    ],
    () => turnTo({ skip: 0, skip_bookings: 0 }),
  );
  const panel = new Panel(load, draw);

  /** @param {Partial<typeof skips>} firsts */
  function turnTo(firsts) {
    skips = { ...skips, ...firsts };
    rememberQuery({ ...valuesOf(filters), ...skips });
    void panel.reload();
  }

  /** @returns {Promise<Timeline>} */
  async function load() {
    const timeline = await get("ui/data/timeline", { ...valuesOf(filters), ...skips });
    return { ...timeline, now: serverTime(timeline.now) };
  }

  /** @param {Timeline} timeline */
  function drawHosts({ now, hosts, matched, per_page: size, alone, bookings }) {
    const { days, ...chosen } = valuesOf(filters);
    if (matched === 0) {
      return Object.values(chosen).some(Boolean)
        ? emptyState("No host matches", "Try a longer span, or fewer filters.")
        : emptyState(
            "No hosts yet",
            el("a", { href: "#fleet" }, "Fleet"),
            " says how to add some.",
          );
    }
    const axis = new Axis(now, Number(days));
    const only = alone ? hosts[0] : undefined;
    const page = { skip: skips.skip, shown: (only?.bars ?? hosts).length, size };
    const paging = rangePager(
      { ...page, matched: only?.bar_count ?? matched },
      only ? "bar" : "host",
      (skip) => turnTo({ skip }),
    );
    /** @param {string} host */
    const addressAlone = (host) => addressOf("timeline", { ...valuesOf(filters), host });
    const toBookings =
      bookings.matched > 0 &&
      button("Go to the bookings", () => {
        /** @type {HTMLElement | null} */ (panel.element.querySelector(".stacking"))?.focus();
      });
    return [
      legend(hosts),
      el("div", { class: "calendar-head" }, zoneNote(axis), toBookings, paging),
      calendar(hosts, axis, { marked: chosen.name, addressAlone: !alone && addressAlone }),
    ];
  }

  /** @param {Timeline} timeline */
  function draw(timeline) {
    const { items, matched, per_page: size } = timeline.bookings;
    const page = { skip: skips.skip_bookings, shown: items.length, matched, size };
    const command = el("code", {}, "berth book NAME --from +3d --for 8h --gpus 4");
    const bookings = matched > 0 && [
      rangePager(page, "booking", (skip_bookings) => turnTo({ skip_bookings })),
      bookingTable(items, timeline.now),
    ];
    return [
      drawHosts(timeline),
      section("Bookings", bookings || emptyState("None here", "Keep cards for later: ", command)),
    ];
  }

  return {
    title: "Timeline",
    content: [el("h1", {}, "Timeline"), filters, panel.element],
    refresh: () => panel.refresh(),
  };
}
