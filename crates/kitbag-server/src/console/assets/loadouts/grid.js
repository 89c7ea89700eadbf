// Every action of the catalog, by tool, each with its setting. Only one page of rows exists at a time.

import { ask } from "../lib/dialog.js";
import { fill, h, icon, newId } from "../lib/dom.js";
import { count, number, visible } from "../lib/format.js";
import { checkbox } from "../lib/forms.js";
import {
  actionId,
  badge,
  button,
  effectBadge,
  empty,
  notice,
  paged,
  tableHead,
  toast,
} from "../lib/widgets.js";
import { Draft } from "./draft.js";
import { covers, isPattern, spelledFor, toolOf } from "./patterns.js";

/** @typedef {{filter: string, first: number, toggled: Set<string>}} GridView what is in view */
/** @typedef {{actions: PricedAction[], offline: Set<string>}} Catalog `offline` has the tools that are not connected */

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
 * @param {Catalog} catalog
 * @param {Draft} draft
 * @param {GridView} view
 * @param {() => void} onChange
 * @returns {{element: HTMLElement, sync: () => void}} `sync` shows a change of the draft
 */
export function grid({ actions, offline }, draft, view, onChange) {
  const [bulk, missed, body] = [h("div", { class: "controls" }), h("div"), h("div")];
  /** The actions that fit the filter, by tool. */
  let [shown, stored] = [byTool(actions), new Draft(draft.stored)];
  const filter = h("input", {
    type: "search",
    value: view.filter,
    placeholder: "Filter by words, or by a pattern with *",
    "aria-label": "Filter actions",
    "data-key": "filter",
  });
  /** One for each row in view. @type {(() => void)[]} */
  let painters = [];

  /** @returns {void} */
  function sync() {
    stored = new Draft(draft.stored);
    painters.forEach((paint) => paint());
    onChange();
  }

  /**
   * @param {PricedAction} action
   * @returns {HTMLElement}
   */
  function actionRow(action) {
    const picker = settingPicker(visible(action.id), (setting) => draft.set(action, setting), sync);
    const asks = badge("asks first", "info");
    const row = h(
      "tr",
      {},
      h(
        "td",
        { class: "lead" },
        actionId(action.id),
        " ",
        asks,
        h("p", { class: "muted clamp" }, action.description),
      ),
      h("td", { class: "wide" }, effectBadge(action.effect)),
      h("td", { class: "wide numeric cost" }, number(action.tokens)),
      h("td", { class: "manage" }, picker.element),
    );
    painters.push(() => {
      const setting = draft.settingOf(action);
      picker.show(setting, (other) => draft.obstacle(action, other));
      asks.hidden = setting === "off" || setting === "hidden" || !draft.needsApproval(action);
      row.className = setting === stored.settingOf(action) ? setting : `${setting} edited`;
    });
    return row;
  }

  /**
   * @param {PricedAction[]} chosen
   * @param {Setting} setting
   * @returns {void}
   */
  function setEach(chosen, setting) {
    const stuck = chosen.filter((action) => !draft.set(action, setting));
    if (stuck.length)
      toast(`${count(stuck.length, "action")} stayed as before. ${draft.obstacle(stuck[0], setting)}.`);
  }

  /**
   * @param {string} tool
   * @param {PricedAction[]} own
   * @param {Setting} setting
   * @returns {Promise<void>}
   */
  async function setWholeTool(tool, own, setting) {
    const apart = own.filter((action) => draft.hasOwnSetting(action) && draft.settingOf(action) !== setting);
    if (setting === "off" || !apart.length) return draft.setTool(tool, setting, own, []);
    const { element, box } = checkbox(
      `Set ${apart.length > 1 ? "them" : "it"} to ${setting} too`,
      setting === "hidden",
    );
    const listed = apart
      .slice(0, 5)
      .map((action) => h("li", {}, actionId(action.id), ` is ${draft.settingOf(action)}`));
    const body = [
      h("p", {}, `${count(apart.length, "action")} had a setting chosen apart from the rest.`),
      h("ul", {}, listed),
      element,
    ];
    await ask({ title: `Set ${tool} to ${setting}`, body, verb: "Set" }, async () =>
      draft.setTool(tool, setting, own, box.checked ? [] : apart),
    );
  }

  /**
   * A tool's row. Under a filter its setting applies to the matching actions, and otherwise to the whole tool.
   * @param {string} tool
   * @returns {HTMLElement}
   */
  function toolRow(tool) {
    const [own, isWhole] = [shown.get(tool) ?? [], view.filter === ""];
    /** @type {(setting: Setting) => unknown} */
    const choose = (setting) => (isWhole ? setWholeTool(tool, own, setting) : setEach(own, setting));
    /** @returns {void} */
    const fold = () => {
      if (!view.toggled.delete(tool)) view.toggled.add(tool);
      render();
    };
    const picker = settingPicker(`${isWhole ? "The whole of" : "The matches in"} ${tool}`, choose, sync);
    const [note, cost] = [h("span", { class: "muted" }), h("td", { class: "wide numeric" })];
    const folder = button([icon("M9 6l6 6-6 6"), tool], fold, {
      class: "fold",
      "aria-expanded": String(isOpen(tool)),
      "data-key": tool,
    });
    painters.push(() => {
      const settings = own
        .filter((action) => !draft.excludes(action))
        .map((action) => draft.settingOf(action));
      const [distinct, granted] = [new Set(settings), settings.filter((setting) => setting !== "off").length];
      const outer = isWhole && draft.outerGrant(tool, own);
      picker.show(distinct.size > 1 ? undefined : (settings[0] ?? "off"), (other) => {
        if (other !== "off") return settings.length ? undefined : "The loadout is read-only";
        return outer ? `It is granted through ${outer}. Hide it, or remove that grant` : undefined;
      });
      const isOpenEnded =
        isWhole &&
        [tool, ...draft.grantPatterns].some((entry) => draft.grants.has(entry) && covers(entry, tool));
      const facts = [
        `${number(granted)} of ${number(own.length)}${isWhole ? "" : " shown"} granted`,
        isOpenEnded && "later ones too",
        distinct.size > 1 && "mixed",
      ];
      note.textContent = facts.filter(Boolean).join(" · ");
      const listed = offline.has(tool) ? [] : own.filter((action) => draft.settingOf(action) === "direct");
      cost.textContent = number(listed.reduce((sum, action) => sum + action.tokens, 0));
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
    /** @type {[string, string][]} */
    const columns = [
      ["Action", "lead"],
      ["Effect", "wide"],
      ["Tokens", "wide numeric"],
      ["Exposure", "manage"],
    ];
    const elements = rows.map((row) => (typeof row === "string" ? toolRow(row) : actionRow(row)));
    painters.forEach((paint) => paint());
    return h(
      "table",
      { class: "grid", "aria-label": "Actions" },
      tableHead(columns),
      h("tbody", {}, elements),
    );
  }

  /**
   * Hides by storing the filter as a pattern, in each letter case that the catalog uses, so that later actions are hidden too.
   * @param {PricedAction[]} found
   * @returns {void}
   */
  function hideByPattern(found) {
    const spellings = [...new Set(found.flatMap(({ id }) => spelledFor(view.filter, id) ?? []))];
    spellings.forEach((pattern) => draft.expose(pattern, "hidden", found));
    const open = actions.filter(
      (action) => action.effect === "destructive" && ["direct", "search"].includes(draft.settingOf(action)),
    );
    const saved = `Hidden by ${spellings.map((pattern) => `\`${pattern}\``).join(" and ")}, which holds for later actions too.`;
    const examples = open
      .slice(0, 3)
      .map(({ id }) => `\`${visible(id)}\``)
      .join(", ");
    const shower = button("Show them", () => setFilter((filter.value = "destructive")));
    fill(
      missed,
      open.length
        ? notice(
            "warn",
            `${saved} It misses ${count(open.length, "destructive action")}, such as ${examples}.`,
            shower,
          )
        : notice("good", saved),
    );
  }

  /**
   * @param {string} text
   * @returns {void}
   */
  function setFilter(text) {
    Object.assign(view, { filter: text.trim(), first: 0, toggled: new Set() });
    render();
  }

  /** @returns {void} */
  function render() {
    const found = matching(actions, view.filter);
    shown = byTool(found);
    const rows = [...shown].flatMap(([tool, own]) => [tool, ...(isOpen(tool) ? own : [])]);
    /** @type {(setting: Setting) => void} */
    const setAll = (setting) => {
      fill(missed);
      if (setting === "hidden" && isPattern(view.filter)) hideByPattern(found);
      else setEach(found, setting);
      sync();
    };
    fill(missed);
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

  filter.addEventListener("input", () => setFilter(filter.value));
  render();
  return {
    element: h(
      "div",
      { class: "stack" },
      h("div", { class: "controls toolbar" }, filter, bulk),
      missed,
      body,
    ),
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
  if (isPattern(filter)) return actions.filter(({ id }) => spelledFor(filter, id));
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
  /** @type {(setting: Setting) => Promise<void>} */
  const pick = async (setting) => {
    await choose(setting);
    chosen();
  };
  const radios = SETTINGS.map(([value]) =>
    h("input", { type: "radio", name, value, "data-key": `${label} ${value}`, change: () => pick(value) }),
  );
  const labels = SETTINGS.map(([value, text], at) => h("label", { class: value }, radios[at], text));
  return {
    element: h("div", { class: "segments", role: "radiogroup", "aria-label": label }, labels),
    show(now, obstacle) {
      SETTINGS.forEach(([setting], at) => {
        labels[at].title = obstacle(setting) ?? "";
        Object.assign(radios[at], { checked: setting === now, disabled: labels[at].title !== "" });
      });
    },
  };
}
