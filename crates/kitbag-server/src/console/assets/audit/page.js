// The audit log: its filters, its charts and its records.

import { get } from "../lib/api.js";
import { tell } from "../lib/dialog.js";
import { fill, h, href } from "../lib/dom.js";
import { duration, number, visible } from "../lib/format.js";
import { field, line, select } from "../lib/forms.js";
import { pretty } from "../lib/json.js";
import { newestFirst, region } from "../lib/region.js";
import { actionId, badge, block, button, empty, heading, table, time } from "../lib/widgets.js";
import { charts } from "./charts.js";
import { OUTCOMES, reason } from "./outcomes.js";

const HOUR_MS = 3_600_000;
/** @type {[hours: string, label: string][]} */
const PERIODS = [
  ["", "All time"],
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
  ["range", "From … to …"],
];

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function auditPage({ params, signal }) {
  /** @type {(name: string, attributes: Record<string, string>) => HTMLInputElement} */
  const text = (name, attributes) => line({ value: params.get(name), ...attributes });
  /** @type {[string, string][]} */
  const outcomes = Object.keys(OUTCOMES).map((name) => [name, name]);
  const filters = {
    action: text("action", { placeholder: "git.*" }),
    who: text("who", { placeholder: "Anyone" }),
    loadout: text("loadout", { placeholder: "Any" }),
    outcome: select([["", "Any"], ...outcomes], params.get("outcome")),
    hours: select(PERIODS, params.get("hours")),
    from: text("from", { type: "datetime-local" }),
    to: text("to", { type: "datetime-local" }),
  };
  const [range, body] = [
    [field("From", filters.from), field("To", filters.to)],
    h("div", { class: "stack" }),
  ];
  const none = empty(
    "No call was found",
    "Each call is recorded here, whoever makes it. Make one, or loosen the filters.",
  );

  /** @returns {void} */
  function show() {
    const chosen = Object.fromEntries(
      Object.entries(filters).map(([name, control]) => [name, control.value.trim()]),
    );
    history.replaceState(null, "", href("audit", chosen));
    const { hours, from, to, ...rest } = chosen;
    range.forEach((element) => (element.hidden = hours !== "range"));
    const ends = hours === "range" ? [from, to] : [Number(hours) > 0 && Date.now() - Number(hours) * HOUR_MS];
    const [since, until] = ends.map((end) => (end ? new Date(end).toISOString() : undefined));
    const query = { ...rest, since, until };
    /** @returns {Promise<AuditTotals>} */
    const loadTotals = () => get("toolbox/audit/totals", query, signal);
    const totals = region(loadTotals, (all) => all.intervals.length > 0 && charts(all));
    const pages = newestFirst({ path: "toolbox/audit", member: "records", query, signal }, records, none);
    fill(body, totals.element, pages.element);
  }

  const form = h(
    "form",
    { class: "filters", role: "search", change: show },
    field("Action", filters.action),
    field("Caller", filters.who),
    field("Loadout", filters.loadout),
    field("Outcome", filters.outcome),
    field("Period", filters.hours),
    range,
    h("button", {}, "Refresh"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    show();
  });
  show();
  return [heading("Audit log", "Who called or changed what, and how it ended."), form, body];
}

/**
 * @param {AuditRecord[]} shown
 * @returns {HTMLElement}
 */
function records(shown) {
  const rows = shown.map((record) => {
    const { action, who, loadout, outcome, replayed, count, durationMs } = record;
    const { tone, meaning } = OUTCOMES[outcome];
    const remark = [count && `${number(count)} times`, replayed && "replayed from its key", reason(record)]
      .filter(Boolean)
      .join(", ");
    const open = () => tell("Record", [h("p", {}, meaning), block(visible(pretty(record)), "The record")]);
    return [
      time(record.time),
      button(actionId(action), open, { class: "link" }),
      visible(who),
      loadout ?? "–",
      [
        h("span", { title: meaning }, badge(outcome, tone)),
        remark && h("p", { class: "muted small" }, remark),
      ],
      duration(Number(durationMs)),
    ];
  });
  return table(
    "Calls",
    [
      ["Time", "when muted"],
      ["Action"],
      ["Caller", "wide"],
      ["Loadout", "wide"],
      ["Outcome"],
      ["Took", "wide numeric"],
    ],
    rows,
  );
}
