// A part of a page that loads its data. It shows a placeholder, and then its content or the error.

import { get, hasCode } from "./api.js";
import { fill, h } from "./dom.js";
import { stringify } from "./json.js";
import { button, failure } from "./widgets.js";

export const POLL_MS = 4000;
const ROWS = 100;

/**
 * Repeats `work` while the tab is in view, until `signal` aborts.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} work
 * @returns {void}
 */
export function poll(signal, work) {
  setTimeout(async () => {
    if (signal.aborted) return;
    if (!document.hidden && !document.querySelector("dialog")) await work();
    poll(signal, work);
  }, POLL_MS);
}

/**
 * @template T
 * @param {() => Promise<T>} load
 * @param {(data: T, reload: () => Promise<void>) => Child} render not called again for the same data
 * @returns {{element: HTMLElement, reload: () => Promise<void>}}
 */
export function region(load, render) {
  const waiting = h(
    "div",
    { class: "loading", role: "status", "aria-label": "Loading" },
    h("i"),
    h("i"),
    h("i"),
  );
  const element = h("div", { class: "stack" }, waiting);
  let [latest, shown] = [0, ""];

  /** @returns {Promise<void>} */
  async function reload() {
    const turn = (latest += 1);
    try {
      const data = await load();
      if (turn === latest) show(stringify(data), () => render(data, reload));
    } catch (error) {
      // If the server is unreachable, keep what is shown. It may hold typed input, and the page's frame reports the outage.
      if (turn !== latest || (shown && hasCode(error, "unreachable"))) return;
      show(String(error), () => failure(error, button("Try again", reload)));
    }
  }

  /**
   * @param {string} version
   * @param {() => Child} content
   * @returns {void}
   */
  function show(version, content) {
    if (version !== shown) fill(element, content());
    shown = version;
  }

  void reload();
  return { element, reload };
}

/**
 * A list that the server gives a page at a time, newest first.
 * @template T
 * @param {{path: string, member: string, query: Query, signal: AbortSignal}} source
 * @param {(items: T[]) => Child} render
 * @param {Child} none what is shown in place of an empty list
 * @returns {{element: HTMLElement, reload: () => Promise<void>}}
 */
export function newestFirst({ path, member, query, signal }, render, none) {
  /** @type {string[]} */
  const cursors = [];
  /** @returns {Promise<Record<string, T[]> & {nextCursor?: string}>} */
  const load = () => get(path, { ...query, limit: ROWS, cursor: cursors.at(-1) }, signal);
  return region(load, ({ [member]: items, nextCursor }, reload) => {
    if (!items.length && !cursors.length) return none;
    /** @type {(label: string, isPossible: boolean, turn: () => unknown) => HTMLElement} */
    const step = (label, isPossible, turn) =>
      button(label, () => (turn(), reload()), {
        disabled: !isPossible,
        "data-key": label,
        "data-repeats": true,
      });
    const pager = h(
      "div",
      { class: "pager" },
      h("span", { class: "muted" }, `Page ${cursors.length + 1}`),
      step("Newer", cursors.length > 0, () => cursors.pop()),
      step("Older", Boolean(nextCursor), () => cursors.push(nextCursor ?? "")),
    );
    return h("div", { class: "card" }, (nextCursor || cursors.length > 0) && pager, render(items));
  });
}
