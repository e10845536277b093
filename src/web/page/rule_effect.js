// What one rule closes now and who breaks it, with what cannot be known.

import { el } from "./dom.js";
import * as format from "./format.js";
import { folded, linksTo, linkTo, note, remark, stackingTable, withCommands } from "./widgets.js";

const CLOSES_NOTHING = {
  request: "It closes no host or card, since it judges only the request.",
  placement:
    "It closes no host or card outright, since it judges the cards of an instance together.",
  prefer: "It closes nothing, and nobody can break it: it only changes which host comes first.",
};

/** @param {Child[]} text */
const line = (...text) => el("p", {}, text);

/**
 * @param {Effect} effect
 * @param {"closed" | "closed_to_all"} key
 */
function closedText({ hosts, cards }, key) {
  const ofCards = ` and ${format.number(cards[key])} of ${format.counted(cards.tried, "card")}`;
  const ofHosts = `${format.number(hosts[key])} of ${format.counted(hosts.tried, "host")}`;
  return el("strong", {}, ofHosts, cards.tried > 0 && ofCards);
}

/** @param {Effect} effect */
function closing(effect) {
  const { kind, reads_request, tried_with, hosts } = effect;
  if (kind !== "host" && kind !== "card") return line(CLOSES_NOTHING[kind]);
  if (hosts.tried === 0 && effect.cut_short) return null;
  if (hosts.tried === 0) {
    return line(
      reads_request
        ? "What it closes is not known: there was no host or request to try it with."
        : "There are no hosts for it to close.",
    );
  }
  if (!reads_request) return line("It closes ", closedText(effect, "closed"), ".");
  return [
    line(
      ["To some requests it closes ", closedText(effect, "closed"), ". "],
      ["To all that were tried it closes ", closedText(effect, "closed_to_all"), "."],
    ),
    remark(
      "The result depends on the request. It was tried with a plain request for one GPU, if it applies to that",
      tried_with.length > 0 && [", and with those of ", linksTo("allocation", tried_with)],
      ".",
    ),
  ];
}

/** @param {Effect} effect */
function failing({ kind, failures }) {
  const outcome = kind === "prefer" ? "gives no preference there" : "counts as a refusal";
  return (
    failures > 0 &&
    el(
      "p",
      { class: "fault" },
      `Its evaluation fails on ${format.counted(failures, kind === "card" ? "card" : "host")}, `,
      `which ${outcome}. `,
      withCommands("If a label is optional, test for it with `has(host.labels.KEY)`."),
    )
  );
}

/**
 * @param {string} summary
 * @param {string} name
 * @param {Finding[]} findings the first of `all`
 * @param {number} all
 * @param {Column<Finding>[]} columns
 */
function findingList(summary, name, findings, all, columns) {
  const list = stackingTable(name, findings, [...columns, ["Why", ({ reason }) => reason]]);
  const rest =
    findings.length < all && remark(`Only ${findings.length} of ${format.number(all)} are listed.`);
  return folded(summary, [list, rest], name);
}

/** @param {Effect} effect */
function closureTable({ rule, kind, closures, hosts, cards, failures, reads_request }) {
  if (closures.length === 0) return null;
  /** @type {Column<Finding>[]} */
  const columns = [["Host", ({ host }) => linkTo("host", host)]];
  if (kind === "card") columns.push(["Card", ({ device }) => device]);
  if (reads_request) {
    columns.push([
      "For",
      ({ allocation }) => linkTo("allocation", allocation) ?? "a plain request",
    ]);
  }
  const all = kind === "prefer" ? failures : (kind === "card" ? cards : hosts).closed;
  return findingList("Where, and why", `Closed by ${rule}`, closures, all, columns);
}

/** @param {Finding} breach */
const holder = ({ allocation, instance }) => [
  linkTo("allocation", allocation),
  !!instance && note(` instance ${instance}`),
];

/** @param {Effect} effect */
function breaking({ rule, holders, breach_count, breaches }) {
  if (breach_count === 0) return holders > 0 && line("No holder breaks it.");
  const count = `${format.number(breach_count)} of ${format.counted(holders, "holder")}`;
  return [
    line(
      el("strong", {}, count),
      ` ${breach_count === 1 ? "breaks" : "break"} it. They keep their cards until they are moved `,
      "or released.",
    ),
    findingList("Which holders, and why", `Breaking ${rule}`, breaches, breach_count, [
      ["Allocation", holder],
      ["Host", ({ host }) => linkTo("host", host)],
    ]),
  ];
}

/** @param {Effect} effect */
export function drawEffect(effect) {
  const tooSlow = "It is too slow to be tried on the whole fleet, so these counts are of a part.";
  return [
    effect.cut_short && el("p", { class: "fault" }, tooSlow),
    closing(effect),
    failing(effect),
    closureTable(effect),
    breaking(effect),
  ];
}
