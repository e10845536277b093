// One allocation: where it is, what it asked for, and its history.

import { allocationBadges } from "./allocations.js";
import { getOne } from "./api.js";
import { el } from "./dom.js";
import { drawEnding, foundOrEnded } from "./ending.js";
import { recentEvents } from "./events.js";
import * as format from "./format.js";
import { Panel } from "./panel.js";
import { facts, linkTo, moment, note, section, table } from "./widgets.js";

/** @param {Grant[]} grants */
export function grantList(grants) {
  if (grants.length === 0) return note("none");
  const ids = grants.map((grant) => grant.id).join(", ");
  return [format.cards(grants), el("div", {}, note(el("code", {}, ids)))];
}

/**
 * @param {string} name
 * @param {Placement[]} placements
 */
export function placementTable(name, placements) {
  return table(name, placements, [
    ["Instance", ({ instance }) => `${instance}`, "number slim"],
    ["Host", ({ host }) => linkTo("host", host)],
    ["Cards", ({ devices }) => grantList(devices)],
  ]);
}

/** @param {Allocation} allocation */
function cautions({ state, degraded, contested, overdue, evicted_by }) {
  const sentences = [
    state === "waiting" &&
      "It holds nothing yet. Its cards are kept for it until others have left them, so do not start the workload.",
    state === "queued" && "It holds nothing yet, and gets cards when its turn comes.",
    state === "reserved" && "Its cards are released again unless it is confirmed in time.",
    state === "moving" && "It holds both places until the move is confirmed or aborted.",
    degraded && "One of its cards is unhealthy or missing. Move it, or have the card replaced.",
    contested && "Another guest has one of its cards. The host's view says which.",
    overdue && "Its lease has ended. Renew it or release it.",
    evicted_by && "It must leave to make room for another. Stop the workload and release it.",
  ];
  const items = sentences.map((sentence) => sentence && el("li", {}, sentence));
  return items.some(Boolean) && el("ul", { class: "conditions" }, items);
}

/** @param {{found: Allocation} | Ending} data */
function draw(data) {
  if (!("found" in data)) return drawEnding(data);
  const allocation = data.found;
  const { request, expires_at, lease_ends_at, queue, destination } = allocation;
  const heading = allocation.state === "waiting" ? "Waits for" : "Placements";
  return [
    cautions(allocation),
    facts([
      ["State", allocationBadges(allocation)],
      ["Project", request.project],
      ["Owner", request.owner],
      ["Created", moment(allocation.created_at)],
      ["Lapses", expires_at && moment(expires_at)],
      ["Lease ends", lease_ends_at && moment(lease_ends_at)],
      ["Place in the queue", queue && format.number(queue.position)],
      ["Should start", queue?.start_estimate && moment(queue.start_estimate)],
      ["Cannot start yet", queue?.reason ?? allocation.waiting_reason],
      [
        "To make room for",
        allocation.evicted_by === "another project"
          ? allocation.evicted_by
          : linkTo("allocation", allocation.evicted_by),
      ],
    ]),
    !queue && section(heading, placementTable("Placements", allocation.placements)),
    destination && section("Moving to", placementTable("Destination", destination)),
    section("Request", el("pre", {}, JSON.stringify(request, null, 2))),
  ];
}

/**
 * @param {Labels} query
 * @returns {View}
 */
export function allocationView({ name = "" }) {
  const load = () => getOne("allocations", name);
  const panel = new Panel(() => foundOrEnded("allocation", name, load), draw);
  const events = recentEvents({ allocation: name });
  return {
    title: name,
    content: [
      el("h1", {}, note("Allocation "), el("bdi", {}, name)),
      panel.element,
      events.element,
    ],
    refresh() {
      panel.refresh();
      events.refresh();
    },
  };
}
