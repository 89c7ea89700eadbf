// The tools with their health, and one tool in full.

import { get, list } from "../lib/api.js";
import { h, href } from "../lib/dom.js";
import { count, number, visible } from "../lib/format.js";
import { pretty } from "../lib/json.js";
import { poll, region } from "../lib/region.js";
import {
  actionId,
  badge,
  block,
  effectBadge,
  empty,
  heading,
  paged,
  prose,
  table,
  time,
} from "../lib/widgets.js";
import { controls } from "./controls.js";
import { driftSection } from "./drift.js";

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function toolsPage(visit) {
  const id = visit.params.get("id");
  return id ? oneTool(id, visit) : allTools(visit);
}

/**
 * @param {Tool} tool
 * @returns {HTMLElement}
 */
function state({ status, type, health }) {
  if (status === "disabled") return badge("switched off");
  if (status !== "connected") return badge(status, "warn");
  if (!health || !type.startsWith("mcp")) return badge("ready", "good");
  const isWell = health.state === "idle" || health.state === "running";
  return badge(health.state, isWell ? "good" : health.state === "failed" ? "bad" : "warn");
}

/**
 * @param {Visit} visit
 * @returns {Child}
 */
function allTools({ signal, admin }) {
  const place = { first: 0 };
  /** @type {(tool: Tool) => Child[]} */
  const row = (tool) => [
    [
      h("a", { class: "id", href: href("tools", { id: tool.id }), "data-key": tool.id }, tool.id),
      h("p", { class: "muted clamp" }, tool.description),
    ],
    tool.type,
    [
      h("div", { class: "controls" }, state(tool), tool.health?.drifted && badge("changed", "info")),
      tool.health?.lastError &&
        h("p", { class: "small muted clamp" }, "Last error: ", tool.health.lastError.message),
    ],
    number(tool.actionCount),
    admin && h("div", { class: "controls end" }, controls(tool, reload)),
  ];
  /** @type {[string, string?][]} */
  const columns = [
    ["Tool", "lead"],
    ["Type", "wide muted"],
    ["State", "state"],
    ["Actions", "wide numeric"],
    ["Manage", "manage"],
  ];
  const none = admin
    ? "Bring in your agents' servers with `kitbag import`, or connect one with `kitbag add`."
    : "This token's loadout grants none. Ask an admin to widen it.";
  const { element, reload } = region(
    /** @returns {Promise<{items: Tool[]}>} */
    () => list("toolbox/tools", "tools", {}, signal),
    ({ items }) => {
      if (!items.length) return empty("There are no tools yet", none);
      const width = admin ? 5 : 4;
      return paged(
        items,
        (shown) =>
          table(
            "Tools",
            columns.slice(0, width),
            shown.map((tool) => row(tool).slice(0, width)),
          ),
        place,
      );
    },
  );
  poll(signal, reload);
  return [
    heading(
      "Tools",
      admin ? "Every tool of the catalog, and how it is doing." : "What this token's loadout grants.",
    ),
    element,
  ];
}

/**
 * @param {string} id
 * @param {Visit} visit
 * @returns {Child}
 */
function oneTool(id, { signal, admin }) {
  const place = { first: 0 };
  const drift = admin ? driftSection(id, () => page.reload()) : null;
  /** @type {ReturnType<typeof region>} */
  const page = region(
    /** @returns {Promise<Tool & {definition?: object, actions: Action[]}>} */
    () => get("toolbox/tools", { id }, signal),
    (tool, reload) => {
      const { health, reason, definition } = tool;
      const facts = [
        tool.type,
        count(tool.actionCount, "action"),
        health?.restarts && count(health.restarts, "restart"),
      ];
      return [
        heading(tool.id, tool.description, admin && controls(tool, reload)),
        h(
          "div",
          { class: "controls" },
          state(tool),
          h("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
        ),
        reason && h("div", { class: "notice warn" }, h("div", {}, prose(reason))),
        health?.lastError && [
          h("h2", {}, "Last error, on ", time(health.lastError.time)),
          block(health.lastError.message, "Last error"),
        ],
        tool.status === "connected" && !tool.system && drift?.(health?.drifted ?? false),
        h("h2", {}, "Actions"),
        tool.actions.length
          ? paged(tool.actions, actionTable, place)
          : empty("It has no actions yet", "They are captured when the tool connects."),
        definition &&
          h("details", {}, h("summary", {}, "Definition"), block(pretty(definition), "Definition")),
      ];
    },
  );
  return [h("a", { class: "back", href: href("tools") }, "← All tools"), page.element];
}

/**
 * @param {Action[]} actions
 * @returns {HTMLElement}
 */
function actionTable(actions) {
  const rows = actions.map(({ id, description, effect }) => [
    [
      h("a", { href: href("call", { id }), title: `Try ${visible(id)}` }, actionId(id)),
      h("p", { class: "muted clamp" }, description),
    ],
    effectBadge(effect),
  ]);
  return table(
    "Actions",
    [
      ["Action", "lead"],
      ["Effect", "numeric"],
    ],
    rows,
  );
}
