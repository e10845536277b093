// Labelled controls, and a bar of them that filters as one types.

import { el } from "./dom.js";

const TYPING_PAUSE_MS = 150;

/** @type {(label: string, control: Child) => HTMLElement} */
export const field = (label, control) =>
  el("label", { class: "field" }, el("span", {}, label), control);

/**
 * @param {string} label
 * @param {Record<string, string | boolean | undefined>} attributes
 */
export const input = (label, attributes) =>
  field(label, el("input", { autocomplete: "off", spellcheck: "false", ...attributes }));

/**
 * Fields that are named as their labels.
 *
 * @param {Labels} values
 * @param {string[]} labels
 */
export const inputs = (values, ...labels) =>
  labels.map((label) =>
    input(label, { name: label.toLowerCase(), value: values[label.toLowerCase()] }),
  );

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string>} choices the text for each value
 * @param {string | undefined} chosen
 */
export function select(label, name, choices, chosen) {
  const options = Object.entries(choices).map(([value, text]) =>
    el("option", { value, selected: value === chosen }, text),
  );
  return field(label, el("select", { name }, options));
}

/** @param {HTMLFormElement} form */
export function valuesOf(form) {
  return Object.fromEntries([...new FormData(form)].map(([key, text]) => [key, `${text}`.trim()]));
}

/**
 * Puts each fault beneath its field, after the field's label, and takes away those shown before.
 *
 * @param {HTMLFormElement} form
 * @param {Labels} faults by the fields' names
 * @param {boolean} goesThere whether the first gets the focus
 */
export function showFaults(form, faults, goesThere) {
  for (const old of form.querySelectorAll(".field > .fault")) old.remove();
  for (const control of form.querySelectorAll(".field > [name]")) {
    const fault = faults[control.getAttribute("name") ?? ""];
    const label = control.previousElementSibling?.textContent;
    control.ariaInvalid = fault ? "true" : null;
    if (fault) control.after(el("small", { class: "fault" }, `${label}: ${fault}`));
  }
  const first = form.querySelector("[aria-invalid]");
  if (goesThere && first instanceof HTMLElement) first.focus();
}

/**
 * @param {HTMLFormElement} form
 * @param {() => void} action
 */
export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

/**
 * @param {Child[]} fields
 * @param {() => void} changed
 */
export function filterBar(fields, changed) {
  const form = el("form", { class: "filters", role: "search" }, fields);
  let timer = 0;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => form.isConnected && changed(), TYPING_PAUSE_MS);
  });
  onSubmit(form, changed);
  return form;
}
