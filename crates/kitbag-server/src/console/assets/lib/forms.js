// The controls of forms.

import { h, newId } from "./dom.js";
import { button, prose } from "./widgets.js";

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
 * @param {Record<string, string | number | boolean | null | undefined>} [attributes]
 * @returns {HTMLInputElement} for a name, an address or the like, which the browser must not correct
 */
export function line(attributes = {}) {
  return h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
}

/**
 * @param {[value: string, label: string][]} choices
 * @param {string | null} [chosen]
 * @returns {HTMLSelectElement}
 */
export function select(choices, chosen) {
  const options = choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", {}, options);
}

/**
 * @param {string[]} names
 * @param {string} none what having no loadout means; its value is empty
 * @param {string | null} [chosen]
 * @returns {HTMLSelectElement}
 */
export function loadoutSelect(names, none, chosen) {
  /** @type {[string, string][]} */
  const named = names.map((name) => [name, name]);
  return select(none ? [...named, ["", none]] : named, chosen);
}

/**
 * @param {string} label
 * @param {boolean} [checked]
 * @param {string} [help]
 * @returns {{element: HTMLElement, box: HTMLInputElement}}
 */
export function checkbox(label, checked, help) {
  const box = h("input", { type: "checkbox", checked, "data-key": label });
  const words = h("span", {}, label, help && h("span", { class: "muted small" }, prose(help)));
  return { element: h("label", { class: "option" }, box, words), box };
}

/**
 * Switches between views of one thing.
 * @param {string} label
 * @param {string[]} views
 * @param {string} shown
 * @param {(view: string) => boolean} show returns whether it could show that view
 * @returns {HTMLElement}
 */
export function viewPicker(label, views, shown, show) {
  const name = newId();
  /** @type {(view: string) => void} */
  const choose = (view) => {
    if (show(view)) shown = view;
    radios[views.indexOf(shown)].checked = true;
  };
  const radios = views.map((view) =>
    h("input", {
      type: "radio",
      name,
      checked: view === shown,
      "data-key": `view ${view}`,
      change: () => choose(view),
    }),
  );
  const labels = views.map((view, at) => h("label", {}, radios[at], view));
  return h("div", {}, h("div", { class: "segments", role: "radiogroup", "aria-label": label }, labels));
}

/**
 * @param {string} entry
 * @param {string} remark
 * @param {() => void} remove
 * @returns {HTMLElement}
 */
export function chip(entry, remark, remove) {
  const remover = button("×", remove, { "aria-label": `Remove ${entry} ${remark}`.trim() });
  return h("span", { class: "chip" }, h("code", {}, entry), remark, remover);
}
