// A part of a view that is fetched: its loading, failed and out-of-date states.

import { detailOf, failedWith } from "./api.js";
import { el, fixture, replace } from "./dom.js";
import * as format from "./format.js";
import { button, emptyState } from "./widgets.js";

/** @type {Map<Panel<any>, {cause: string, at: Date}>} those whose last refresh failed */
const behind = new Map();

/**
 * @param {HTMLElement} alert
 * @param {string} text
 * @param {(() => void) | false} retry
 */
function showProblem(alert, text, retry) {
  // A screen reader would announce the same alert at every refresh.
  if (alert.querySelector("p")?.textContent === text) return;
  const parts = [el("p", {}, text), retry && button("Try again", retry)];
  replace(alert, el("div", { class: "problem" }, parts));
}

/** One warning stands for all the panels of the view, and stays on screen. */
export function warnOfOldFigures() {
  for (const panel of behind.keys()) if (!panel.element.isConnected) behind.delete(panel);
  const [oldest] = [...behind.values()].sort((a, b) => a.at.getTime() - b.at.getTime());
  if (!oldest) return fixture("warning").replaceChildren();
  const text = `${oldest.cause} What is shown is from ${format.time(oldest.at)}.`;
  showProblem(fixture("warning"), text, () => behind.forEach((_, panel) => panel.refresh()));
}

/** @template Data */
export class Panel {
  #load;
  #draw;
  #alert = el("div", { role: "alert" });
  #body = el("div", {}, el("p", { class: "empty" }, "Loading…"));
  #turn = 0;
  /** @type {{json: string, at: Date} | null} */
  #shown = null;

  element = el("div", { class: "panel" }, this.#alert, this.#body);

  /**
   * @param {() => Promise<Data>} load
   * @param {(data: Data) => Child} draw
   */
  constructor(load, draw) {
    this.#load = load;
    this.#draw = draw;
    void this.reload();
  }

  /** For a new question, such as another filter: the old answer does not outlive a failure. */
  reload() {
    this.#shown = null;
    this.element.classList.add("changing");
    return this.#fetch();
  }

  /** For the same question. If it fails, the old answer stays and is marked with its time. */
  refresh = () => {
    if (this.element.ariaBusy !== "true") void this.#fetch();
  };

  async #fetch() {
    const turn = ++this.#turn;
    this.element.ariaBusy = "true";
    try {
      const data = await this.#load();
      if (turn === this.#turn) this.#show(data);
    } catch (error) {
      if (turn === this.#turn) this.#fail(error);
    }
    if (turn !== this.#turn) return;
    this.element.ariaBusy = "false";
    this.element.classList.remove("changing");
    warnOfOldFigures();
  }

  /** @param {Data} data */
  #show(data) {
    const json = JSON.stringify(data);
    if (json !== this.#shown?.json) replace(this.#body, this.#draw(data));
    this.#shown = { json, at: new Date() };
    this.#alert.replaceChildren();
    behind.delete(this);
  }

  /** @param {unknown} error */
  #fail(error) {
    behind.delete(this);
    if (failedWith(error, "not_found")) {
      this.#shown = null;
      this.#alert.replaceChildren();
      replace(this.#body, emptyState("Not found", [detailOf(error)]));
    } else if (this.#shown) {
      behind.set(this, { cause: detailOf(error).replace(/\.?$/, "."), at: this.#shown.at });
    } else {
      this.#body.replaceChildren();
      const isFinal = failedWith(error, "invalid") || failedWith(error, "forbidden");
      const retry = !isFinal && this.refresh;
      showProblem(this.#alert, detailOf(error), retry);
    }
  }
}
