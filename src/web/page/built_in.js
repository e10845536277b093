// The rules that every site has, in the order in which they are asked.

import { get } from "./api.js";
import { el } from "./dom.js";
import { Panel } from "./panel.js";
import { folded, note, table } from "./widgets.js";

/** @type {Record<string, string>} */
const PURPOSES = {
  quota: "The project stays within its quota and its budget.",
  booking: "A booking that the request draws on has begun, and has room left there.",
  hosts: "The host is one that the request allows.",
  labels: "The host has the labels that the request needs, and none that it excludes.",
  group: "The members of a group are kept together or apart, as it asks.",
  zone: "The host is in the zone that the request names.",
  tenancy: "The host is not set aside for other projects or another platform.",
  resource: "Enough of each counted resource is left.",
  host_state: "The host takes new work: it is not cordoned, stale or still starting.",
  devices: "The host has enough cards of the right type, mode and model, free or not.",
  cpu: "Enough CPU is free.",
  memory: "Enough host memory is free.",
  device_count: "Enough of those cards are large enough and have room.",
  assignment: "All the cards that the request lists fit at once.",
  vgpu_guest: "The vendor lets one guest have these vGPUs together.",
  isolation: "Devices that the hardware cannot separate go to one holder.",
  locality: "The cards are as close to each other as the request asks.",
  card_sets: "The cards form one of the sets that the host declares.",
  device_state: "No card is cordoned, registered twice, or held by an unknown guest.",
  unhealthy: "No card is sick or missing.",
  timed_cordon: "No planned maintenance begins before the lease ends.",
  kept: "Nothing is taken that is kept for a waiter or a booking.",
  instances: "There is room for all its instances.",
  search_limit: "The search comes to an answer in the time allowed.",
};

/** @param {string} name of a rule in a refusal. A site's own has no purpose here. */
export const purposeOf = (name) => (Object.hasOwn(PURPOSES, name) ? PURPOSES[name] : undefined);

/** @param {{rules: {name: string, built_in: boolean}[]}} chain */
function draw({ rules }) {
  const builtIn = rules.filter((rule) => rule.built_in);
  const order = "They come after the site's request rules, and before its other rules.";
  return [
    el("p", {}, note("Every request must pass these, and a refusal gives their names. ", order)),
    table("Built-in rules", builtIn, [
      ["Rule", ({ name }) => el("code", {}, name)],
      ["Makes sure that", ({ name }) => PURPOSES[name]],
    ]),
  ];
}

/** It is fetched when it is first unfolded. */
export function builtInChain() {
  const details = folded("The built-in rules", null);
  const fill = () => details.append(new Panel(() => get("v1/chains/default"), draw).element);
  details.addEventListener("toggle", fill, { once: true });
  return el("section", {}, details);
}
