// A quota in words: each limit against what is used, and the terms that have no sum.

import { el } from "./dom.js";
import * as format from "./format.js";
import { badge, meter, moment, note } from "./widgets.js";

/** @type {Record<string, [name: string, amount: (value: number) => string]>} */
const AMOUNTS = {
  share_memory_mib: ["card memory in shares", format.size],
  cpu_milli: ["CPU cores", format.cores],
  memory_mib: ["host memory", format.size],
  instances: ["instances", format.number],
};

/**
 * @param {Limit} limit
 * @param {Quota} quota
 * @returns {[name: string, amount: (value: number) => string]}
 */
function wordsFor({ on, model }, { period = "month" }) {
  const cards = model === "*" ? "cards" : `${model} cards`;
  return AMOUNTS[on] ?? [model ? cards : `card-hours a ${period}`, format.number];
}

/** @param {Pressure} pressure */
export function pressureBadge(pressure) {
  if (pressure === "below") return null;
  return pressure === "over" ? badge("over a limit", "bad") : badge("at a limit", "warn");
}

/**
 * @param {Limit} limit
 * @param {Quota} quota
 */
function limitLine(limit, quota) {
  const { used, ahead, most, pressure } = limit;
  const [name, amount] = wordsFor(limit, quota);
  const isPromised = pressure === "at" && ahead > 0;
  const mark = pressure === "over" ? "over" : isPromised ? "none left" : "reached";
  return el(
    "li",
    { class: pressure },
    meter(most ? (100 * (used + ahead)) / most : used && 100),
    el(
      "span",
      {},
      [el("bdi", {}, name), `: ${amount(used)} of ${amount(most)}`],
      ahead > 0 && `, and ${amount(ahead)} ahead`,
      pressure !== "below" && [" ", badge(mark, pressure === "over" ? "bad" : "warn")],
    ),
  );
}

/** @param {Quota | undefined} quota */
export function limitList(quota) {
  if (!quota?.limits.length) return note("none");
  const lines = quota.limits.map((limit) => limitLine(limit, quota));
  return el("ul", { class: "limits" }, lines);
}

/**
 * @param {Quota} quota
 * @returns {[string, string][]}
 */
function termsOf({ max_priority, max_lease_seconds, default_lease_seconds, weight }) {
  /** @type {[string, string | false][]} */
  const terms = [
    ["highest priority", typeof max_priority === "number" && format.number(max_priority)],
    ["longest lease", !!max_lease_seconds && format.duration(max_lease_seconds)],
    ["default lease", !!default_lease_seconds && format.duration(default_lease_seconds)],
    ["weight in the queue", weight !== undefined && format.exact(weight)],
  ];
  return terms.flatMap(([name, value]) => (value ? [[name, value]] : []));
}

/** @param {[string, string][]} pairs */
const listed = (pairs) => pairs.map(([name, value]) => `${name}: ${value}`).join(" · ");

/** @param {Quota | undefined} quota */
export function quotaSource(quota) {
  if (!quota) return note("none");
  const terms = listed(termsOf(quota));
  return [quota.inherited ? "the default" : "its own", terms && el("div", {}, note(terms))];
}

/** @param {Quota} quota */
export function quotaText(quota) {
  /** @type {[string, string][]} */
  const limits = quota.limits.map((limit) => {
    const [name, amount] = wordsFor(limit, quota);
    return [name, amount(limit.most)];
  });
  return listed([...limits, ...termsOf(quota)]) || "no limits";
}

/** @param {Quota | undefined} quota */
export const budgetRenewal = (quota) =>
  quota?.limits.some(({ on }) => on === "card_hours") && moment(quota.period_ends_at);
