// One loadout: its cost, its grid and its rules, and saving it.

import { events, get, hasCode, list, Problem, send } from "../lib/api.js";
import { ask, confirmLoss } from "../lib/dialog.js";
import { fill, h, href } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { chip, field, line, select, viewPicker } from "../lib/forms.js";
import { pretty } from "../lib/json.js";
import { keptMap } from "../lib/kept.js";
import { region } from "../lib/region.js";
import { block, button, empty, failure, heading, notice, prose, toast } from "../lib/widgets.js";
import { Draft } from "./draft.js";
import { grid } from "./grid.js";
import { names, toolOf } from "./patterns.js";
import { checkNumbers, rulesForm } from "./rules.js";

const TYPING_MS = 150;

/** @typedef {import("./grid.js").GridView & {tab: string}} View what is in view; it outlives a reload */
/** @typedef {{tokens: number, dead: string[]}} Preview */

/** @type {Map<string, Draft>} */
const drafts = keptMap();

addEventListener("beforeunload", (event) => {
  if ([...drafts.keys()].some(isUnsaved)) event.preventDefault();
});

/**
 * @param {string} name
 * @returns {boolean}
 */
export function isUnsaved(name) {
  return drafts.get(name)?.isChanged() ?? false;
}

/**
 * @param {string} name
 * @param {Visit} visit
 * @returns {HTMLElement}
 */
export function editor(name, visit) {
  /** @type {View} */
  const view = { filter: "", first: 0, toggled: new Set(), tab: "Actions" };
  let generation = 0;

  /** @returns {Promise<{actions: PricedAction[], offline: string[], generation: number}>} */
  async function load() {
    const storedBefore = drafts.get(name)?.stored;
    /** @type {[LoadoutDetail, Tool[]]} */
    const [{ loadout, actions }, tools] = await Promise.all([
      get("toolbox/loadouts", { name }, visit.signal),
      list("toolbox/tools", "tools", {}, visit.signal),
    ]);
    // Adopt somebody else's edit, unless that would lose this person's changes, or this response predates their last Save.
    const draft = drafts.get(name);
    if (!draft || (!draft.isChanged() && draft.stored === storedBefore && draft.isChanged(loadout))) {
      drafts.set(name, new Draft(loadout));
      generation += 1;
    }
    const offline = tools.filter((tool) => tool.status !== "connected").map((tool) => tool.id);
    // Leave out the stored exposure. Otherwise a Save would change the data, and the page would be rebuilt while it is in use.
    return { actions: actions.map((action) => ({ ...action, exposure: null })), offline, generation };
  }

  const { element, reload } = region(load, ({ actions, offline }, again) => {
    const draft = drafts.get(name);
    return (
      draft &&
      form(
        name,
        draft,
        { actions, offline: new Set(offline) },
        view,
        visit,
        () => (drafts.delete(name), again()),
      )
    );
  });
  events.addEventListener("revision", reload, { signal: visit.signal });
  return element;
}

/**
 * @param {string} name
 * @param {Draft} draft
 * @param {import("./grid.js").Catalog} catalog
 * @param {View} view
 * @param {Visit} visit
 * @param {() => Promise<void>} startOver
 * @returns {Child}
 */
