// Finding an action, and calling it.

import { events, get, send } from "../lib/api.js";
import { fill, h, href } from "../lib/dom.js";
import { pretty } from "../lib/json.js";
import { region } from "../lib/region.js";
import {
  actionId,
  block,
  busy,
  button,
  effectBadge,
  empty,
  failure,
  field,
  heading,
  select,
} from "../lib/widgets.js";
import { inputEditor } from "./input.js";
import { result } from "./result.js";

const MOST_LISTED = 50;
const TYPING_MS = 150;

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function callPage({ params, signal, admin }) {
  let [id, loadout] = [params.get("id"), params.get("loadout") ?? ""];
  const panel = h("section", { class: "stack", tabindex: -1, "aria-label": "The call" });
  const query = h("input", { type: "search", placeholder: "What should it do?" });
  const found = region(
    /** @returns {Promise<{actions: Action[], nextCursor?: string}>} */
    () => get("toolbox/actions", { q: query.value.trim(), loadout, limit: MOST_LISTED }, signal),
    ({ actions, nextCursor }) => {
      if (!actions.length)
        return empty(
          "No action was found",
          query.value ? "Try other words." : "Connect a tool, or widen the loadout.",
        );
      return [
        h("ul", { class: "card choices" }, actions.map(choice)),
        nextCursor && h("p", { class: "muted small" }, "Search to find the others."),
      ];
    },
  );
  let typing = 0;
  query.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(found.reload, TYPING_MS);
  });

  /**
   * @param {Action} action
   * @returns {HTMLElement}
   */
  function choice(action) {
    const label = [actionId(action.id), h("span", { class: "muted clamp" }, action.description)];
    const element = button(label, () => choose(action.id, element), {
      "aria-current": String(action.id === id),
    });
    return h("li", {}, element);
  }

  /**
   * @param {string} chosen
   * @param {HTMLElement} element
   * @returns {void}
   */
  function choose(chosen, element) {
    id = chosen;
    found.element
      .querySelectorAll("button")
      .forEach((other) => other.setAttribute("aria-current", String(other === element)));
    open();
    panel.focus();
  }

  /** @returns {void} */
  function open() {
    history.replaceState(null, "", href("call", { id, loadout }));
    if (!id) return fill(panel, empty("Choose an action", "Its form is made from its schema."));
    /** @returns {Promise<Action & {inputSchema: Schema}>} */
    const load = () => get("toolbox/actions", { id, loadout }, signal);
    fill(panel, region(load, (action) => caller(action, loadout)).element);
  }

  /**
   * @param {Overview} overview
   * @returns {HTMLElement}
   */
  function loadoutPicker({ loadouts }) {
    const picker = select(
      [
        ["", "None: every connected tool"],
        ...loadouts.map((name) => /** @type {[string, string]} */ ([name, name])),
      ],
      loadout,
    );
    picker.addEventListener("change", () => {
      loadout = picker.value;
      void found.reload();
      open();
    });
    return field("Under loadout", picker);
  }

  open();
  const scope = admin && region(() => get("toolbox", { limit: 1 }, signal), loadoutPicker).element;
  return [
    heading("Try a call", "A real call, through the same gate as an agent's."),
    h(
      "div",
      { class: "split" },
      h("div", { class: "stack" }, scope, field("Find an action", query), found.element),
      panel,
    ),
  ];
}

/**
 * @param {Action & {inputSchema: Schema}} action
 * @param {string} loadout
 * @returns {Child}
 */
function caller({ id, description, effect, inputSchema }, loadout) {
  const [input, outcome] = [inputEditor(inputSchema), h("div", { class: "stack", "aria-live": "polite" })];
  const submit = h("button", { class: effect === "destructive" ? "danger" : "primary" }, "Call");

  /** @returns {Promise<void>} */
  async function call() {
    const [body, start] = [{ id, input: input.read(), loadout: loadout || undefined }, performance.now()];
    fill(outcome);
    /** @type {CallResult} */
    const answer = await send("POST", "toolbox/actions/call", body);
    fill(outcome, result(answer, performance.now() - start));
  }

  const form = h(
    "form",
    { class: "card padded stack" },
    h(
      "div",
      {},
      h("h2", { class: "controls" }, actionId(id), effectBadge(effect)),
      h("p", { class: "muted description" }, description),
    ),
    input.element,
    h("div", { class: "controls" }, submit, h("span", { class: "muted small wide" }, "or Ctrl+Enter")),
    h("details", {}, h("summary", {}, "Schema"), block(pretty(inputSchema), "Schema")),
  );
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(submit, call).catch((error) => {
      fill(outcome, failure(error));
      events.dispatchEvent(new Event("approvals"));
    });
  });
  return [form, outcome];
}
