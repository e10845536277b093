// What one rule closes now and who breaks it, with what cannot be known.

import { el } from "./dom.js";
import * as format from "./format.js";
import { folded, linksTo, linkTo, note, stackingTable } from "./widgets.js";

const CLOSES_NOTHING = {
  request:
    "It closes no host or card, since it judges only the request. Which requests it will refuse " +
    "cannot be known before they come.",
  placement:
    "It closes no host or card outright, since it judges the cards of an instance together. " +
    "Where it stands in the way cannot be known without a request.",
  prefer:
    "It closes nothing, and nobody can break it: it only changes which host comes first. How " +
    "often that decides cannot be known beforehand.",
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
        ? "What it closes is not known: it had no host, or no request that it applies to, to be tried with."
        : "There are no hosts for it to close.",
    );
  }
  if (!reads_request) return line("It closes ", closedText(effect, "closed"), ".");
  return [
    line(
      ["To some requests it closes ", closedText(effect, "closed"), ". "],
      ["To all that were tried it closes ", closedText(effect, "closed_to_all"), "."],
    ),
    line(
      note(
        "It reads the request, so another may fare otherwise. It was tried with a plain request ",
        "for one GPU, if it applies to that",
        tried_with.length > 0 && [
          ", and with the requests of ",
          linksTo("allocation", tried_with, tried_with.length, Infinity),
        ],
        ".",
      ),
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
      `which ${outcome}. If a label is optional, test for it with `,
      [el("code", {}, "has(host.labels.KEY)"), "."],
    )
  );
}

/**
 * @param {number} shown
 * @param {number} all
 */
const leftOut = (shown, all) =>
  shown < all && line(note(`Only ${shown} of ${format.number(all)} are listed.`));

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
  const name = `Closed by ${rule}`;
  const list = stackingTable(name, closures, [...columns, ["Why", ({ reason }) => reason]]);
  return folded("Where, and why", [list, leftOut(closures.length, all)], name);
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
  const name = `Breaking ${rule}`;
  const list = stackingTable(name, breaches, [
    ["Allocation", holder],
    ["Host", ({ host }) => linkTo("host", host)],
    ["Why", ({ reason }) => reason],
  ]);
  return [
    line(
      el("strong", {}, count),
      ` ${breach_count === 1 ? "breaks" : "break"} it. They keep their cards until they are moved `,
      "or released.",
    ),
    folded("Which holders, and why", [list, leftOut(breaches.length, breach_count)], name),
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
