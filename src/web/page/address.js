// The page's place, kept in the address as "#view?key=value" so that any view can be linked to.

import { queryText } from "./api.js";

export function readAddress() {
  const [view = "", ...query] = location.hash.slice(1).split("?");
  return { view, query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/**
 * @param {string} view
 * @param {Query} query
 */
export const addressOf = (view, query = {}) => `#${view}${queryText(query)}`;

/**
 * Records a view's filter, without opening the view again or adding to the history.
 *
 * @param {Query} query
 */
export function rememberQuery(query) {
  history.replaceState(history.state, "", addressOf(readAddress().view || "fleet", query));
}
