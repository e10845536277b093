// A command for the reader's terminal, with a button that copies it.

import { el } from "./dom.js";
import { button } from "./widgets.js";

/**
 * Over plain HTTP a browser has no `navigator.clipboard`, and may still copy what is selected.
 *
 * @param {HTMLElement} code
 */
async function copy(code) {
  getSelection()?.selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    return true;
  } catch {
    return document.execCommand("copy");
  }
}

/** @param {string} command */
export function commandBox(command) {
  // A line must not end within a flag.
  const parts = command.split(/(--[a-z-]{1,20})/);
  const code = el(
    "code",
    {},
    parts.map((part, i) => (i % 2 ? el("span", { class: "unbroken" }, part) : part)),
  );
  const outcome = el("span", { class: "note", role: "status" });
  const action = button("Copy", async () => {
    outcome.textContent = (await copy(code)) ? "Copied" : "It is selected: copy it with Ctrl+C";
  });
  return el("div", { class: "command" }, el("pre", {}, code), action, outcome);
}
