// The rules that every site has, in the order in which they are asked.

import { get } from "./api.js";
import { el } from "./dom.js";
import { Panel } from "./panel.js";
import { folded, note, table } from "./widgets.js";

/** @param {Labels} purposes */
function draw(purposes) {
  const order = "They come after the site's request rules, and before its other rules.";
  return [
    el("p", {}, note("Every request must pass these. ", order)),
    table("Built-in rules", Object.entries(purposes), [
      ["Rule", ([name]) => el("code", {}, name)],
      ["Makes sure that", ([, purpose]) => purpose],
    ]),
  ];
}

/** It is fetched when it is first unfolded. */
export function builtInChain() {
  const details = folded("The built-in rules", null);
  const fill = () => details.append(new Panel(() => get("ui/data/built-in"), draw).element);
  details.addEventListener("toggle", fill, { once: true });
  return el("section", {}, details);
}
