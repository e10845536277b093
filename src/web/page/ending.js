// What became of an allocation or a host that is no longer in the books, as the log tells it.

import { failedWith } from "./api.js";
import { el } from "./dom.js";
import { fetchEvents } from "./events.js";
import { facts, moment } from "./widgets.js";

const EVENTS_READ = 100;

/** @type {Record<string, Labels>} the actions that end each kind of thing */
const ENDS = {
  allocation: {
    release: "This allocation has ended: it was released.",
    lapse: "This allocation has ended: it was reserved, and nobody confirmed it in time.",
    cancel: "This allocation has ended: it was cancelled before it got any cards.",
  },
  host: { remove_host: "This host was removed." },
};

/**
 * Loads a thing, or if it is gone, its end. It is still "not found" if the log knows of none.
 *
 * @template Data
 * @param {"allocation" | "host"} kind
 * @param {string} name
 * @param {() => Promise<Data>} load
 * @returns {Promise<{found: Data} | Ending>}
 */
export async function foundOrEnded(kind, name, load) {
  try {
    return { found: await load() };
  } catch (error) {
    if (!failedWith(error, "not_found")) throw error;
    const events = await fetchEvents({ [kind]: name, limit: EVENTS_READ });
    const last = events[0];
    const headline = last && ENDS[kind]?.[last.action];
    if (!headline) throw error;
    const turns = ["evict", "spare", "place", "adopt", "queue", "wait", "register"];
    const turn = events.find(({ action }) => turns.includes(action));
    return { headline, last, eviction: turn?.action === "evict" ? turn : undefined };
  }
}

/** @param {Ending} ending */
export function drawEnding({ headline, last, eviction }) {
  return [
    el("p", { class: "ended" }, headline),
    facts([
      ["When", moment(last.time)],
      ["By", last.actor],
      ["Why", last.reason ?? (!eviction && last.action !== "lapse" && "No reason was given")],
      ["Told to leave", eviction && [moment(eviction.time), ` (${eviction.detail})`]],
      ["Detail", last.detail],
      ["Project", last.project],
    ]),
  ];
}
