// Counted resources against their limits.

import { get } from "./api.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { Panel } from "./panel.js";
import { badge, emptyState, linkTo, meter, note, stackingTable } from "./widgets.js";

/** @param {string} text */
const named = (text) => el("span", { class: "name" }, text);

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
    meter(limit ? (100 * used) / limit : used && 100),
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
    const example = el("code", {}, "berth resource set watts --limit 20000 --per rack");
    return emptyState("No counted resources", purpose, "An admin adds one with ", example, ".");
  }
  const more = [
    el("code", {}, "berth resource get NAME"),
    " lists every place where one is counted.",
  ];
  return [
    el("p", { class: "about" }, purpose, more),
    stackingTable("Counted resources", resources, [
      ["Resource", ({ name }) => named(name)],
      ["Used where it is fullest", fullestUse],
      ["The limit holds for", scopes],
      ["Used in all", ({ used }) => format.number(used), "number"],
    ]),
  ];
}

export const resources = () => new Panel(() => get("v1/resources"), draw);
