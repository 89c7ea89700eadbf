// The parts that pages are made of.

import { Problem } from "./api.js";
import { fill, h, newId } from "./dom.js";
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
 * @returns {HTMLElement}
 */
export function empty(title, next) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, prose(next)));
}

/**
 * @param {unknown} error
 * @param {Child} [remedy]
 * @returns {HTMLElement}
 */
export function failure(error, remedy) {
  const hint = error instanceof Problem && error.hint && h("p", {}, prose(error.hint));
  const cause = h("strong", {}, prose(error instanceof Error ? error.message : String(error)));
  return h("div", { class: "notice bad", role: "alert" }, h("div", {}, cause, hint), remedy);
}

const MOST_SHOWN = 200_000;

/**
 * Text from outside. Laying out megabytes takes seconds, so the rest of a long one waits for a click.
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
 * Says what was done, for a moment, or what failed, until it is dismissed.
 * @param {unknown} news a sentence, or an error
 * @returns {void}
 */
export function toast(news) {
  if (news instanceof DOMException && news.name === "AbortError") return;
  if (typeof news !== "string")
    return fill(
      toasts,
      failure(
        news,
        button("Dismiss", () => fill(toasts)),
      ),
    );
  const note = h("div", { class: "notice" }, h("div", {}, prose(news)));
  fill(toasts, note);
  setTimeout(() => note.remove(), 5000);
}

/**
 * @param {Child} label
 * @param {HTMLElement} control
 * @param {Child} [help]
 * @returns {HTMLElement}
 */
export function field(label, control, help) {
  control.id = newId();
  if (help) control.setAttribute("aria-describedby", `${control.id}-help`);
  const note = help && h("p", { id: `${control.id}-help`, class: "muted small" }, help);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, note);
}

/**
 * @param {[value: string, label: string][]} choices
 * @param {string | null} [chosen]
 * @returns {HTMLSelectElement}
 */
export function select(choices, chosen) {
  return h(
    "select",
    {},
    choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/**
 * @param {string} label
 * @param {[title: string, style?: string][]} columns the style is the class of the column's cells
 * @param {Child[][]} rows
 * @returns {HTMLElement}
 */
export function table(label, columns, rows) {
  const head = h(
    "tr",
    {},
    columns.map(([title, style]) => h("th", { scope: "col", class: style }, title)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell, at) => h("td", { class: columns[at][1] }, cell)),
    ),
  );
  return h("table", { "aria-label": label }, h("thead", {}, head), h("tbody", {}, body));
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
      }),
      button("Next", () => show(end), { disabled: end === items.length, "data-key": "next" }),
    );
    fill(card, items.length > ROWS && pager, render(items.slice(place.first, end)));
  };
  show(place.first);
  return card;
}
