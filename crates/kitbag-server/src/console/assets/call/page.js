// Finding an action, and calling it.

import { events, get, hasCode, overview, Problem, send } from "../lib/api.js";
import { fill, h, href } from "../lib/dom.js";
import { field, loadoutSelect } from "../lib/forms.js";
import { pretty, stringify } from "../lib/json.js";
import { keptMap } from "../lib/kept.js";
import { region } from "../lib/region.js";
import { actionId, block, busy, button, effectBadge, empty, failure, heading } from "../lib/widgets.js";
import { inputEditor } from "./input.js";
import { result } from "./result.js";

const MOST_LISTED = 50;
const TYPING_MS = 150;

/**
 * What was typed for each action, and what its last call gave. `submit` is busy while that call is under way.
 * @type {Map<string, {schema: string, input: import("./input.js").InputEditor, outcome: HTMLElement, submit: HTMLElement}>}
 */
const forms = keptMap();
/** The action and the loadout that were chosen last. @type {Map<string, string>} */
const chosenLast = keptMap();

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function callPage({ params, signal, who: { token, loadouts } }) {
  const start = params.size ? params : chosenLast;
  let [id, loadout] = [start.get("id") ?? "", start.get("loadout") ?? token.loadout ?? ""];
  /** @type {(() => Promise<void>) | undefined} */
  let reloadAction;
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
    chosenLast.set("id", id).set("loadout", loadout);
    if (!id) return fill(panel, empty("Choose an action", "Its form is made from its schema."));
    /** @returns {Promise<Action & {inputSchema: Schema}>} */
    const load = () => get("toolbox/actions", { id, loadout }, signal);
    const { element, reload } = region(load, (action) => caller(action, loadout, token));
    reloadAction = reload;
    fill(panel, element);
  }

  /**
   * @param {string[]} names
   * @returns {HTMLElement}
   */
  function loadoutPicker(names) {
    const all = loadout && !names.includes(loadout) ? [...names, loadout] : names;
    const picker = loadoutSelect(all, token.admin ? "None: every connected tool" : "", loadout);
    picker.addEventListener("change", () => {
      loadout = picker.value;
      void found.reload();
      open();
    });
    return field("Under loadout", picker);
  }

  open();
  const scope = region(async () => (await overview(signal)).loadouts, loadoutPicker);
  events.addEventListener(
    "revision",
    () => [scope.reload, found.reload, reloadAction].forEach((reload) => reload?.()),
    { signal },
  );
  return [
    heading("Try a call", "A real call, through the same gate as an agent's."),
    h(
      "div",
      { class: "split" },
      h(
        "div",
        { class: "stack" },
        (token.admin || loadouts.length > 1) && scope.element,
        field("Find an action", query),
        found.element,
      ),
      panel,
    ),
  ];
}

/**
 * @param {Action & {inputSchema: Schema}} action
 * @param {string} loadout
 * @param {Overview["token"]} token
 * @returns {Child}
 */
function caller({ id, description, effect, inputSchema }, loadout, token) {
  const [kept, schema] = [forms.get(id), stringify(inputSchema)];
  const input =
    kept?.schema === schema
      ? kept.input
      : inputEditor(inputSchema, kept?.input.draft() ?? {}, { label: "Input" });
  const outcome = kept?.outcome ?? h("div", { class: "stack", "aria-live": "polite" });
  const submit = kept?.submit ?? h("button", {}, "Call");
  submit.className = effect === "destructive" ? "danger" : "primary";
  forms.set(id, { schema, input, outcome, submit });
  const isPerson = token.admin || token.person !== undefined;

  /** @returns {Promise<void>} */
  async function call() {
    const [body, start] = [{ id, input: input.read(), loadout: loadout || undefined }, performance.now()];
    fill(outcome);
    /** @type {CallResult} */
    const answer = await send("POST", "toolbox/actions/call", body);
    fill(outcome, result(answer, performance.now() - start, { id, loadout, mayReadAtOnce: isPerson }));
  }

  /**
   * Shows why a call failed. The gate's hints are worded for an agent, so some are replaced with hints for a person.
   * @param {unknown} error
   * @returns {HTMLElement}
   */
  function refusal(error) {
    /** @type {(hint: string, page: string, label: string) => HTMLElement} */
    const leading = (hint, page, label) =>
      failure(new Problem(Object(error).message, hint), h("a", { href: href(page) }, label));
    if (isPerson && hasCode(error, "not_approved"))
      return leading("Call again once it is approved.", "approvals", "See the request");
    if (token.person && hasCode(error, "no_account"))
      return leading("Connect it, and call again.", "accounts", "My accounts");
    return failure(error);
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
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await busy(submit, call).catch((error) => {
      fill(outcome, refusal(error));
      events.dispatchEvent(new Event("approvals"));
    });
    outcome.scrollIntoView({ block: "nearest" });
  });
  return [form, outcome];
}
