// The map of hosts: its filter, its pages, and moving through it by keyboard.

import { get } from "./api.js";
import { el } from "./dom.js";
import { input, select } from "./forms.js";
import { hostTile, legend } from "./tile.js";
import { listing } from "./view.js";
import { emptyState, rangePager, section } from "./widgets.js";

const PAGE_HOSTS = 120;
const NO_MATCH =
  "Every word must match, and those about cards must match one and the same card. Try fewer.";
const SHOW = {
  "": "All hosts",
  gpus: "With GPUs",
  free: "With a whole GPU free",
  used: "In use",
  attention: "Needing attention",
};

/**
 * The grid is one stop for Tab, and the arrow keys move within it.
 *
 * @param {MapHost[]} hosts
 */
function grid(hosts) {
  const tiles = hosts.map(hostTile);
  const list = el(
    "ul",
    { class: "map" },
    tiles.map((tile) => el("li", {}, tile)),
  );
  /** @param {EventTarget | null | undefined} stop */
  const setStop = (stop) => tiles.forEach((tile) => (tile.tabIndex = tile === stop ? 0 : -1));
  setStop(tiles[0]);
  list.addEventListener("focusin", (event) => setStop(event.target));
  list.addEventListener("keydown", (event) => {
    const columns = getComputedStyle(list).gridTemplateColumns.split(" ").length;
    const here = tiles.findIndex((tile) => tile === event.target);
    const there = {
      ArrowLeft: here - 1,
      ArrowRight: here + 1,
      ArrowUp: here - columns,
      ArrowDown: here + columns,
      Home: 0,
      End: tiles.length - 1,
    }[event.key];
    if (there === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    tiles[there]?.focus();
  });
  return list;
}

/** @type {(asked: Labels) => Promise<HostMap>} */
const load = (asked) => get("ui/data/map", { ...asked, limit: PAGE_HOSTS });

/** @param {Labels} query */
export function hostMap(query) {
  const hint = "name, zone, model, mode or label=value";
  const fields = [
    input("Search", { name: "search", type: "search", value: query.search, placeholder: hint }),
    select("Show", "show", SHOW, query.show),
  ];
  const list = listing(
    fields,
    { skip: query.skip },
    load,
    ({ hosts, matched, total }, { skip }, turnTo) => {
      element.hidden = total === 0;
      if (matched === 0) return emptyState("No host matches", NO_MATCH);
      const page = { skip, shown: hosts.length, matched, size: PAGE_HOSTS };
      const noun = matched < total ? "matching host" : "host";
      const paging = rangePager(page, noun, (first) => turnTo({ skip: first }));
      return [el("div", { class: "list-head" }, legend(), paging), grid(hosts)];
    },
  );
  const element = section("Hosts", list.element);
  return { ...list, element };
}
