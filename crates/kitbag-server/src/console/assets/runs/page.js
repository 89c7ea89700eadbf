// Runs of scripts and agents: what each has done, what it waits for, and answering or cancelling it.

import { reason } from "../audit/outcomes.js";
import { get, Problem, send } from "../lib/api.js";
import { confirmLoss } from "../lib/dialog.js";
import { fill, h, href } from "../lib/dom.js";
import { count, moment, visible } from "../lib/format.js";
import { field } from "../lib/forms.js";
import { pretty } from "../lib/json.js";
import { keptMap } from "../lib/kept.js";
import { newestFirst, poll, region } from "../lib/region.js";
import {
  actionId,
  badge,
  block,
  busy,
  button,
  empty,
  failure,
  heading,
  notice,
  paged,
  section,
  table,
  time,
} from "../lib/widgets.js";

/** @type {Record<Run["state"] | RunCall["outcome"], Tone>} */
const TONES = {
  running: "info",
  waiting: "warn",
  done: "good",
  failed: "bad",
  cancelled: "neutral",
  abandoned: "warn",
  ok: "good",
  uncertain: "warn",
  not_sent: "neutral",
  open: "info",
};

/** What was typed for each question, by its run and its id. @type {Map<string, string>} */
const answers = keptMap();

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function runsPage(visit) {
  const id = visit.params.get("id");
  if (id) return [h("a", { class: "back", href: href("runs") }, "← All runs"), oneRun(id, visit)];
  const none = empty(
    "There are no runs yet",
    "A run is one execution of a script, of a schedule or of an agent that is a tool.",
  );
  const { element, reload } = newestFirst(
    { path: "toolbox/runs", member: "runs", query: {}, signal: visit.signal },
    runTable,
    none,
  );
  poll(visit.signal, reload);
  return [heading("Runs", "Scripts and agents that are under way, wait, or have ended."), element];
}

/**
 * @param {Wait} wait
 * @returns {string}
 */
function awaited(wait) {
  if (wait.type === "approval") return `an approval of ${count(wait.calls, "call")}`;
  if (wait.type === "timer") return `the end of a sleep, on ${moment(wait.until)}`;
  return wait.type === "answer" ? "an answer" : "a worker";
}

/**
 * @param {Run} run
 * @returns {HTMLElement}
 */
function stateBadge({ state, stuck }) {
  return stuck ? badge("stuck", "bad") : badge(state, TONES[state]);
}

/**
 * @param {Run[]} runs
 * @returns {HTMLElement}
 */
function runTable(runs) {
  const rows = runs.map((run) => [
    time(run.started),
    h(
      "a",
      { href: href("runs", { id: run.run }), "data-key": run.run },
      run.action ? actionId(run.action) : `Script ${run.run}`,
    ),
    visible(run.who),
    [
      stateBadge(run),
      h(
        "p",
        { class: "muted small clamp two" },
        run.waits ? `for ${run.waits.map(awaited).join(" and ")}` : run.error?.message,
      ),
    ],
  ]);
  return table("Runs", [["Began", "when muted"], ["Run"], ["By", "wide"], ["State", "state"]], rows);
}

/**
 * @param {string} id
 * @param {Visit} visit
 * @returns {HTMLElement}
 */
function oneRun(id, { signal, who: { token } }) {
  const place = { first: 0 };
  /** @returns {Promise<Run>} */
  const load = () => get("toolbox/runs", { id }, signal);
  const { element, reload } = region(load, (run, again) => {
    const { error, calls = [], logs = [], waits = [] } = run;
    const isOwn = run.person ? run.person === token.person : token.admin;
    const consequence = "It ends for good. The calls that it has made are not undone.";
    const cancel = () =>
      confirmLoss("Cancel the run", id, consequence, () =>
        send("POST", "toolbox/runs/cancel", { id }),
      ).finally(again);
    const origin = [
      "Begun by ",
      h("code", {}, visible(run.who)),
      run.loadout && [" under ", h("code", {}, run.loadout)],
      " on ",
      time(run.started),
    ];
    /** @type {(wait: Wait) => HTMLElement} */
    const waitView = (wait) => {
      if (wait.type === "answer" && isOwn) return question(id, wait, again);
      const mayDecide = wait.type === "approval" && (token.admin || token.person);
      return notice(
        "info",
        `It waits for ${awaited(wait)}.`,
        mayDecide && h("a", { href: href("approvals") }, "See the request"),
      );
    };
    return [
      heading(
        run.action ? visible(run.action) : `Script ${id}`,
        origin,
        !["done", "failed", "cancelled"].includes(run.state) && button("Cancel the run", cancel),
      ),
      h(
        "div",
        { class: "controls" },
        stateBadge(run),
        h("span", { class: "muted" }, "Last saved on ", time(run.updated)),
      ),
      run.person &&
        !isOwn &&
        notice("neutral", "This run is another person's, so what its tools have said is not shown."),
      waits.map(waitView),
      error && failure(new Problem(`${error.line ? `Line ${error.line}: ` : ""}${error.message}`)),
      run.value !== undefined && section("Value", null, block(pretty(run.value), "The value")),
      section(
        "Steps",
        null,
        calls.length ? paged(calls, callTable, place) : h("p", { class: "muted" }, "It has made no call."),
      ),
      logs.length > 0 && section("Logs", null, block(logs.join("\n"), "The logs")),
    ];
  });
  poll(signal, reload);
  return element;
}

/**
 * @param {RunCall[]} calls
 * @returns {HTMLElement}
 */
function callTable(calls) {
  const rows = calls.map((call) => [
    [actionId(call.action), h("p", { class: "muted code clamp two" }, visible(call.input ?? ""))],
    [
      badge(call.outcome.replace("_", " "), TONES[call.outcome]),
      h("p", { class: "muted small" }, reason(call)),
    ],
  ]);
  return table(
    "Calls",
    [
      ["Call", "lead"],
      ["Outcome", "state"],
    ],
    rows,
  );
}

/**
 * @param {string} id of the run
 * @param {{id: string, question: string}} asked
 * @param {() => Promise<void>} reload
 * @returns {HTMLElement}
 */
function question(id, asked, reload) {
  const key = `${id} ${asked.id}`;
  const [text, errors] = [
    h("textarea", { required: true, rows: 2, "data-key": key }, answers.get(key)),
    h("div"),
  ];
  text.addEventListener("input", () => answers.set(key, text.value));
  const submit = h("button", { class: "primary" }, "Answer");
  const words = h("p", { class: "description" }, visible(asked.question));
  const form = h(
    "form",
    { class: "card padded stack" },
    h("h2", {}, "It asks"),
    words,
    field("Your answer", text),
    errors,
    h("div", {}, submit),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const answer = () =>
      send("POST", "toolbox/runs/answer", { id, question: asked.id, answer: text.value }).then(reload);
    busy(submit, answer).catch((error) => fill(errors, failure(error)));
  });
  return form;
}
