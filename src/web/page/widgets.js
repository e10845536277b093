// The small parts that every view is made of.

import { addressOf } from "./address.js";
import { el, withPart } from "./dom.js";
import * as format from "./format.js";

/**
 * @param {string} href
 * @param {Child} text
 * @param {string} [style]
 */
export const link = (href, text, style) => el("a", { href, class: style, "data-key": href }, text);

/** @param {string} text that a user chose */
export const named = (text) => el("bdi", { class: "name" }, text);

/** @param {Child[]} parts each on a line of its own */
export const lines = (...parts) => parts.map((part) => part && el("div", {}, part));

/** @param {Child[]} items */
export const joined = (items, joint = ", ") => items.map((item, i) => [i > 0 && joint, item]);

/**
 * @param {"host" | "allocation"} view
 * @param {string | null} name
 */
export const linkTo = (view, name) =>
  name === null ? null : link(addressOf(view, { name }), name, "name");

/**
 * The first few, and how many more there are.
 *
 * @param {"host" | "allocation"} view
 * @param {string[]} names
 */
export function linksTo(view, names, count = names.length, most = 5) {
  const links = names.slice(0, most).map((name) => linkTo(view, name));
  return [
    joined(links),
    count > links.length && ` and ${format.number(count - links.length)} more`,
  ];
}

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad" | "plain"} tone
 */
export const badge = (text, tone) => el("span", { class: `badge ${tone}` }, text);

/** @param {Trouble} trouble of a host or a card */
export const troubleBadge = ({ label, fault }) => badge(label, fault ? "bad" : "warn");

/**
 * A text with its `commands` as code. A placeholder in one becomes the name, if a
 * shell would take that as it is.
 *
 * @param {string} text
 * @param {Labels} names
 */
export function withCommands(text, names = {}) {
  /** @param {string} placeholder */
  const filled = (placeholder) => names[placeholder]?.match(/^\w[\w.:-]*$/)?.[0] ?? placeholder;
  return text
    .split("`")
    .map((part, i) => (i % 2 ? el("code", {}, part.replace(/\b[A-Z]+\b/g, filled)) : part));
}

/** @param {number} used */
export const meter = (used, whole = 100) =>
  withPart(el("span", { class: "meter" }), used && (100 * used) / whole);

/** @param {Child[]} keys */
export const legendOf = (keys) =>
  el(
    "ul",
    { class: "legend", "aria-hidden": "true" },
    keys.map((key) => key && el("li", {}, key)),
  );

/** @param {Child[]} text */
export const note = (...text) => el("span", { class: "note" }, text);

/** @param {Child[]} text on a line of its own */
export const subnote = (...text) => el("div", { class: "note" }, text);

/** @param {Child[]} text */
export const remark = (...text) => el("p", { class: "note" }, text);

/** @param {Child[]} text on what a view or a section is for */
export const about = (...text) => el("p", { class: "about" }, text);

/** @param {Child[]} items that the reader must not miss */
export function notices(items) {
  const shown = items.filter(Boolean).map((item) => el("li", {}, item));
  return shown.length > 0 && el("ul", { class: "conditions" }, shown);
}

/**
 * @param {string} stamp in RFC 3339
 * @param {number} [end] of the text that is shown
 */
export const moment = (stamp, end) =>
  el("time", { datetime: stamp, title: stamp }, format.time(new Date(stamp)).slice(0, end));

/** @param {string} stamp of something planned, whose seconds tell nothing */
export const minute = (stamp) => moment(stamp, -":00".length);

/** @param {Period} period of a cordon, a silence or maintenance */
export const periodText = ({ since, from, until, reason }) => [
  since && [" since ", moment(since)],
  from && [" from ", moment(from)],
  until && [" until ", moment(until)],
  reason && [": ", el("bdi", {}, reason)],
];

/**
 * @param {string} headline
 * @param {string | Child[]} advice a string may have `commands`
 */
