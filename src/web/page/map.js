// The map of hosts: its filter, its pages, and moving through it by keyboard.

import { rememberQuery } from "./address.js";
import { get } from "./api.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { filterBar, input, select, valuesOf } from "./forms.js";
import { Panel } from "./panel.js";
import { hostTile, legend } from "./tile.js";
import { emptyState, pager, section } from "./widgets.js";

const PAGE_HOSTS = 120;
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

/** @param {Labels} query */
export function hostMap(query) {
  let skip = Math.max(0, Number.parseInt(query.skip ?? "") || 0);
  const hint = "name, zone, model, mode or label=value";
  const filters = filterBar(
    [
      input("Search", { name: "search", type: "search", value: query.search, placeholder: hint }),
      select("Show", "show", SHOW, query.show),
    ],
    () => turnTo(0),
  );
  const panel = new Panel(load, draw);
  const element = section("Hosts", filters, panel.element);
  element.hidden = true;

  /** @param {number} first */
  function turnTo(first) {
    skip = first;
    rememberQuery({ ...valuesOf(filters), skip });
    void panel.reload();
  }

  /** @returns {Promise<HostMap>} */
  async function load() {
    try {
      return await get("ui/data/map", { ...valuesOf(filters), skip, limit: PAGE_HOSTS });
    } catch (error) {
      element.hidden = false;
      throw error;
    }
  }

  /** @param {HostMap} map */
  function draw({ hosts, matched, total }) {
    element.hidden = total === 0;
    if (matched === 0)
      return emptyState(
        "No host matches",
        "Every word must match, and those about cards must match one and the same card. Try fewer.",
      );
    const end = skip + hosts.length;
    const range = hosts.length ? `${format.number(skip + 1)}–${format.number(end)}` : "None";
    const paging = pager(
      `${range} of ${format.counted(matched, matched < total ? "matching host" : "host")}`,
      skip > 0 && (() => turnTo(Math.max(0, Math.min(skip, matched) - PAGE_HOSTS))),
      end < matched && (() => turnTo(end)),
    );
    return [el("div", { class: "map-head" }, legend(), paging), grid(hosts)];
  }

  return { element, refresh: () => panel.refresh() };
}
