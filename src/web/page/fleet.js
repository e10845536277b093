// The first view: the fleet's totals, its capacity by model, and the map.

import { get } from "./api.js";
import { capacityTable, totals } from "./capacity.js";
import { el } from "./dom.js";
import { hostMap } from "./map.js";
import { Panel } from "./panel.js";
import { emptyState, section } from "./widgets.js";

/** @param {[Fleet, ConditionCounts]} data */
function drawSummary([fleet, conditions]) {
  if (fleet.hosts === 0) {
    return emptyState(
      "No hosts yet",
      ["Run ", el("code", {}, "berth-agent"), " on each host, or register them from a file with "],
      [el("code", {}, "berth import FILE"), "."],
    );
  }
  return [
    totals(fleet, conditions),
    fleet.models.length > 0 && section("Capacity", capacityTable(fleet)),
  ];
}

/**
 * @param {Labels} query
 * @returns {View}
 */
export function fleetView(query) {
  const map = hostMap(query);
  const summary = new Panel(
    () => Promise.all([get("v1/fleet"), get("ui/data/conditions")]),
    drawSummary,
  );
  return {
    title: "Fleet",
    content: [el("h1", { class: "unseen" }, "Fleet"), summary.element, map.element],
    refresh() {
      summary.refresh();
      map.refresh();
    },
  };
}
