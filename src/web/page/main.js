// Opens the view that the address names, and keeps it fresh.

import { readAddress } from "./address.js";
import { allocationView } from "./allocation.js";
import { allocationsView } from "./allocations.js";
import { forgetToken, session, storedToken } from "./api.js";
import { fixture, replace } from "./dom.js";
import { eventsView } from "./events.js";
import { fitView } from "./fit.js";
import { fleetView } from "./fleet.js";
import { hostView } from "./host.js";
import { warnOfOldFigures } from "./panel.js";
import { rememberPlace, resumePlace } from "./place.js";
import { projectsView, projectView } from "./projects.js";
import { queueView } from "./queue.js";
import { rulesView } from "./rules.js";
import { signInView } from "./sign_in.js";
import { timelineView } from "./timeline.js";

const REFRESH_MS = 10_000;

/** @type {Record<string, (query: Labels) => View>} */
const VIEWS = {
  fleet: fleetView,
  host: hostView,
  allocations: allocationsView,
  allocation: allocationView,
  queue: queueView,
  timeline: timelineView,
  projects: projectsView,
  project: projectView,
  rules: rulesView,
  events: eventsView,
  fit: fitView,
};
/** @type {Labels} of the views that have none of their own */
const TABS = { host: "fleet", allocation: "allocations", project: "projects" };

const main = fixture("view");
const live = /** @type {HTMLInputElement} */ (fixture("live"));
/** @type {View | undefined} */
let current;

/**
 * @param {View} view
 * @param {string | null} tab null while signed out
 */
function show(view, tab) {
  rememberPlace(main);
  current = view;
  document.title = `${view.title} · Berth`;
  document.body.classList.toggle("signed-out", tab === null);
  fixture("sign-out").hidden = !storedToken();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === tab ? "page" : null;
  }
  main.replaceChildren();
  replace(main, view.content);
  ((tab === null && main.querySelector("input")) || main).focus({ preventScroll: true });
  scrollTo(0, 0);
  if (tab !== null) resumePlace(main);
  warnOfOldFigures();
}

function openAddress() {
  const { view, query } = readAddress();
  const open = Object.hasOwn(VIEWS, view) && VIEWS[view];
  show((open || fleetView)(query), `#${open ? (TABS[view] ?? view) : "fleet"}`);
}

function refresh() {
  if (live.checked && !document.hidden) current?.refresh?.();
}

session.addEventListener("unauthorized", () => {
  if (document.body.classList.contains("signed-out")) return;
  const hadToken = storedToken() !== null;
  forgetToken();
  show(signInView(hadToken, openAddress), null);
});
fixture("sign-out").addEventListener("click", () => {
  forgetToken();
  openAddress();
});
document.addEventListener("keydown", (event) => {
  const isTyping = document.activeElement?.matches("input, select, textarea");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  main.querySelector("input")?.focus();
});
addEventListener("hashchange", openAddress);
addEventListener("pagehide", () => rememberPlace(main));
addEventListener("pageshow", ({ persisted }) => persisted && openAddress());
document.addEventListener("visibilitychange", refresh);
live.addEventListener("change", refresh);
setInterval(refresh, REFRESH_MS);
openAddress();
