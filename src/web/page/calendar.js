// Hosts against time. Each bar has a line of text that says all that its shape does.

import { addressOf } from "./address.js";
import { el, withPart } from "./dom.js";
import * as format from "./format.js";
import { legendOf, link, linkTo, minute, named, note, troubleBadge } from "./widgets.js";

/** @typedef {import("./axis.js").Axis} Axis */

export const SPANS = { 1: "A day", 7: "A week", 30: "A month", 366: "A year" };

export const KINDS = {
  lease: "leased",
  open: "held with no end",
  overdue: "overdue",
  reserved: "reserved",
  waiting: "waiting for room",
  earmark: "kept for a waiter",
  vague: "kept for a waiter with no estimate",
  booking: "booked",
  maintenance: "closed for maintenance",
  closed: "closed to new work",
};

/** @type {Labels} */
const UNOWNED = { maintenance: "Maintenance", closed: "Unavailable" };

/**
 * @param {string} stamp
 * @param {Date} now
 */
const when = (stamp, now) => [
  minute(stamp),
  " ",
  el("span", { class: "unbroken" }, `(${format.distance(stamp, now)})`),
];

/**
 * The address of the hosts of an allocation or a booking, over a span that shows its start.
 *
 * @param {string} name
 * @param {string | null | undefined} from
 * @param {Date} now
 */
export function timelineOf(name, from, now) {
  const ahead = from ? (Date.parse(from) - now.getTime()) / format.DAY_MS : 0;
  const days = Object.keys(SPANS).find((span) => ahead < 0.9 * Number(span)) ?? 366;
  return addressOf("timeline", { name, days });
}

/**
 * Something drawn between two times. Without them it is from now, and runs off the edge.
 *
 * @param {HTMLElement} element
 * @param {Axis} axis
 * @param {Date | string} [from]
 * @param {Date | string} [until]
 */
function stretch(element, axis, from = axis.now, until = axis.end) {
  element.style.setProperty("--from", `${axis.percent(from)}%`);
  return withPart(element, axis.percent(until) - axis.percent(from));
}

/** @param {Child} content */
const track = (content) => el("span", { class: "track", "aria-hidden": "true" }, content);

/**
 * @param {Bar} bar
 * @param {Date} now
 * @returns {Child}
 */
function timeText({ kind, from, until, lapses, ended }, now) {
  if (ended) return [" since ", when(ended, now)];
  if (lapses) {
    const lease = until ? ["until ", minute(until)] : "with no end";
    return [", lapses ", when(lapses, now), " unless confirmed, then held ", lease];
  }
  if (kind === "vague") return ", and lent only for short leases";
  if (from)
    return [" from ", when(from, now), until ? [" until ", minute(until)] : ", with no end"];
  return until && [" until ", when(until, now)];
}

/**
 * @param {Bar} bar
 * @param {TimelineHost} host
 * @param {Axis} axis
 * @param {string | undefined} marked
 */
function barRow(bar, host, axis, marked) {
  const { kind, name, project, cards, from, until } = bar;
  const isOwned = !(kind in UNOWNED);
  const amount =
    cards < 0.99
      ? `${Math.ceil(Math.round(cards * 1000) / 10)}% of a card`
      : `${format.taken(cards)} of ${format.counted(host.cards, "card")}`;
  const href = !isOwned
    ? addressOf("host", { name: host.name })
    : name &&
      (kind === "booking" ? timelineOf(name, from, axis.now) : addressOf("allocation", { name }));
  const label = [
    el("bdi", { class: "who" }, isOwned ? (name ?? "Someone else") : UNOWNED[kind]),
    ` · ${cards ? amount : "no card"}`,
    project && note(" · ", named(project)),
  ];
  const detail = [
    bar.arrives && "moving here, ",
    KINDS[kind],
    timeText(bar, axis.now),
    !isOwned && name && [": ", named(name)],
    bar.booking && [", from the booking ", named(bar.booking)],
  ];
  const isCut = !until || new Date(until) > axis.end;
  const shape = el("span", { class: `bar ${kind}${isCut ? " cut" : ""}` });
  shape.style.setProperty("--share", `${Math.min(1, cards / (host.cards || 1))}`);
  const isMarked = isOwned && name && name === marked;
  return el(
    href ? "a" : "div",
    { href, class: isMarked ? "row marked" : "row", "data-key": href && `${host.name} ${href}` },
    el("span", {}, el("span", {}, label), " ", note(detail)),
    track([
      stretch(shape, axis, from, until),
      bar.lapses &&
        new Date(bar.lapses) < axis.end &&
        stretch(el("span", { class: "lapse" }), axis, bar.lapses),
    ]),
  );
}

/**
 * The host's name, and how many of its cards are free from time to time.
 *
 * @param {TimelineHost} host
 * @param {Axis} axis
 */
function freeRow({ name, conditions, cards, free }, axis) {
  const steps = free.map((step, i) => {
    const style = `step ${step.cards ? "good" : "plain"}`;
    const text = el("span", {}, `${step.cards ?? "?"}`, el("span", {}, " free"));
    return stretch(el("span", { class: style }, text), axis, step.from, free[i + 1]?.from);
  });
  const [first, next, ...later] = free.map(({ from, cards: count = "an unknown number" }) =>
    from
      ? [`, ${count} from `, minute(from)]
      : `${count} of ${format.counted(cards, "card")} free now`,
  );
  return el(
    "div",
    { class: "row free" },
    el(
      "div",
      {},
      el(
        "h2",
        {},
        linkTo("host", name),
        conditions.map((one) => [" ", troubleBadge(one)]),
      ),
      note(cards ? [first, next, el("span", { class: "unseen" }, later)] : "no cards"),
    ),
    track(cards > 0 && steps),
  );
}

/** @param {TimelineHost[]} hosts */
export function legend(hosts) {
  const shown = new Set(hosts.flatMap(({ bars }) => bars.map(({ kind }) => `${kind}`)));
  const keys = Object.entries(KINDS).map(
    ([kind, text]) => shown.has(kind) && [el("span", { class: `bar ${kind}` }), text],
  );
  return legendOf([
    ...keys,
    "A thicker bar takes more of its host. Only whole cards count as free.",
  ]);
}

/**
 * @param {TimelineHost[]} hosts
 * @param {Axis} axis
 * @param {{marked?: string, addressAlone: false | ((host: string) => string)}} options
 */
export function calendar(hosts, axis, { marked, addressAlone }) {
  const ticks = axis.ticks.map(({ at, label }, i) =>
    stretch(el("span", { class: "tick" }, el("span", {}, label)), axis, at, axis.ticks[i + 1]?.at),
  );
  const grid = axis.ticks.map(({ at }) => stretch(el("span", { class: "tick" }), axis, at));
  /** @param {Child[]} text */
  const now = (...text) => stretch(el("span", { class: "now" }, text), axis);
  const blocks = hosts.map((host) => {
    const href = addressAlone && host.bars.length < host.bar_count && addressAlone(host.name);
    const more = format.number(host.bar_count - host.bars.length);
    const bars = host.bars.map((bar) => el("li", {}, barRow(bar, host, axis, marked)));
    return el(
      "div",
      { class: "lane" },
      freeRow(host, axis),
      bars.length > 0 && el("ul", { class: "bars" }, bars),
      href && link(href, `${more} more on this host`, "more"),
    );
  });
  return el(
    "div",
    { class: "calendar" },
    el("div", { class: "row axis" }, el("span"), track([ticks, now("now")])),
    el("div", { class: "row grid" }, el("span"), track([grid, now()])),
    blocks,
  );
}
