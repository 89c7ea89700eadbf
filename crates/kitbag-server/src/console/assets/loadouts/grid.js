// Every action of the catalog, by tool, each with its setting. Only one page of rows exists at a time.

import { fill, h, icon, newId } from "../lib/dom.js";
import { count, number, visible } from "../lib/format.js";
import { actionId, badge, button, effectBadge, empty, paged, toast } from "../lib/widgets.js";
import { fits, toolOf } from "./draft.js";

/** @typedef {{filter: string, first: number, toggled: Set<string>}} GridView what is in view; it outlives a save */

/** @type {[Setting, string][]} */
const SETTINGS = [
  ["off", "Off"],
  ["hidden", "Hidden"],
  ["search", "Search"],
  ["direct", "Direct"],
];
/** A catalog with more actions opens with its tools folded. */
const MOST_UNFOLDED = 100;

/**
 * @param {PricedAction[]} actions
 * @param {Set<string>} offline
 * @param {import("./draft.js").Draft} draft
 * @param {GridView} view
 * @param {() => void} onChange
 * @returns {{element: HTMLElement, sync: () => void}} `sync` shows a change of the draft
 */
export function grid(actions, offline, draft, view, onChange) {
  const everyTool = byTool(actions);
  const [bulk, body] = [h("div", { class: "controls" }), h("div")];
  const filter = h("input", {
    type: "search",
    value: view.filter,
    placeholder: "Filter by words, or by a pattern with *",
    "aria-label": "Filter actions",
  });
  /** One for each row in view. @type {(() => void)[]} */
  let painters = [];

  /** @returns {void} */
  function sync() {
    painters.forEach((paint) => paint());
    onChange();
  }

  /**
   * @param {PricedAction} action
   * @returns {HTMLElement}
   */
  function actionRow(action) {
    const picker = settingPicker(visible(action.id), (setting) => draft.set(action, setting), sync);
    const row = h(
      "tr",
      {},
      h("td", { class: "lead" }, actionId(action.id), h("p", { class: "muted clamp" }, action.description)),
      h("td", { class: "wide" }, effectBadge(action.effect)),
      h("td", { class: "wide numeric cost" }, number(action.tokens)),
      h("td", { class: "manage" }, picker.element),
    );
    painters.push(() => {
      const setting = draft.settingOf(action);
      picker.show(setting, (other) => draft.obstacle(action, other));
      row.className = setting === (action.exposure ?? "off") ? setting : `${setting} edited`;
    });
    return row;
  }

  /**
   * @param {string} tool
   * @returns {HTMLElement}
   */
  function toolRow(tool) {
    const own = everyTool.get(tool) ?? [];
    /** @returns {number} */
    const granted = () => own.filter((action) => draft.settingOf(action) !== "off").length;
    /** @type {(setting: Setting) => void} */
    const choose = (setting) => {
      draft.setTool(tool, setting);
      if (setting === "off" && granted())
        toast(`A pattern still grants ${count(granted(), "action")} of \`${tool}\`.`);
    };
    /** @returns {void} */
    const fold = () => {
      if (!view.toggled.delete(tool)) view.toggled.add(tool);
      render();
    };
    const picker = settingPicker(`The whole of ${tool}`, choose, sync);
    const [note, cost] = [h("span", { class: "muted" }), h("td", { class: "wide numeric" })];
    const folder = button([icon("M9 6l6 6-6 6"), tool], fold, {
      class: "fold",
      "aria-expanded": String(isOpen(tool)),
      "data-key": tool,
    });
    painters.push(() => {
      const amount = granted();
      picker.show(draft.settingOfTool(tool) ?? (amount ? undefined : "off"), () => undefined);
      note.textContent = `${number(amount)} of ${number(own.length)} granted`;
      cost.textContent = number(
        own.reduce((sum, action) => sum + (draft.settingOf(action) === "direct" ? action.tokens : 0), 0),
      );
    });
    const title = h(
      "div",
      { class: "controls" },
      folder,
      note,
      offline.has(tool) && badge("not connected", "warn"),
    );
    return h(
      "tr",
      { class: "group" },
      h("td", { class: "lead" }, title),
      h("td", { class: "wide" }),
      cost,
      h("td", { class: "manage" }, picker.element),
    );
  }

  /**
   * @param {string} tool
   * @returns {boolean}
   */
  function isOpen(tool) {
    return (view.filter !== "" || actions.length <= MOST_UNFOLDED) !== view.toggled.has(tool);
  }

  /**
   * @param {(string | PricedAction)[]} rows a string is a tool
   * @returns {HTMLElement}
   */
  function page(rows) {
    painters = [];
    const columns = [
      ["Action", "lead"],
      ["Effect", "wide"],
      ["Tokens", "wide numeric"],
      ["Exposure", "manage"],
    ];
    const head = h(
      "tr",
      {},
      columns.map(([title, style]) => h("th", { scope: "col", class: style }, title)),
    );
    const elements = rows.map((row) => (typeof row === "string" ? toolRow(row) : actionRow(row)));
    painters.forEach((paint) => paint());
    return h(
      "table",
      { class: "grid", "aria-label": "Actions" },
      h("thead", {}, head),
      h("tbody", {}, elements),
    );
  }

  /** @returns {void} */
  function render() {
    const found = matching(actions, view.filter);
    const rows = [...byTool(found)].flatMap(([tool, own]) => [tool, ...(isOpen(tool) ? own : [])]);
    /** @type {(setting: Setting) => void} */
    const setAll = (setting) => {
      const stuck = found.filter((action) => !draft.set(action, setting));
      if (stuck.length)
        toast(`${count(stuck.length, "action")} stayed as before. ${draft.obstacle(stuck[0], setting)}.`);
      sync();
    };
    const setters = SETTINGS.map(([setting, label]) =>
      button(label, () => setAll(setting), { "aria-label": `Set all that match to ${setting}` }),
    );
    fill(
      bulk,
      view.filter !== "" &&
        found.length > 0 && [
          h("span", { class: "muted" }, `Set ${count(found.length, "action")} to`),
          setters,
        ],
    );
    fill(body, found.length ? paged(rows, page, view) : empty("No action fits", "Try fewer words."));
  }

  filter.addEventListener("input", () => {
    Object.assign(view, { filter: filter.value.trim(), first: 0, toggled: new Set() });
    render();
  });
  render();
  return {
    element: h("div", { class: "stack" }, h("div", { class: "controls toolbar" }, filter, bulk), body),
    sync,
  };
}

