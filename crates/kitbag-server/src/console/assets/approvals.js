// The calls that wait for a person.

import { events, list, send } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { visible } from "./lib/format.js";
import { pretty } from "./lib/json.js";
import { poll, region } from "./lib/region.js";
import { actionId, badge, button, effectBadge, empty, heading, time, toast } from "./lib/widgets.js";

/** The action of a request that covers several calls of a script. Its input lists them. */
const SEVERAL_CALLS = "toolbox.run";

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Approval[]>}
 */
async function load(signal) {
  return (await list("toolbox/approvals", "approvals", {}, signal)).items;
}

/**
 * @param {AbortSignal} signal
 * @returns {HTMLElement} how many wait, kept up to date
 */
export function waitingCount(signal) {
  const element = h("span", { class: "count" });
  /** @returns {Promise<void>} */
  const update = async () => {
    const waiting = (await load(signal).catch(() => [])).filter((each) => !each.approved);
    element.textContent = waiting.length ? String(waiting.length) : "";
  };
  events.addEventListener("approvals", update, { signal });
  poll(signal, update);
  void update();
  return element;
}

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function approvalsPage({ signal }) {
  const none = "A call lands here when its loadout has `confirm`, and the caller cannot ask a person itself.";
  const { element, reload } = region(
    () => load(signal),
    // Oldest first: a new request must not slide under the pointer in place of the one that was read.
    (all, again) =>
      all.length
        ? all.toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time)).map((each) => card(each, again))
        : empty("No call waits for an approval", none),
  );
  poll(signal, reload);
  return [heading("Approvals", "An approval lets the same call, with the same input, run once."), element];
}

/**
 * @param {Approval} approval
 * @param {() => Promise<void>} reload
 * @returns {HTMLElement}
 */
function card({ id, request, time: asked, expiresAt, approved }, reload) {
  /** @type {(approve: boolean) => Promise<void>} */
  const decide = async (approve) => {
    await send("POST", "toolbox/approvals", { id, approve }).finally(reload);
    const next = request.run ? "Its run can now go on." : "The call runs when it is made again.";
    toast(approve ? `Approved. ${next}` : "Denied.");
    events.dispatchEvent(new Event("approvals"));
  };
  const calls = request.action === SEVERAL_CALLS ? /** @type {Approval["request"][]} */ (request.input) : undefined;
  /** @type {(input: unknown) => HTMLElement} */
  const shown = (input) => h("pre", { class: "whole" }, visible(pretty(input)));
  const under = request.loadout && [" under ", h("code", {}, request.loadout)];
  const controls = h(
    "div",
    { class: "controls end" },
    h("span", { class: "muted small grow" }, "Expires ", time(expiresAt)),
    button("Deny", () => decide(false), { "data-key": `deny ${id}` }),
    approved
      ? badge("approved", "good")
      : button("Approve", () => decide(true), { class: "primary", "data-key": `approve ${id}` }),
  );
  return h(
    "article",
    { class: "card padded stack", "aria-label": `Request ${id}` },
    h(
      "div",
      {},
      h("h2", { class: "controls" }, calls ? `${calls.length} calls` : actionId(request.action), effectBadge(request.effect)),
      h(
        "p",
        { class: "muted" },
        "Asked by ",
        h("code", {}, visible(request.who)),
        under,
        " on ",
        time(asked),
      ),
    ),
    calls?.map(({ action, effect, input }) => [
      h("h3", { class: "controls" }, actionId(action), effectBadge(effect)),
      shown(input),
    ]) ?? shown(request.input),
    controls,
  );
}
