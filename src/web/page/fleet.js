// The first view: the fleet's totals, its capacity by model, and the map.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { capacityTable, totals } from "./capacity.js";
import * as format from "./format.js";
import { hostMap } from "./map.js";
import { Panel } from "./panel.js";
import { viewOf } from "./view.js";
import { emptyState, link, notices, section } from "./widgets.js";

/** @param {FleetRemarks} remarks */
function demandNotice({ waiters, free_but_kept: kept }) {
  const calendar = addressOf("timeline", { kept: "true", days: 366 });
  const parts = [
    waiters > 0 && [
      link("#queue", `${format.counted(waiters, "request")} ${waiters === 1 ? "waits" : "wait"}`),
      " for room. ",
    ],
    kept > 0 && [
      link(calendar, `${format.counted(kept, "free GPU")} ${kept === 1 ? "is" : "are"} kept`),
      " for a waiter or a booking, and lent only for a lease that ends in time.",
    ],
  ];
  return notices([parts.some(Boolean) && parts]);
}

/** @param {[Fleet, FleetRemarks]} data */
function drawSummary([fleet, remarks]) {
  if (fleet.hosts === 0) {
    const how = "Run `berth-agent` on each host, or register them with `berth import FILE`.";
    return emptyState("No hosts yet", how);
  }
  return [
    totals(fleet, remarks.conditions),
    demandNotice(remarks),
    fleet.models.length > 0 && section("Capacity", capacityTable(fleet)),
  ];
}

/** @param {Labels} query */
export function fleetView(query) {
  const load = () => Promise.all([get("v1/fleet"), get("ui/data/conditions")]);
  return viewOf({ title: "Fleet" }, new Panel(load, drawSummary), hostMap(query));
}
