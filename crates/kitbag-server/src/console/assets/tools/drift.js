// How a tool's source differs from its capture, and accepting that.

import { Problem, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, visible } from "../lib/format.js";
import { pretty, stringify } from "../lib/json.js";
import { actionId, badge, button, failure, paged, prose, toast } from "../lib/widgets.js";
import { diff } from "./diff.js";

/** @type {Record<Change["kind"], Tone>} */
const TONES = { added: "good", removed: "bad", changed: "info" };

/**
 * Checking contacts the source, so it waits for a click unless a server has been seen to change.
 * @param {string} id
 * @param {() => Promise<void>} reloadTool
 * @returns {(hasDrifted: boolean) => HTMLElement} gives the same section each time
 */
export function driftSection(id, reloadTool) {
  const body = h("div", { class: "stack" });
  const checker = button("Check for changes", check, { "data-key": "check" });
  const section = h(
    "section",
    { class: "stack" },
    h("div", { class: "controls" }, h("h2", { class: "grow" }, "Changes at the source"), checker),
    body,
  );
  let wasChecked = false;
  fill(body, h("p", { class: "muted" }, "What a source adds or changes grants nothing until you accept it."));

  /** @type {(accept: boolean, yes?: boolean) => Promise<Drift>} */
  const refresh = (accept, yes = false) => send("POST", "toolbox/tools/refresh", { id, accept, yes });

  /** @returns {Promise<void>} */
  async function check() {
    wasChecked = true;
    await refresh(false).then(show, (error) => fill(body, failure(error)));
  }

  /**
   * @param {Drift} drift
   * @returns {void}
   */
  function show(drift) {
    const { changes, losses, otherChanges } = drift;
    const total = changes.length + otherChanges;
    if (!total)
      return fill(body, h("p", { class: "muted", role: "status" }, "The source is as it was captured."));
    const note = h(
      "span",
      { class: "muted grow" },
      "A loadout that grants the whole tool will grant its new actions.",
    );
    const accepter = button(`Accept ${count(total, "change")}`, () => accept(drift), { class: "primary" });
    const others = `${count(otherChanges, "change")} of its prompts, resources or instructions can be read with \`kitbag refresh ${id}\`.`;
    const warning = otherChanges > 0 && h("div", { class: "notice warn" }, h("div", {}, prose(others)));
    fill(
      body,
      changes.length > 0 && paged(changes, (shown) => shown.map(change)),
      warning,
      losses.map((loss) => h("div", { class: "notice warn" }, h("div", {}, prose(`By accepting, ${loss}.`)))),
      h("div", { class: "controls" }, note, accepter),
    );
  }

  /**
   * Accepting takes the source as it is then, so it is first compared with what the person has read.
   * @param {Drift} read
   * @returns {Promise<void>}
   */
  async function accept(read) {
    const now = await refresh(false);
    if (stringify(now) !== stringify(read)) {
      show(now);
      throw new Problem(
        "The source has changed again, so nothing was accepted.",
        "Read the new changes first.",
      );
    }
    await refresh(true, read.losses.length > 0);
    show({ changes: [], losses: [], otherChanges: 0 });
    toast(`Accepted the changes of \`${id}\`.`);
    await reloadTool();
  }

  return (hasDrifted) => {
    if (hasDrifted && !wasChecked) checker.click();
    return section;
  };
}

/**
 * @param {Change} change
 * @returns {HTMLElement}
 */
function change({ name, kind, held, before, after }) {
  // Commas are left out, or a line would differ only because another now follows it.
  /** @type {(side: unknown) => string[]} */
  const lines = (side) => (side == null ? [] : visible(pretty(side)).split(/,?\n/));
  const rows = diff(lines(before), lines(after)).map(([sign, line]) =>
    h(sign === "+" ? "ins" : sign === "-" ? "del" : "span", {}, `${sign} ${line}`),
  );
  const title = h(
    "h3",
    { class: "controls" },
    actionId(name),
    badge(kind, TONES[kind]),
    held && [badge("held", "warn"), h("span", { class: "muted small" }, prose(held))],
  );
  return h("div", { class: "change" }, title, h("pre", { class: "diff whole" }, rows));
}
