// Card-hours as a bar for each day.

import { el, withPart } from "./dom.js";
import * as format from "./format.js";

const ROUND_TOPS = [1, 2, 3, 4, 6, 8, 10];
const tick = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

/**
 * The round number at the top of an axis on which all these fit.
 *
 * @param {number[]} values
 */
export function axisTop(values) {
  const most = Math.max(0.01, ...values);
  const power = 10 ** Math.floor(Math.log10(most));
  return power * (ROUND_TOPS.find((top) => top * power >= most * (1 - 1e-9)) ?? 10);
}

/**
 * @param {Child} caption
 * @param {Day[]} days
 * @param {number[]} hours of each day
 * @param {number} top
 */
export function plot(caption, days, hours, top = axisTop(hours)) {
  const bars = days.map(({ date, isRunning }, i) => {
    const value = hours[i] ?? 0;
    const title = `${date}: ${format.hours(value)} card-hours${isRunning ? " so far" : ""}`;
    return withPart(el("span", { title, class: isRunning && "running" }), (100 * value) / top);
  });
  const peak = Math.max(...hours);
  const label = `A bar for each day. The highest is ${format.hours(peak)} card-hours.`;
  const last = days.at(-1);
  const dates = [days[0], days[Math.floor(days.length / 2)], last].map((day) =>
    el("span", {}, day?.isRunning ? "today, so far" : day?.date),
  );
  const ticks = [top, top / 2, 0].map((value) => el("span", {}, tick.format(value)));
  return el(
    "figure",
    { class: "plot" },
    el("figcaption", {}, caption),
    el("span", { class: "unit" }, "card-hours a day"),
    el("div", { class: "ticks", "aria-hidden": "true" }, ticks),
    el("div", { class: "day-bars", role: "img", "aria-label": label }, bars),
    el("div", { class: "dates", "aria-hidden": "true" }, dates),
  );
}
