// What views are put together from: a heading, and panels that are refreshed together.

import { readAddress, rememberQuery } from "./address.js";
import { el } from "./dom.js";
import { filterBar, valuesOf } from "./forms.js";
import { Panel } from "./panel.js";
import { about, named, note } from "./widgets.js";

/**
 * @param {{title: string, kind?: string, purpose?: string}} head with a kind, the title is a name
 * @param {Part[]} parts
 * @returns {View}
 */
export function viewOf({ title, kind, purpose }, ...parts) {
  const heading = el("h1", {}, kind ? [note(`${kind} `), named(title)] : title);
  return {
    title,
    content: [heading, purpose && about(purpose), parts.map((part) => part.element)],
    refresh: () => parts.forEach((part) => part.refresh?.()),
  };
}

/**
 * A panel under a bar of filters. The filters and the page are kept in the address, and a change to
 * a filter leads back to the first page.
 *
 * @template Data
 * @param {Child[]} fields
 * @param {Query} page the keys of the address that say which page it is, with their values
 * @param {(asked: Labels) => Promise<Data>} load
 * @param {Draw<Data>} draw
 */
export function listing(fields, page, load, draw) {
  const first = Object.fromEntries(Object.keys(page).map((key) => [key, ""]));
  const filters = filterBar(fields, () => turnTo(first));
  const asked = () => ({
    ...valuesOf(filters),
    ...Object.fromEntries(Object.entries(page).map(([key, value]) => [key, `${value || ""}`])),
  });
  const panel = new Panel(
    () => load(asked()),
    (data) => draw(data, asked(), turnTo),
  );

  /** @param {Query} other */
  function turnTo(other) {
    page = { ...page, ...other };
    rememberQuery({ ...readAddress().query, ...asked() });
    void panel.reload();
  }

  return { element: el("div", {}, filters, panel.element), refresh: panel.refresh };
}