function form(name, draft, catalog, view, { signal, who }, startOver) {
  const { actions, offline } = catalog;
  const [cost, counts, status] = [h("dd"), h("div", { class: "counts" }), h("span", { class: "muted" })];
  const [patterns, dead, errors, tab, source] = [
    h("div", { class: "controls" }),
    h("div"),
    h("div"),
    h("div"),
    h("div"),
  ];
  const details = h("details", { toggle: () => update() }, h("summary", {}, "As in a toolbox file"), source);
  const [saver, discarder] = [button("Save", save, { class: "primary" }), button("Discard", startOver)];
  const actionGrid = grid(catalog, draft, view, update);
  const none = empty(
    "The catalog has no actions yet",
    "Add a tool first, and grant it here.",
    h("a", { href: href("tools") }, "Tools"),
  );
  /** @type {(loadout: Loadout) => Promise<Preview>} */
  const preview = (loadout) => send("POST", "toolbox/loadouts/preview", { loadout }, signal);
  /** @type {Promise<Preview> | undefined} */
  let storedPreview;
  let [typing, latest] = [0, 0];

  /**
   * The server computes the cost, so that it matches what an agent's listing will take.
   * @param {number} turn
   * @returns {Promise<void>}
   */
  async function showPreview(turn) {
    try {
      checkNumbers(draft.rules);
      const [stored, now] = await Promise.all([
        (storedPreview ??= preview(draft.stored)),
        preview(draft.loadout()),
      ]);
      if (turn !== latest) return;
      const added = now.tokens - stored.tokens;
      const delta =
        added !== 0 &&
        h(
          "small",
          { class: added > 0 ? "warn" : "good" },
          ` ${added > 0 ? "+" : "−"}${number(Math.abs(added))}`,
        );
      fill(cost, `≈ ${number(now.tokens)}`, delta);
      const chips = now.dead.map((entry) => chip(entry, "", () => drop(entry, "everywhere")));
      fill(
        dead,
        chips.length > 0 &&
          notice(
            "warn",
            "These entries match nothing in the catalog.",
            h("div", { class: "controls" }, chips),
          ),
      );
    } catch {
      storedPreview = undefined;
      if (turn !== latest) return;
      // The error is shown when the person saves.
      fill(cost, "Unknown");
    }
    cost.removeAttribute("aria-busy");
  }

  /** @returns {void} */
  function update() {
    const [tally, stored] = [{ direct: 0, search: 0, hidden: 0, off: 0 }, new Draft(draft.stored)];
    let changed = 0;
    for (const action of actions) {
      const setting = draft.settingOf(action);
      tally[offline.has(toolOf(action.id)) ? "off" : setting] += 1;
      if (setting !== stored.settingOf(action)) changed += 1;
    }
    fill(
      counts,
      Object.entries(tally).map(([term, amount]) =>
        h("div", {}, h("dt", {}, prose(term)), h("dd", {}, number(amount))),
      ),
    );
    fill(errors);
    saver.disabled = discarder.disabled = !draft.isChanged();
    status.textContent = saver.disabled
      ? ""
      : changed
        ? `${count(changed, "action")} changed`
        : "Unsaved changes";
    fill(
      patterns,
      draft.grantPatterns.map((pattern) => chip(pattern, "is granted", () => drop(pattern, "grant"))),
      draft.exposurePatterns.map(([pattern, how]) =>
        chip(pattern, `is ${how}`, () => drop(pattern, "exposure")),
      ),
      button("Add a pattern", addPattern, { "data-key": "pattern" }),
    );
    if (details.open) fill(source, block(pretty(draft.loadout()), "The loadout as JSON"));
    cost.setAttribute("aria-busy", "true");
    clearTimeout(typing);
    typing = setTimeout(showPreview, TYPING_MS, (latest += 1));
  }

  /** @type {Draft["drop"]} */
  function drop(entry, where) {
    draft.drop(entry, where);
    if (view.tab === "Rules") showTab(view.tab);
    actionGrid.sync();
  }

  /** @returns {Promise<boolean>} */
  function addPattern() {
    const pattern = line({
      required: true,
      pattern: ".*\\*.*",
      title: "A pattern has a *",
      placeholder: "github.*_issue",
    });
    const what = select([
      ["grant", "Grant them"],
      ["hidden", "Hide them"],
      ["search", "Make them searchable"],
      ["direct", "List them directly"],
    ]);
    const matches = h("p", { class: "muted", role: "status" });
    const matching = () => actions.filter(({ id }) => names(pattern.value.trim(), id)).length;
    pattern.addEventListener("input", () => fill(matches, `It matches ${count(matching(), "action")} now.`));
    const body = [
      field("Pattern", pattern, "It also matches actions that come later. Case matters."),
      field("Its matches", what),
      matches,
    ];
    return ask({ title: "Add a pattern", body, verb: "Add" }, async () => {
      if (!matching())
        throw new Problem("The pattern matches no action.", "Check its spelling and its case.");
      if (what.value === "grant") draft.grant(pattern.value.trim());
      else draft.expose(pattern.value.trim(), /** @type {Exposure} */ (what.value), actions);
      actionGrid.sync();
    });
  }

  /**
   * The person can keep editing during a save. Those edits count as unsaved changes to what was stored.
   * @returns {Promise<void>}
   */
  async function save() {
    const loadout = draft.loadout();
    fill(errors);
    try {
      checkNumbers(draft.rules);
      await send("PUT", "toolbox/loadouts", { name, loadout, expected: draft.stored });
    } catch (error) {
      const stale = new Problem(
        "This loadout was changed elsewhere, so nothing was saved.",
        "Discard your edits to load it as it is now.",
      );
      return fill(errors, failure(hasCode(error, "conflict") ? stale : error));
    }
    [draft.stored, storedPreview] = [loadout, undefined];
    toast(
      draft.isChanged()
        ? `Saved \`${name}\`, without the edits that you have made since.`
        : `Saved \`${name}\`.`,
    );
    actionGrid.sync();
  }

  /** @returns {Promise<boolean>} */
  function remove() {
    return confirmLoss(
      "Delete",
      name,
      "Its tokens and grants end, and agents that use it lose every tool at their next call.",
      async () => {
        await send("DELETE", "toolbox/loadouts", { name });
        drafts.delete(name);
        location.hash = href("loadouts");
      },
    );
  }

  /**
   * @param {string} chosen
   * @returns {boolean}
   */
  function showTab(chosen) {
    view.tab = chosen;
    if (chosen === "Rules") fill(tab, rulesForm(draft, who.features.signIn, update));
    else fill(tab, actions.length ? h("div", { class: "stack" }, patterns, actionGrid.element) : none);
    actionGrid.sync();
    return true;
  }

  showTab(view.tab);
  const totals = h(
    "dl",
    { class: "totals", "aria-live": "polite" },
    h("div", { class: "cost" }, h("dt", {}, "Tokens"), cost),
    counts,
  );
  const saving = h("div", { class: "controls end grow" }, status, discarder, saver);
  return [
    heading(
      name,
      null,
      viewPicker("Part", ["Actions", "Rules"], view.tab, showTab),
      button("Delete", remove),
    ),
    h("div", { class: "card summary" }, h("div", { class: "controls" }, totals, saving), errors),
    dead,
    tab,
    details,
  ];
}
