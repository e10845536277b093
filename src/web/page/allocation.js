// One allocation: where it is, what it asked for, and its history.

import { allocationBadges } from "./allocations.js";
import { get, getOne } from "./api.js";
import { el } from "./dom.js";
import { drawEnding, foundOrEnded } from "./ending.js";
import { recentEvents } from "./events.js";
import * as format from "./format.js";
import { Panel } from "./panel.js";
import { requestText } from "./request_text.js";
import { viewOf } from "./view.js";
import {
  facts,
  lines,
  link,
  linksTo,
  linkTo,
  minute,
  moment,
  note,
  notices,
  section,
  stackingTable,
  subnote,
} from "./widgets.js";

/** @param {Grant[]} grants */
export function grantList(grants) {
  if (grants.length === 0) return note("none");
  const ids = grants.map((grant) => grant.id).join(", ");
  return [format.cards(grants), subnote(el("code", {}, ids))];
}

/**
 * @param {string} name
 * @param {Placement[]} placements
 */
export function placementTable(name, placements) {
  return stackingTable(name, placements, [
    ["Instance", ({ instance }) => `${instance}`, "number slim"],
    ["Host", ({ host }) => linkTo("host", host)],
    ["Cards", ({ devices }) => grantList(devices)],
  ]);
}

/** @param {Allocation} allocation */
function cautions({ state, degraded, contested, overdue, evicted_by }) {
  return notices([
    state === "waiting" &&
      "It holds nothing yet. Its cards are kept for it until others have left them, so do not start the workload.",
    state === "queued" && "It holds nothing yet, and gets cards when its turn comes.",
    state === "reserved" && "Its cards are released again unless it is confirmed in time.",
    state === "moving" && "It holds both places until the move is confirmed or aborted.",
    degraded && "One of its cards is unhealthy or missing. Move it, or have the card replaced.",
    contested && "Another guest has one of its cards. The host's view says which.",
    overdue && "Its lease has ended. Renew it or release it.",
    evicted_by && "It must leave to make room for another. Stop the workload and release it.",
  ]);
}

/**
 * Who must leave before an allocation that waits for room can start.
 *
 * @param {Leavers | undefined} leavers
 * @param {number} [most] of the ids to show
 */
export function leaverLines(leavers, most) {
  /** @type {(lead: string, some: Leavers["movers"]) => Child} */
  const line = (lead, { ids, count }) =>
    count > 0 && [
      lead,
      ids.length
        ? linksTo("allocation", ids, count, most)
        : `${format.counted(count, "allocation")} of others`,
    ];
  return (
    leavers &&
    lines(
      line("To be stopped and released: ", leavers.victims),
      line("To finish moving: ", leavers.movers),
    )
  );
}

/** @param {{found: Allocation & {leavers?: Leavers}} | Ending} data */
function draw(data) {
  if (!("found" in data)) return drawEnding(data);
  const allocation = data.found;
  const { request, expires_at, lease_ends_at, queue, destination } = allocation;
  const heading = allocation.state === "waiting" ? "Waits for" : "Placements";
  return [
    cautions(allocation),
    notices(leaverLines(allocation.leavers, Infinity) ?? []),
    facts([
      ["State", allocationBadges(allocation)],
      ["Asks for", requestText(request)],
      ["Project", request.project],
      ["Owner", request.owner],
      ["Created", moment(allocation.created_at)],
      ["Lapses", expires_at && moment(expires_at)],
      ["Lease ends", lease_ends_at && moment(lease_ends_at)],
      ["Place in the queue", queue && link("#queue", format.number(queue.position))],
      ["Should start", queue?.start_estimate && minute(queue.start_estimate)],
      ["Why not yet", queue?.reason ?? allocation.waiting_reason],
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

/** @param {Labels} query */
export function allocationView({ name = "" }) {
  async function load() {
    const allocation = await getOne("allocations", name);
    if (allocation.state !== "waiting") return allocation;
    return { ...allocation, leavers: (await get("ui/data/queue", { name })).leavers[0] };
  }
  const panel = new Panel(() => foundOrEnded("allocation", name, load), draw);
  return viewOf({ kind: "Allocation", title: name }, panel, recentEvents({ allocation: name }));
}
