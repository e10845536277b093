// A quota in words: each limit against what is used, and the terms that have no sum.

import { el } from "./dom.js";
import * as format from "./format.js";
import { badge, meter, named, note, subnote } from "./widgets.js";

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
    meter(used + ahead, most),
    el(
      "span",
      {},
      [named(name), `: ${amount(used)} of ${amount(most)}`],
      ahead > 0 && `, and ${amount(ahead)} ahead`,
      pressure !== "below" && [" ", badge(mark, pressure === "over" ? "bad" : "warn")],
    ),
  );
}

/** @param {Quota | undefined} quota */
export function limitList(quota) {
  if (!quota?.limits.length) return note("none");
  const items = quota.limits.map((limit) => limitLine(limit, quota));
  return el("ul", { class: "limits" }, items);
}

/** @param {Quota} quota */
const termsOf = ({
  max_priority,
  max_lease_seconds: longest,
  default_lease_seconds: usual,
  weight,
}) =>
  [
    typeof max_priority === "number" && `highest priority: ${format.number(max_priority)}`,
    longest && `longest lease: ${format.duration(longest)}`,
    usual && `default lease: ${format.duration(usual)}`,
    weight !== undefined && `weight in the queue: ${format.exact(weight)}`,
  ].filter(Boolean);

/** @param {Quota | undefined} quota */
export function quotaSource(quota) {
  if (!quota) return note("none");
  const terms = termsOf(quota).join(" · ");
  return [quota.inherited ? "the default" : "its own", terms && subnote(terms)];
}

/** @param {Quota} quota */
export function quotaText(quota) {
  const limits = quota.limits.map((limit) => {
    const [name, amount] = wordsFor(limit, quota);
    return `${name}: ${amount(limit.most)}`;
  });
  return [...limits, ...termsOf(quota)].join(" · ") || "no limits";
}
