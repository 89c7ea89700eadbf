// Builds elements. A string only ever becomes a text node or an attribute's value.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | EventListener>} [attributes]
 *   a function listens for the event of its name; `false`, `null` and `undefined` are left out
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, children);
  return element;
}

/**
 * @param {Element} parent
 * @param {Child} child
 * @returns {void}
 */
function append(parent, child) {
  if (Array.isArray(child)) child.forEach((each) => append(parent, each));
  else if (child) parent.append(child);
}

/**
 * Replaces what an element holds. If the focus was in it, it moves to the element with the same
 * `data-key`, or else to the parent, so that the keyboard keeps its place.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 * @returns {void}
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused !== parent && parent.contains(focused);
  parent.replaceChildren();
  append(parent, children);
  if (!hadFocus) return;
  const key = focused?.getAttribute("data-key");
  const heir = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]:not(:disabled)`);
  parent.tabIndex = -1;
  (heir instanceof HTMLElement ? heir : parent).focus({ preventScroll: true });
}

let ids = 0;

/** @returns {string} an id that no other element has */
export function newId() {
  return `e${(ids += 1)}`;
}

/**
 * @param {string} outline a path on a grid of 24 by 24
 * @returns {SVGElement}
 */
export function icon(outline) {
  const namespace = "http://www.w3.org/2000/svg";
  const [svg, path] = [
    document.createElementNS(namespace, "svg"),
    document.createElementNS(namespace, "path"),
  ];
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", outline);
  svg.append(path);
  return svg;
}

/**
 * @param {string} page
 * @param {Query} [query]
 * @returns {string} the address of one of the console's pages
 */
export function href(page, query = {}) {
  return `#/${page}${queryString(query)}`;
}

/**
 * @param {Query} query
 * @returns {string} with its `?`, and without what is empty
 */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}
