// The parts that pages are made of.

import { hasCode, Problem } from "./api.js";
import { fill, h } from "./dom.js";
import { count, moment, number, visible } from "./format.js";

/**
 * @param {Child} title
 * @param {Child} about
 * @param {Child[]} controls
 * @returns {HTMLElement}
 */
export function heading(title, about, ...controls) {
  const words = h("div", {}, h("h1", {}, title), about && h("p", { class: "muted" }, about));
  return h("header", { class: "heading" }, words, h("div", { class: "controls" }, controls));
}

/**
 * @param {string} text
 * @param {Tone} [tone]
 * @returns {HTMLElement}
 */
export function badge(text, tone = "neutral") {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {Effect} effect
 * @returns {HTMLElement}
 */
export function effectBadge(effect) {
  return badge(effect, effect === "destructive" ? "bad" : effect === "write" ? "warn" : "neutral");
}

/**
 * @param {string} when
 * @returns {HTMLElement}
 */
export function time(when) {
  return h("time", { datetime: when, title: when }, moment(when));
}

/**
 * @param {string} sentence one of Kitbag's own, with code between backticks
 * @returns {Child}
 */
export function prose(sentence) {
  const text = sentence.replace(/^[a-z]/, (first) => first.toUpperCase());
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));
}

/**
 * @param {string} title
 * @param {string} next what to do about it
 * @param {Child[]} controls
 * @returns {HTMLElement}
 */
export function empty(title, next, ...controls) {
  const words = [h("strong", {}, title), h("p", {}, prose(next))];
  return h("div", { class: "empty" }, words, h("div", { class: "controls" }, controls));
}

/**
 * @param {Tone} tone
 * @param {string} sentence
 * @param {Child[]} controls
 * @returns {HTMLElement}
 */
export function notice(tone, sentence, ...controls) {
  return h("div", { class: `notice ${tone}` }, h("div", {}, prose(sentence)), controls);
}

/**
 * @param {string} title
 * @param {Child} controls
 * @param {Child[]} content
 * @returns {HTMLElement}
 */
export function section(title, controls, ...content) {
  const head = h("div", { class: "controls" }, h("h2", { class: "grow" }, title), controls);
  return h("section", { class: "stack", "aria-label": title }, head, content);
}

/**
 * @param {unknown} error
 * @returns {boolean} whether it only says that the person has left or declined
 */
export function isAbort(error) {
  return error instanceof DOMException && error.name === "AbortError";
}

/**
 * @param {unknown} error
 * @param {Child} [remedy]
 * @returns {HTMLElement}
 */
export function failure(error, remedy) {
  const hint = error instanceof Problem && error.hint && h("p", {}, prose(error.hint));
  const cause = h("strong", {}, prose(error instanceof Error ? error.message : String(error)));
  const tone = hasCode(error, "warning") ? "warn" : "bad";
  return h("div", { class: `notice ${tone}`, role: "alert" }, h("div", {}, cause, hint), remedy);
}

const MOST_SHOWN = 200_000;

/**
 * Shows untrusted text. Laying out megabytes takes seconds, so the rest of a long text waits for a click.
 * @param {string} text
 * @param {string} label
 * @returns {HTMLElement}
 */
export function block(text, label) {
  const pre = h("pre", { tabindex: 0, role: "group", "aria-label": label }, text.slice(0, MOST_SHOWN));
  const rest = `Show the other ${count(text.length - MOST_SHOWN, "character")}`;
  const whole = h("div", { class: "block" }, pre);
  /** @returns {void} */
  const showAll = () => {
    pre.textContent = text;
    fill(whole, pre);
  };
  if (text.length > MOST_SHOWN) whole.append(button(rest, showAll));
  return whole;
}

/**
 * @param {string} id of an action, which its source chose
 * @returns {HTMLElement}
 */
export function actionId(id) {
  return h("span", { class: "id" }, visible(id));
}

/**
 * A button that takes no second press while it works, and reports a failure.
 * @param {Child} label
 * @param {() => unknown} work
 * @param {Record<string, string | boolean>} [attributes]
 * @returns {HTMLButtonElement}
 */
