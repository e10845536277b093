// Times as they stand to now, and the axis of a calendar.

import { el } from "./dom.js";
import * as format from "./format.js";
import { moment } from "./widgets.js";

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

/**
 * The server's time, since the browser's clock may be wrong. Its JSON stays the same for a minute,
 * so that a panel is not drawn anew at every refresh.
 *
 * @param {string} stamp
 */
export const serverTime = (stamp) =>
  Object.assign(new Date(stamp), { toJSON: () => stamp.slice(0, "2000-01-01T00:00".length) });

/**
 * Such as "3 h 20 min", or "2 d 4 h".
 *
 * @param {number} ms
 */
export function duration(ms) {
  if (ms < MINUTE_MS) return "under 1 min";
  const minutes = Math.round(ms / MINUTE_MS);
  const hours = Math.round(minutes / 60);
  const parts =
    hours < 48
      ? { h: Math.floor(minutes / 60), min: minutes % 60 }
      : { d: Math.floor(hours / 24), h: hours % 24 };
  return Object.entries(parts)
    .flatMap(([unit, count]) => (count ? [`${format.number(count)} ${unit}`] : []))
    .join(" ");
}

/**
 * @param {string} stamp
 * @param {Date} now
 */
export const since = (stamp, now) => duration(now.getTime() - Date.parse(stamp));

/**
 * Such as "in 3 h", or "5 min ago".
 *
 * @param {string} stamp
 * @param {Date} now
 */
export function distance(stamp, now) {
  const ms = Date.parse(stamp) - now.getTime();
  return ms < 0 ? `${duration(-ms)} ago` : `in ${duration(ms)}`;
}

/**
 * @param {string} stamp
 * @param {Date} now
 */
export const when = (stamp, now) => [
  moment(stamp),
  " ",
  el("span", { class: "unbroken" }, `(${distance(stamp, now)})`),
];

/**
 * Ticks are counted on the local calendar and placed by the time that passes, so a day on which
 * the clocks change is drawn shorter or longer.
 *
 * @param {Date} now
 * @param {number} days
 * @returns {[tick: (n: number) => Date, label: Intl.DateTimeFormatOptions]}
 */
function scale(now, days) {
  const [year, month, day] = [now.getFullYear(), now.getMonth(), now.getDate()];
  if (days > 31) return [(n) => new Date(year, month + n), { month: "short" }];
  if (days > 7)
    return [(n) => new Date(year, month, day + 3 * n), { day: "numeric", month: "short" }];
  if (days > 1)
    return [(n) => new Date(year, month, day + n), { weekday: "short", day: "numeric" }];
  const hour = now.getHours() - (now.getHours() % 3);
  return [(n) => new Date(year, month, day, hour + 3 * n), { timeStyle: "short" }];
}

/** From the last tick before now, to so many days after now. */
export class Axis {
  /**
   * @param {Date} now
   * @param {number} days
   */
  constructor(now, days) {
    const [tick, label] = scale(now, days);
    this.now = now;
    this.start = tick(0);
    this.end = new Date(now.getTime() + days * DAY_MS);
    /** @type {{at: Date, label: string}[]} */
    this.ticks = [];
    for (let at = this.start; at < this.end; at = tick(this.ticks.length)) {
      this.ticks.push({ at, label: at.toLocaleString("en-GB", label) });
    }
  }

  /**
   * How far along it a time is, from 0 to 100.
   *
   * @param {Date | string} time
   */
  percent(time) {
    const start = this.start.getTime();
    const part = (new Date(time).getTime() - start) / (this.end.getTime() - start);
    return 100 * Math.min(1, Math.max(0, part));
  }
}
