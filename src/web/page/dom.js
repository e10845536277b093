// The only way that the page makes elements. A string always becomes a text node.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} attributes false and undefined are left out
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  return child ? [child] : [];
}

/** @param {Element | null} element */
const keyOf = (element) => element?.getAttribute("data-key") ?? element?.getAttribute("name");

/**
 * @param {HTMLElement} parent
 * @param {string} key
 */
const keyed = (parent, key) =>
  [...parent.querySelectorAll("[data-key], [name]")].filter((element) => keyOf(element) === key);

/**
 * Where the reader is within an element. The focus counts only on something with a `data-key` or a
 * `name`.
 *
 * @param {HTMLElement} parent
 * @returns {Place}
 */
export function placeIn(parent) {
  const focused = document.activeElement;
  const key = parent.contains(focused) && keyOf(focused);
  return {
    focus: key && focused ? { key, rank: keyed(parent, key).indexOf(focused) } : null,
    scrolled: [...parent.querySelectorAll(".scroll")].map((box) => box.scrollLeft),
  };
}

/**
 * @param {HTMLElement} parent drawn anew since `placeIn`
 * @param {Place} place
 */
export function returnTo(parent, { focus, scrolled }) {
  parent.querySelectorAll(".scroll").forEach((box, i) => {
    if (scrolled[i]) box.scrollLeft = scrolled[i];
  });
  if (!focus) return;
  const namesakes = keyed(parent, focus.key);
  const successor = namesakes[focus.rank] ?? namesakes[0];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * Replaces an element's content, and keeps the reader's place in it.
 *
 * @param {HTMLElement} parent
 * @param {Child} content
 */
export function replace(parent, content) {
  const place = placeIn(parent);
  parent.replaceChildren(...nodesOf(content));
  returnTo(parent, place);
}

/**
 * Sets `--part`, which the style sheets draw as a length. The security policy bars a style attribute.
 *
 * @param {HTMLElement} element
 * @param {number} percent
 */
export function withPart(element, percent) {
  element.style.setProperty("--part", `${Math.min(100, Math.max(0, percent))}%`);
  return element;
}

/**
 * @param {string} id of an element in index.html
 */
export function fixture(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`index.html lacks #${id}`);
  return element;
}
