// One host on the map. Height, letters and hatching carry all that its colours do.

import { addressOf } from "./address.js";
import { el, withPart } from "./dom.js";
import * as format from "./format.js";
import { legendOf, meter, note, troubleBadge } from "./widgets.js";

const MODE_LETTERS = { exclusive: "", hami: "H", mig: "M", unlimited: "U", vgpu: "V" };

/** @typedef {Pick<MapHost, "open" | "conditions">} Standing */

/** @param {{conditions: Trouble[]}} host */
export const isOutOfTouch = (host) => host.conditions.some((condition) => condition.fault);

/**
 * @param {MapDevice} device
 * @param {Standing} host
 */
function describe({ name, sharing, fill, waiting, kept_for, blocked, load }, host) {
  const parts = [
    name,
    format.sharing(sharing),
    fill ? `${fill}% in use` : blocked || waiting || !host.open ? "not allocated" : "free",
    waiting && `kept for ${format.counted(waiting, "waiting allocation")}`,
    kept_for && `kept for a ${kept_for}`,
    blocked,
    isOutOfTouch(host) ? "health not known" : !host.open && "its host takes no new work",
    load !== undefined && `load ${format.percent(load)}`,
  ];
  return parts.filter(Boolean).join(", ");
}

/**
 * @param {MapDevice} device
 * @param {Standing} host
 */
function glyph(device, host) {
  const styles = [
    "card",
    !device.gpu && "other",
    device.faulty ? "faulty" : (device.blocked || !host.open) && "held-back",
    (device.waiting || device.kept_for) && "kept",
  ];
  const mark = device.faulty ? "!" : isOutOfTouch(host) ? "?" : MODE_LETTERS[device.sharing];
  return el(
    "span",
    { class: styles.filter(Boolean).join(" "), role: "img", title: describe(device, host) },
    withPart(el("b", {}, mark), device.fill),
    device.load !== undefined && withPart(el("i"), device.load),
  );
}

/**
 * @param {string} label
 * @param {number | undefined} percent
 */
function gauge(label, percent) {
  if (percent === undefined) return null;
  return el("span", {}, label, meter(percent), el("span", {}, `${percent}%`));
}

/** @param {MapHost} host */
export function hostTile(host) {
  const href = addressOf("host", { name: host.name });
  const more = host.device_count - host.devices.length;
  const models = format.tally(host.devices.map((device) => device.name)) || "no devices";
  const glyphs = host.devices.map((device) => glyph(device, host));
  return el(
    "a",
    { href, class: host.open ? "tile" : "tile closed", "data-key": href },
    el(
      "span",
      { class: "tile-head" },
      el("strong", { class: "name" }, host.name),
      host.conditions.map(troubleBadge),
    ),
    note(more ? format.counted(host.device_count, "device") : models),
    el("span", { class: "cards" }, glyphs, more > 0 && note(`+${more}`)),
    el("span", { class: "gauges" }, gauge("CPU", host.cpu), gauge("Mem", host.memory)),
  );
}

/** @type {[string, Partial<MapDevice>, Partial<Standing>?][]} */
const KEYS = [
  ["free", {}],
  ["in use", { fill: 100 }],
  ["kept for a waiter or booking", { waiting: 1 }],
  ["unavailable", {}, { open: false }],
  ["health not known", {}, { open: false, conditions: [{ label: "", fault: true }] }],
  ["faulty", { faulty: true }],
  [format.sharing("hami"), { sharing: "hami", fill: 50 }],
  [format.sharing("mig"), { sharing: "mig" }],
  [format.sharing("unlimited"), { sharing: "unlimited" }],
  [format.sharing("vgpu"), { sharing: "vgpu" }],
  ["load", { load: 60 }],
  ["not a GPU", { gpu: false }],
];

export function legend() {
  const keys = KEYS.map(([text, traits, standing]) => {
    const key = glyph(
      { name: "card", gpu: true, sharing: "exclusive", fill: 0, ...traits },
      { open: true, conditions: [], ...standing },
    );
    return [key, text];
  });
  return legendOf(keys);
}
