// How a tool's source differs from its capture, and accepting that.

import { hasCode, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, visible } from "../lib/format.js";
import { pretty } from "../lib/json.js";
import { actionId, badge, button, failure, notice, paged, prose, section, toast } from "../lib/widgets.js";
import { diff } from "./diff.js";

/** @type {Record<Change["kind"], Tone>} */
const TONES = { added: "good", removed: "bad", changed: "info" };

/**
 * A check contacts the source, so it waits for a click unless the server is already known to have changed.
 * @param {string} id
 * @param {() => Promise<void>} reloadTool
 * @returns {(hasDrifted: boolean) => HTMLElement} gives the same section each time
 */
export function driftSection(id, reloadTool) {
  const body = h("div", { class: "stack" });
  const checker = button("Check for changes", check, { "data-key": "check" });
  const element = section("Changes at the source", checker, body);
  let [wasChecked, hadDrifted] = [false, false];
  fill(body, h("p", { class: "muted" }, "What a source adds or changes grants nothing until you accept it."));

  /** @returns {Promise<void>} */
  async function check() {
    wasChecked = true;
    await send("POST", "toolbox/tools/refresh", { id }).then(show, (error) => fill(body, failure(error)));
  }

  /**
   * @param {Drift} drift
   * @returns {void}
   */
  function show(drift) {
    const all = [...drift.changes, ...drift.others];
    if (!all.length)
      return fill(
        body,
        h("p", { class: "muted", role: "status" }, "The source was as captured when you last checked."),
      );
    const note = h(
      "span",
      { class: "muted grow" },
      "A loadout that grants the whole tool will grant its new actions.",
    );
    const accepter = button(`Accept ${count(all.length, "change")}`, () => accept(drift), {
      class: "primary",
    });
    fill(
      body,
      paged(all, (shown) => shown.map(change)),
      drift.losses.map((loss) => notice("warn", `By accepting, ${loss}.`)),
      h("div", { class: "controls" }, note, accepter),
    );
  }

  /**
   * The server takes the changes only if they are still those that the person has read.
   * @param {Drift} read
   * @returns {Promise<void>}
   */
  async function accept(read) {
    try {
      await send("POST", "toolbox/tools/refresh", { id, accept: true, expected: read.digest, yes: true });
    } catch (error) {
      if (hasCode(error, "conflict")) await check();
      throw error;
    }
    show({ ...read, changes: [], others: [] });
    toast(`Accepted the changes of \`${id}\`.`);
    await reloadTool();
  }

  return (hasDrifted) => {
    if (hasDrifted && !(wasChecked && hadDrifted)) checker.click();
    hadDrifted = hasDrifted;
    return element;
  };
}

/**
 * @param {Change} change
 * @returns {HTMLElement}
 */
function change({ of, name, kind, held, before, after }) {
  // Commas are left out, or a line would differ only because another now follows it.
  /** @type {(side: unknown) => string[]} */
  const lines = (side) => {
    if (side == null) return [];
    return typeof side === "string" ? visible(side).split("\n") : visible(pretty(side)).split(/,?\n/);
  };
  const rows = diff(lines(before), lines(after)).map(([sign, line]) =>
    h(sign === "+" ? "ins" : sign === "-" ? "del" : "span", {}, `${sign} ${line}`),
  );
  const title = h(
    "h3",
    { class: "controls" },
    of !== "action" && prose(of),
    of !== "instructions" && actionId(name),
    badge(kind, TONES[kind]),
    held && [badge("held", "warn"), h("span", { class: "muted small" }, prose(held))],
  );
  return h("div", { class: "change" }, title, h("pre", { class: "diff whole" }, rows));
}
