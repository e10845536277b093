// The fields of the "would this fit?" form. They have the names of the admin tool's flags, and the
// server reads their texts as it would read those.

import { get } from "./api.js";
import { isGpu } from "./capacity.js";
import { el } from "./dom.js";
import { input, select } from "./forms.js";
import { facts } from "./widgets.js";

const LABELS = {
  gpus: "GPUs",
  sharing: "Mode",
  model: "Models",
  "min-memory": "Least card memory",
  "share-memory": "Share of memory",
  "share-cores": "Share of cores (%)",
  "mig-profile": "MIG profile",
  vgpu: "vGPU profile",
  cpus: "CPU cores",
  memory: "Host memory",
  zone: "Zone",
  locality: "Cards together",
  instances: "Instances",
  lease: "Lease",
  priority: "Priority",
  project: "Project",
  booking: "Booking",
  owner: "Owner",
  chain: "Chain of rules",
  policy: "Policy",
};

/** @type {Record<string, Labels>} */
const CHOICES = {
  sharing: {
    exclusive: "Whole cards",
    hami: "Share (hami)",
    mig: "MIG instance",
    unlimited: "Slot (unlimited)",
    vgpu: "vGPU",
  },
  locality: { "": "Anywhere", numa: "One NUMA node", nvlink: "NVLink" },
  policy: { "": "Default", pack: "pack", binpack: "binpack", spread: "spread", lowload: "lowload" },
};

/** The keys of bookmarks that have no `gpus`, with the unit that their bare numbers had. */
const FORMER_KEYS = {
  count: ["gpus", ""],
  min_memory: ["min-memory", "GiB"],
  share_memory: ["share-memory", "GiB"],
  share_cores: ["share-cores", ""],
  memory: ["memory", "GiB"],
  cpus: ["cpus", ""],
  instances: ["instances", ""],
  priority: ["priority", ""],
};

/**
 * The form's values in an address.
 *
 * @param {Labels} query
 * @returns {Labels}
 */
export function valuesIn(query) {
  if ("gpus" in query || "json" in query) return query;
  const { mig_profile, vgpu_profile, ...values } = query;
  for (const [key, [name = key, unit]] of Object.entries(FORMER_KEYS)) {
    const text = query[key];
    delete values[key];
    if (text) values[name] = /^[-\d.]+(e[-+]?\d+)?$/i.test(text) ? `${Number(text)}${unit}` : text;
  }
  if (mig_profile) values["mig-profile"] = mig_profile;
  if (vgpu_profile) values.vgpu = vgpu_profile;
  return { gpus: "1", ...values };
}

function modelSuggestions() {
  const list = el("datalist", { id: "models" });
  /** @param {Fleet} fleet */
  function suggest({ models }) {
    const names = new Set(models.filter(isGpu).flatMap((row) => row.model ?? []));
    list.append(...[...names].map((value) => el("option", { value })));
  }
  // The form works without them, and reports a failure when it is sent.
  get("v1/fleet").then(suggest, () => {});
  return list;
}

/**
 * @param {Sharing} mode
 * @param {Child[]} fields
 */
const onlyFor = (mode, ...fields) => el("fieldset", { "data-mode": mode }, fields);

/** @param {Labels} values */
export function requestFields(values) {
  /**
   * @param {keyof LABELS} name
   * @param {string} [placeholder]
   * @param {Record<string, string | boolean>} attributes
   */
  const field = (name, placeholder, attributes = {}) =>
    input(LABELS[name], { name, placeholder, value: values[name], ...attributes });
  /** @param {keyof LABELS} name */
  const choice = (name) => select(LABELS[name], name, CHOICES[name] ?? {}, values[name]);
  return [
    el("h2", {}, "Cards"),
    field("gpus", "1"),
    choice("sharing"),
    field("model", "e.g. A100,L4", { list: "models" }),
    field("min-memory", "e.g. 40GiB"),
    onlyFor("hami", field("share-memory", "e.g. 8GiB or 50%"), field("share-cores", "none")),
    onlyFor("mig", field("mig-profile", "e.g. 3g.40gb")),
    onlyFor("vgpu", field("vgpu", "smallest")),
    el("h2", {}, "Host"),
    field("cpus", "e.g. 8 or 500m"),
    field("memory", "e.g. 64GiB"),
    field("zone", "any"),
    choice("locality"),
    el("h2", {}, "Workload"),
    field("instances", "1"),
    field("lease", "e.g. 12h"),
    field("priority", "0"),
    field("project"),
    field("booking"),
    field("owner"),
    field("chain", "default"),
    choice("policy"),
    modelSuggestions(),
  ];
}

/** @param {HTMLFieldSetElement} fields */
export function showFieldsOfMode(fields) {
  const mode = /** @type {HTMLSelectElement} */ (fields.elements.namedItem("sharing")).value;
  for (const group of fields.querySelectorAll("fieldset")) {
    group.hidden = group.disabled = group.dataset.mode !== mode;
  }
}

/** @param {Labels} flags the request as the server has read it */
export function understood(flags) {
  return facts(
    Object.entries(LABELS).map(([name, label]) => {
      const text = flags[name];
      const shown = name === "model" ? text?.split(",").join(" or ") : CHOICES[name]?.[text ?? "?"];
      return [label, text && el("bdi", {}, shown ?? text)];
    }),
  );
}
