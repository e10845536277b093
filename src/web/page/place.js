// Brings the reader back to where they were, after Back, Forward or a reload.

import { placeIn, returnTo } from "./dom.js";

history.scrollRestoration = "manual";

/** The entry of the history that is shown, as a key of the session's storage. */
let entry = "";
/** @type {MutationObserver | undefined} */
let loading;

/** @param {HTMLElement} main */
export function rememberPlace(main) {
  // A view that is left while it loads keeps the place that it had.
  if (entry && !loading) sessionStorage.setItem(entry, JSON.stringify([scrollY, placeIn(main)]));
  loading?.disconnect();
  loading = undefined;
  entry = "";
}

/**
 * Goes to the remembered place once the view has loaded, unless the reader has moved meanwhile.
 *
 * @param {HTMLElement} main with a new view, at its top and with the focus
 */
export function resumePlace(main) {
  entry = history.state ?? `berth-place-${Math.random()}`;
  history.replaceState(entry, "");
  /** @type {[number, Place] | null} */
  const remembered = JSON.parse(sessionStorage.getItem(entry) ?? "null");
  if (!remembered) return;
  const [top, place] = remembered;

  function resume() {
    if (main.querySelector("[aria-busy=true]")) return;
    loading?.disconnect();
    loading = undefined;
    if (scrollY > 0 || document.activeElement !== main) return;
    returnTo(main, place);
    scrollTo(0, top);
  }
  loading = new MutationObserver(resume);
  loading.observe(main, { subtree: true, attributeFilter: ["aria-busy"] });
  resume();
}
