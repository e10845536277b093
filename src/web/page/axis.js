// The axis of a calendar.

import * as format from "./format.js";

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
    this.end = new Date(now.getTime() + days * format.DAY_MS);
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
