// The audit log: its filters, its charts and its records.

import { list } from "../lib/api.js";
import { tell } from "../lib/dialog.js";
import { h, href } from "../lib/dom.js";
import { duration, number, visible } from "../lib/format.js";
import { pretty } from "../lib/json.js";
import { region } from "../lib/region.js";
import {
  actionId,
  badge,
  block,
  busy,
  button,
  empty,
  field,
  heading,
  paged,
  select,
  table,
  time,
} from "../lib/widgets.js";
import { charts } from "./charts.js";

const MOST_RECORDS = 2000;
const HOUR_MS = 3_600_000;
/** @type {Record<string, Tone>} */
const TONES = { ok: "good", error: "bad", failed: "bad", refused: "warn", cancelled: "neutral" };

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function auditPage({ params, signal }) {
  /** @type {(name: string, placeholder: string) => HTMLInputElement} */
  const text = (name, placeholder) =>
    h("input", { value: params.get(name), placeholder, spellcheck: "false" });
  const outcomes = Object.keys(TONES).map((name) => /** @type {[string, string]} */ ([name, name]));
  const filters = {
    action: text("action", "git.*"),
    who: text("who", "Anyone"),
    loadout: text("loadout", "Any"),
    outcome: select([["", "Any"], ...outcomes], params.get("outcome")),
    hours: select(
      [
        ["", "All time"],
        ["1", "Last hour"],
        ["24", "Last 24 hours"],
        ["168", "Last 7 days"],
      ],
      params.get("hours"),
    ),
  };
  /** @returns {Record<string, string>} */
  const chosen = () =>
    Object.fromEntries(Object.entries(filters).map(([name, control]) => [name, control.value.trim()]));

  /** @returns {Promise<{items: AuditRecord[], isWhole: boolean}>} */
  function load() {
    const { hours, ...query } = chosen();
    const since = hours && new Date(Date.now() - Number(hours) * HOUR_MS).toISOString();
    history.replaceState(null, "", href("audit", chosen()));
    return list("toolbox/audit", "records", { ...query, since }, signal, MOST_RECORDS);
  }

  const { element, reload } = region(load, ({ items, isWhole }) => {
    if (!items.length)
      return empty(
        "No call was found",
        "Each call is recorded here, whoever makes it. Make one, or loosen the filters.",
      );
    const cut = `These are the newest ${number(items.length)} calls. Narrow the filters to see earlier ones.`;
    return [charts(items), !isWhole && h("p", { class: "muted" }, cut), paged(items, records)];
  });
  const submit = h("button", {}, "Refresh");
  const form = h(
    "form",
    { class: "filters", role: "search", change: reload },
    field("Action", filters.action),
    field("Caller", filters.who),
    field("Loadout", filters.loadout),
    field("Outcome", filters.outcome),
    field("Period", filters.hours),
    submit,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void busy(submit, reload);
  });
  return [heading("Audit log", "Who called or changed what, and how it ended."), form, element];
}

/**
 * @param {AuditRecord[]} shown
 * @returns {HTMLElement}
 */
function records(shown) {
  const rows = shown.map((record) => {
    const { action, who, loadout, outcome, code, replayed, durationMs } = record;
    const remark = replayed ? "replayed" : code !== outcome && code;
    return [
      time(record.time),
      button(actionId(action), () => tell("Record", block(visible(pretty(record)), "The record")), {
        class: "link",
      }),
      visible(who),
      loadout ?? "–",
      [badge(outcome, TONES[outcome]), remark && h("span", { class: "muted small wide" }, ` ${remark}`)],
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
