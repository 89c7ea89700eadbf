// One loadout: its cost, its grid, and saving it.

import { get, list, Problem, send } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { fill, h, href } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { pretty } from "../lib/json.js";
import { region } from "../lib/region.js";
import { block, button, empty, failure, heading, toast } from "../lib/widgets.js";
import { Draft } from "./draft.js";
import { grid } from "./grid.js";

/** Edits outlive a visit to another page. @type {Map<string, Draft>} */
const drafts = new Map();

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
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
export function editor(name, signal) {
  const view = { filter: "", first: 0, toggled: new Set() };
  let loads = 0;
  const { element } = region(
    async () => {
      /** @type {[LoadoutDetail, {items: Tool[]}]} */
      const [detail, tools] = await Promise.all([
        get("toolbox/loadouts", { name }, signal),
        list("toolbox/tools", "tools", {}, signal),
      ]);
      // Discarding loads the same data, and has to show it afresh.
      return {
        detail,
        offline: tools.items.filter((tool) => tool.status !== "connected").map((tool) => tool.id),
        turn: (loads += 1),
      };
    },
    ({ detail, offline }, reload) => {
      const draft = (isUnsaved(name) && drafts.get(name)) || new Draft(detail.loadout);
      drafts.set(name, draft);
      return form(detail, new Set(offline), draft, view, () => {
        drafts.delete(name);
        return reload();
      });
    },
  );
  return element;
}

/**
 * @param {LoadoutDetail} detail
 * @param {Set<string>} offline the tools that are not connected, whose actions no agent is shown
 * @param {Draft} draft
 * @param {import("./grid.js").GridView} view
 * @param {() => Promise<void>} startOver
 * @returns {Child}
 */
function form({ name, tokens, actions }, offline, draft, view, startOver) {
  const [totals, patterns, errors] = [
    h("dl", { class: "totals", "aria-live": "polite" }),
    h("div", { class: "controls" }),
    h("div"),
  ];
  const source = h("div");
  const details = h("details", { toggle: () => update() }, h("summary", {}, "As in a toolbox file"), source);
  const [saver, discarder] = [button("Save", save, { class: "primary" }), button("Discard", startOver)];
  const status = h("span", { class: "muted" });
  const readOnly = h("input", { type: "checkbox", checked: draft.readOnly });
  const actionGrid = grid(actions, offline, draft, view, update);
  readOnly.addEventListener("change", () => {
    draft.readOnly = readOnly.checked;
    actionGrid.sync();
  });

  /** @returns {void} */
  function update() {
    const tally = { off: 0, direct: 0, search: 0, hidden: 0 };
    let [added, changed] = [0, 0];
    for (const action of actions) {
      const setting = draft.settingOf(action);
      tally[setting] += 1;
      if (setting !== (action.exposure ?? "off")) changed += 1;
      added += action.tokens * (Number(setting === "direct") - Number(action.exposure === "direct"));
    }
    /** @type {(term: string, ...value: Child[]) => HTMLElement} */
    const total = (term, ...value) => h("div", {}, h("dt", {}, term), h("dd", {}, value));
    const delta =
      added !== 0 &&
      h(
        "small",
        { class: added > 0 ? "warn" : "good" },
        ` ${added > 0 ? "+" : "−"}${number(Math.abs(added))}`,
      );
    fill(
      totals,
      total("Tokens", `≈ ${number(Math.max((tokens ?? 0) + added, 0))}`, delta),
      total("Direct", number(tally.direct)),
      total("Search", number(tally.search)),
      total("Hidden", number(tally.hidden)),
      total("Off", number(tally.off)),
    );
    saver.disabled = discarder.disabled = !draft.isChanged();
    status.textContent = saver.disabled
      ? ""
      : changed
        ? `${count(changed, "action")} changed`
        : "Unsaved changes";
    fill(
      patterns,
      draft.grantPatterns.map(grantChip),
      draft.exposurePatterns.map(([pattern, how]) =>
        h("span", { class: "chip" }, h("code", {}, pattern), ` is ${how}`),
      ),
    );
    if (details.open) fill(source, block(pretty(draft.loadout()), "The loadout as JSON"));
  }

  /**
   * @param {string} pattern
   * @returns {HTMLElement}
   */
  function grantChip(pattern) {
    /** @returns {void} */
    const remove = () => {
      draft.revoke([pattern]);
      actionGrid.sync();
    };
    return h(
      "span",
      { class: "chip" },
      h("code", {}, pattern),
      " is granted",
      button("×", remove, { "aria-label": `Stop granting ${pattern}` }),
    );
  }

  /** @returns {Promise<void>} */
  async function save() {
    try {
      await send("PUT", "toolbox/loadouts", { name, loadout: draft.loadout(), expected: draft.stored });
    } catch (error) {
      const isStale = error instanceof Problem && error.status === 409;
      const stale = new Problem(
        "This loadout was changed elsewhere, so nothing was saved.",
        "Discard your edits to load it as it is now.",
      );
      return fill(errors, failure(isStale ? stale : error));
    }
    toast(`Saved \`${name}\`.`);
    await startOver();
  }

  /** @returns {Promise<void>} */
  async function remove() {
    const body = h("p", {}, "Agents and tokens that use it lose every tool at their next call.");
    if (
      !(await ask({ title: `Delete ${name}?`, body, verb: "Delete", isHarmful: true }, () =>
        send("DELETE", "toolbox/loadouts", { name }),
      ))
    )
      return;
    drafts.delete(name);
    location.hash = href("loadouts");
  }

  update();
  return [
    heading(
      name,
      draft.stored.description,
      h("label", { class: "check" }, readOnly, "Read-only"),
      button("Delete", remove),
    ),
    h(
      "div",
      { class: "card summary" },
      h(
        "div",
        { class: "controls" },
        totals,
        h("div", { class: "controls end grow" }, status, discarder, saver),
      ),
      errors,
    ),
    patterns,
    actions.length
      ? actionGrid.element
      : empty("The catalog has no actions yet", "Connect a tool with `kitbag add`, and grant it here."),
    details,
  ];
}
