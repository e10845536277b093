// Counted resources against their limits.

import { get } from "./api.js";
import * as format from "./format.js";
import { Panel } from "./panel.js";
import {
  about,
  badge,
  emptyState,
  linkTo,
  meter,
  named,
  note,
  stackingTable,
  withCommands,
} from "./widgets.js";

/** @param {Resource} resource */
function scopes({ per = "fleet", scope_count }) {
  if (per === "fleet") return "the whole fleet";
  return ["each ", named(per), note(` (${format.number(scope_count)})`)];
}

/** @param {Resource} resource */
function fullestUse({ per = "fleet", fullest, limit }) {
  if (!fullest) return note("No host offers it.");
  const { name, used } = fullest;
  return [
    meter(used, limit),
    `${format.number(used)} of ${format.number(limit)}`,
    per !== "fleet" && [" in ", per === "host" ? linkTo("host", name) : named(name)],
    used > limit && [" ", badge("over", "bad")],
    used > 0 && used === limit && [" ", badge("reached", "warn")],
  ];
}

/** @param {{resources: Resource[]}} answer */
function draw({ resources }) {
  const purpose = "A counted resource limits something that Berth cannot see, such as rack power. ";
  if (resources.length === 0) {
    const how = "An admin adds one with `berth resource set watts --limit 20000 --per rack`.";
    return emptyState("No counted resources", purpose + how);
  }
  return [
    about(
      purpose,
      withCommands("`berth resource get NAME` lists every place where one is counted."),
    ),
    stackingTable("Counted resources", resources, [
      ["Resource", ({ name }) => named(name)],
      ["Used where it is fullest", fullestUse],
      ["The limit holds for", scopes],
      ["Used in all", ({ used }) => format.number(used), "number"],
    ]),
  ];
}

export const resources = () => new Panel(() => get("v1/resources"), draw);