export function button(label, work, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", () => busy(element, work).catch((error) => toast(error)));
  return element;
}

/**
 * A button that acts on one item of a list, and then reloads the list.
 * @param {string} label
 * @param {string} name of the item
 * @param {() => Promise<unknown>} work
 * @param {() => Promise<void>} reload
 * @param {string} [key] buttons with the same key and name hand the focus on to each other
 * @returns {HTMLButtonElement}
 */
export function itemButton(label, name, work, reload, key = label) {
  return button(label, () => work().finally(reload), {
    "aria-label": `${label} ${name}`,
    "data-key": `${key} ${name}`,
  });
}

/**
 * Makes a double click or a held key press a button only once. The second press would repeat a call, or land on
 * whatever the first has put there. A button with `data-repeats` takes every press.
 * @returns {void}
 */
export function ignoreRepeatedPresses() {
  /** @type {(event: Event) => void} */
  const ignore = (event) => {
    if (event.target instanceof Element && event.target.closest("[data-repeats]")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  /** @type {(event: Event, selector: string) => boolean} */
  const isOn = ({ target }, selector) => target instanceof Element && target.closest(selector) !== null;
  addEventListener("click", (event) => event.detail > 1 && isOn(event, "button") && ignore(event), true);
  addEventListener(
    "keydown",
    (event) => {
      const isLineBreak = isOn(event, "textarea") && !event.ctrlKey && !event.metaKey;
      if (event.repeat && event.key === "Enter" && !isLineBreak) ignore(event);
    },
    true,
  );
}

/**
 * Marks a control as busy during `work`. It is not disabled, since that would drop the focus.
 * @param {HTMLElement} control
 * @param {() => unknown} work
 * @returns {Promise<void>}
 */
export async function busy(control, work) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    control.removeAttribute("aria-busy");
  }
}

export const toasts = h("div", { class: "toasts", role: "status" });

/**
 * Shows a message for a moment, or an error until it is dismissed.
 * @param {unknown} news a sentence, or an error
 * @returns {void}
 */
export function toast(news) {
  if (isAbort(news)) return;
  if (typeof news !== "string")
    return fill(
      toasts,
      failure(
        news,
        button("Dismiss", () => fill(toasts)),
      ),
    );
  const note = notice("neutral", news);
  fill(toasts, note);
  setTimeout(() => note.remove(), 5000);
}

/**
 * @param {string} label
 * @param {[title: string, style?: string][]} columns the style is the class of the column's cells
 * @param {Child[][]} rows
 * @returns {HTMLElement}
 */
export function table(label, columns, rows) {
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell, at) => h("td", { class: columns[at][1] }, cell)),
    ),
  );
  return h("table", { "aria-label": label }, tableHead(columns), h("tbody", {}, body));
}

/**
 * @param {[title: string, style?: string][]} columns
 * @returns {HTMLElement}
 */
export function tableHead(columns) {
  const cells = columns.map(([title, style]) => h("th", { scope: "col", class: style }, title));
  return h("thead", {}, h("tr", {}, cells));
}

const ROWS = 100;

/**
 * Shows a long list a page at a time, so that its length costs no layout.
 * @template T
 * @param {T[]} items
 * @param {(shown: T[]) => Child} render
 * @param {{first: number}} [place] which item leads the page; it is kept up to date
 * @returns {HTMLElement}
 */
export function paged(items, render, place = { first: 0 }) {
  const card = h("div", { class: "card" });
  /** @type {(first: number) => void} */
  const show = (first) => {
    place.first = first < items.length ? first : 0;
    const end = Math.min(place.first + ROWS, items.length);
    const pager = h(
      "div",
      { class: "pager" },
      h("span", { class: "muted" }, `${number(place.first + 1)}–${number(end)} of ${number(items.length)}`),
      button("Previous", () => show(place.first - ROWS), {
        disabled: place.first === 0,
        "data-key": "previous",
        "data-repeats": true,
      }),
      button("Next", () => show(end), {
        disabled: end === items.length,
        "data-key": "next",
        "data-repeats": true,
      }),
    );
    fill(card, items.length > ROWS && pager, render(items.slice(place.first, end)));
  };
  show(place.first);
  return card;
}
