// A part of a page that is loaded: it shows that it waits, then its content or why there is none.

import { fill, h } from "./dom.js";
import { stringify } from "./json.js";
import { button, failure } from "./widgets.js";

const POLL_MS = 4000;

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
      if (turn === latest) show(String(error), () => failure(error, button("Try again", reload)));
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
