// Card-hours over time: the fleet's by project, or one project's by model.

import { readAddress, rememberQuery } from "./address.js";
import { get } from "./api.js";
import { el, replace } from "./dom.js";
import * as format from "./format.js";
import { filterBar, select, valuesOf } from "./forms.js";
import { Panel } from "./panel.js";
import { axisTop, plot } from "./plot.js";
import {
  about,
  button,
  emptyState,
  folded,
  moment,
  named,
  note,
  rangePager,
  remark,
  section,
  table,
  withCommands,
} from "./widgets.js";

const PAGE_USERS = 50;
// Reading the history is long work for the server, and a day's sum changes slowly.
const FRESH_MS = 300_000;
const RETRY_MS = 60_000;
/** @type {Breakdown} */
const BY_MODEL = { noun: "model", nameOf: (name) => named(name || "unknown model") };
const SPANS = { 7: "7 days", 30: "30 days", 90: "90 days", 365: "365 days" };

/**
 * @param {string} stamp
 * @param {number} daysLater
 */
const dateOf = (stamp, daysLater = 0) =>
  new Date(Date.parse(stamp) + daysLater * format.DAY_MS).toISOString().slice(0, 10);

/**
 * @param {CardHours} history
 * @param {Breakdown} by
 * @returns {{name: () => Child, hours: number[]}[]}
 */
function seriesOf({ users, user_count, days_of_others }, by) {
  const most = users.flatMap(({ name, days }) =>
    days ? [{ name: () => by.nameOf(name), hours: days }] : [],
  );
  const others = format.counted(user_count - most.length, `other ${by.noun}`);
  return days_of_others ? [...most, { name: () => others, hours: days_of_others }] : most;
}

/**
 * @param {Child} name
 * @param {number[]} hours
 */
function caption(name, hours) {
  const sum = hours.reduce((a, b) => a + b, 0);
  return [el("strong", {}, name), " ", note(`${format.hours(sum)} card-hours`)];
}

/**
 * @param {CardHours} history
 * @param {Breakdown} by
 * @param {Day[]} days
 */
function plots(history, by, days) {
  const series = seriesOf(history, by);
  const top = axisTop(history.users.flatMap((user) => user.days ?? []));
  const parts = series.map(({ name, hours }) =>
    plot(caption(name(), hours), days, hours, Math.max(top, axisTop(hours))),
  );
  const whole = series.length === 1 ? series[0]?.name() : `All ${by.noun}s`;
  return [
    plot(caption(whole, history.days), days, history.days),
    parts.length > 1 && el("div", { class: "plots" }, parts),
  ];
}

/**
 * @param {CardHours} history
 * @param {Breakdown} by
 * @param {Day[]} days
 */
function dayTable(history, by, days) {
  const series = [{ name: () => "In all", hours: history.days }, ...seriesOf(history, by)];
  /** @type {Column<Day>[]} */
  const columns = series.map(({ name, hours }) => [
    name(),
    (day) => format.hours(hours[days.indexOf(day)] ?? 0),
    "number",
  ]);
  return table("Card-hours by day", [...days].reverse(), [
    ["Day (UTC)", ({ date, isRunning }) => [date, isRunning && note(" so far")], "unbroken"],
    ...columns,
  ]);
}

/**
 * @param {CardHours} history
 * @param {Breakdown} by
 */
function userTable({ users, user_count }, by) {
  const box = el("div");
  /** @param {number} first */
  function turnTo(first) {
    const rows = users.slice(first, first + PAGE_USERS);
    const end = first + rows.length;
    const page = { skip: first, shown: rows.length, matched: users.length, size: PAGE_USERS };
    replace(box, [
      rangePager(page, by.noun, turnTo),
      table(`Card-hours by ${by.noun}`, rows, [
        ["Name", ({ name }) => by.nameOf(name)],
        ["Card-hours", ({ hours }) => format.hours(hours), "number"],
      ]),
      end === users.length &&
        end < user_count &&
        about(
          `${format.number(user_count - end)} more are left out. `,
          withCommands("`berth usage` lists all."),
        ),
    ]);
  }
  turnTo(0);
  return box;
}

/**
 * @param {Labels} query
 * @param {Query} scope which project, if one
 * @param {Breakdown["nameOf"]} projectLink
 */
export function cardHours(query, scope, projectLink) {
  let to = query.to;
  let dueAt = 0;
  const chosen = query.days && Object.hasOwn(SPANS, query.days) ? query.days : "30";
  const span = filterBar([select("Span", "days", SPANS, chosen)], () => turnTo(to));
  const panel = new Panel(load, draw);

  /** @param {string | undefined} lastDay none for today */
  function turnTo(lastDay) {
    to = lastDay;
    rememberQuery({ ...readAddress().query, ...valuesOf(span), to });
    void panel.reload();
  }

  /** @returns {Promise<CardHours>} */
  async function load() {
    dueAt = Date.now() + RETRY_MS;
    const history = await get("ui/data/card-hours", { ...scope, ...valuesOf(span), to });
    dueAt = Date.now() + FRESH_MS;
    return history;
  }

  /** @param {CardHours} history */
  function draw(history) {
    const { from, at, days: hours } = history;
    const by = history.by_model ? BY_MODEL : { noun: "project", nameOf: projectLink };
    const days = hours.map((_, i) => dateOf(from, i));
    const marked = days.map((date) => ({ date, isRunning: date === dateOf(at) }));
    const endsToday = days.includes(dateOf(at));
    const later = dateOf(from, 2 * days.length - 1);
    const head = el(
      "div",
      { class: "pager" },
      el("span", {}, `${days[0]} to ${days.at(-1)}`),
      button("Earlier", () => turnTo(dateOf(from, -1))),
      button("Later", !endsToday && (() => turnTo(later < dateOf(at) ? later : undefined))),
    );
    const footnote = remark(
      "Days and months begin at midnight UTC. ",
      endsToday && "Today is still running, so its bar is hatched. ",
      ["Counted at ", moment(at), " your time. "],
      button("Count again", panel.refresh),
    );
    if (history.user_count === 0) {
      return [head, emptyState("No card-hours in these days", "Try a longer span."), footnote];
    }
    return [
      head,
      plots(history, by, marked),
      footnote,
      folded("The figures by day", dayTable(history, by, marked)),
      folded(`The figures by ${by.noun}`, userTable(history, by)),
    ];
  }

  const purpose =
    "A card-hour is one card held for one hour. A share counts by its part of the card.";
  return {
    element: section(
      "Card-hours",
      about(purpose),
      el("div", { class: "card-hours" }, span, panel.element),
    ),
    refresh: () => Date.now() > dueAt && panel.refresh(),
  };
}