/**
 * @param {PricedAction[]} actions
 * @returns {Map<string, PricedAction[]>}
 */
function byTool(actions) {
  const tools = new Map();
  for (const action of actions) {
    const tool = toolOf(action.id);
    if (!tools.has(tool)) tools.set(tool, []);
    tools.get(tool).push(action);
  }
  return tools;
}

/**
 * @param {PricedAction[]} actions
 * @param {string} filter
 * @returns {PricedAction[]}
 */
function matching(actions, filter) {
  if (filter.includes("*")) return actions.filter(({ id }) => fits(filter, id));
  const words = filter.toLowerCase().split(/\s+/);
  return actions.filter(({ id, description, effect }) => {
    const text = `${id} ${effect} ${description}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/**
 * Radio buttons, so that a row is one stop of the Tab key and the arrows choose.
 * @param {string} label
 * @param {(setting: Setting) => unknown} choose
 * @param {() => void} chosen
 * @returns {{element: HTMLElement, show: (now: Setting | undefined, obstacle: (setting: Setting) => string | undefined) => void}}
 */
function settingPicker(label, choose, chosen) {
  const name = newId();
  const radios = SETTINGS.map(([value]) =>
    h("input", { type: "radio", name, value, change: () => void choose(value) }),
  );
  const labels = SETTINGS.map(([value, text], at) => h("label", { class: value }, radios[at], text));
  return {
    element: h("div", { class: "segments", role: "radiogroup", "aria-label": label, change: chosen }, labels),
    show(now, obstacle) {
      SETTINGS.forEach(([setting], at) => {
        labels[at].title = obstacle(setting) ?? "";
        Object.assign(radios[at], { checked: setting === now, disabled: labels[at].title !== "" });
      });
    },
  };
}