export const emptyState = (headline, advice) =>
  el(
    "div",
    { class: "empty" },
    el("strong", {}, headline),
    el("p", {}, Array.isArray(advice) ? advice : withCommands(advice)),
  );

/**
 * @param {string} heading
 * @param {Child[]} content
 */
export const section = (heading, ...content) => el("section", {}, el("h2", {}, heading), content);

/** @type {Set<string>} */
const unfolded = new Set();

/**
 * What was unfolded is so again when it is drawn anew.
 *
 * @param {string} summary
 * @param {Child} content
 * @param {string} key tells it from others with that summary
 */
export function folded(summary, content, key = summary) {
  const head = el("summary", { "data-key": key }, summary);
  const details = el("details", { open: unfolded.has(key) }, head, content);
  details.addEventListener("toggle", () => unfolded[details.open ? "add" : "delete"](key));
  return details;
}

/** @param {[string, Child][]} pairs those without a value are left out */
export function facts(pairs) {
  const items = pairs.map(
    ([term, value]) => value && el("div", {}, el("dt", {}, term), el("dd", {}, value)),
  );
  return el("dl", { class: "facts" }, items);
}

/**
 * One of the totals at the top of a view.
 *
 * @param {string} term
 * @param {string} value
 * @param {Child} gloss
 */
export function figure(term, value, gloss) {
  return el("div", {}, el("dt", {}, term), el("dd", {}, el("b", {}, value), note(gloss)));
}

/**
 * @template Row
 * @param {string} name for a screen reader
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 */
export function table(name, rows, columns) {
  const head = columns.map(([text, , style]) => el("th", { scope: "col", class: style }, text));
  const body = rows.map((row, index) => {
    const cells = columns.map(([, cell, style]) => el("td", { class: style }, cell(row, index)));
    return el("tr", {}, cells);
  });
  return el(
    "div",
    { class: "scroll", role: "region", "aria-label": name, tabindex: "0", "data-key": name },
    el("table", {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body)),
  );
}

/**
 * For cells of prose. On a narrow screen each row becomes a list, under the columns' headings.
 *
 * @type {typeof table}
 */
export function stackingTable(name, rows, columns) {
  const box = table(name, rows, columns);
  box.classList.add("stacking");
  const headings = box.querySelectorAll("th");
  for (const cell of box.querySelectorAll("td")) {
    cell.dataset.heading = headings[cell.cellIndex]?.textContent ?? "";
  }
  return box;
}

/**
 * Without an action it is disabled, but keeps the focus, as on reaching the last page.
 *
 * @param {string} text
 * @param {(() => void) | false} action
 */
export function button(text, action) {
  const attributes = { type: "button", "data-key": text, "aria-disabled": !action && "true" };
  const element = el("button", attributes, text);
  if (action) element.addEventListener("click", action);
  return element;
}

/**
 * @param {string} place
 * @param {(() => void) | false} back
 * @param {(() => void) | false} forward
 */
export function pager(place, back, forward) {
  const buttons = (back || forward) && [button("Previous", back), button("Next", forward)];
  return el("div", { class: "pager" }, el("span", {}, place), buttons);
}

/**
 * A pager for a list that is asked for by the number of items to skip.
 *
 * @param {{skip?: number | string, shown: number, matched: number, size: number}} page
 * @param {string} noun
 * @param {(skip: number) => void} turnTo
 */
export function rangePager({ shown, matched, size, ...page }, noun, turnTo) {
  const skip = Number(page.skip ?? 0);
  const end = skip + shown;
  const range = shown ? `${format.number(skip + 1)}–${format.number(end)}` : "None";
  return pager(
    (shown === matched ? "" : `${range} of `) + format.counted(matched, noun),
    skip > 0 && (() => turnTo(Math.max(0, Math.min(skip, matched) - size))),
    end < matched && (() => turnTo(end)),
  );
}
