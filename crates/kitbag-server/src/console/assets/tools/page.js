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
  button,
  effectBadge,
  empty,
  heading,
  notice,
  paged,
  prose,
  table,
  time,
} from "../lib/widgets.js";
import { addTool } from "./add.js";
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
function state({ status, type, health, personal, missingSecrets = [] }) {
  if (status === "disabled") return badge("switched off");
  if (status !== "connected") return badge(status, "warn");
  if (missingSecrets.length) return badge("lacks a secret", "warn");
  if (personal) return badge("own accounts", "info");
  if (!health || !type.startsWith("mcp")) return badge("ready", "good");
  const isWell = health.state === "idle" || health.state === "running";
  return badge(health.state, isWell ? "good" : health.state === "failed" ? "bad" : "warn");
}

/**
 * @param {Tool} tool
 * @returns {string} what keeps it from working, if anything does
 */
function lack({ status, reason, login, operatorOnly, missingSecrets = [] }) {
  const names = missingSecrets.map(({ name }) => `\`${name}\``).join(" and ");
  if (status === "connected") return names && `Calls go without ${names} until it is given.`;
  const cause = names
    ? `It lacks ${names}.`
    : (reason ?? (login && status === "disconnected" ? "It waits for a login." : ""));
  return [cause, operatorOnly && "Only the server's operator can switch it on."].filter(Boolean).join("\n");
}

/**
 * @param {Visit} visit
 * @returns {Child}
 */
function allTools({ signal, who }) {
  const [place, { admin }] = [{ first: 0 }, who.token];
  /** @type {(tool: Tool) => Child[]} */
  const row = (tool) => {
    const trouble = lack(tool) || (tool.health?.lastError && `Last error: ${tool.health.lastError.message}`);
    const cells = [
      [
        h("a", { class: "id", href: href("tools", { id: tool.id }), "data-key": tool.id }, tool.id),
        h("p", { class: "muted clamp" }, tool.description),
      ],
      tool.type,
      [
        h("div", { class: "controls" }, state(tool), tool.health?.drifted && badge("changed", "info")),
        trouble && h("p", { class: "small muted clamp two" }, prose(trouble)),
      ],
      number(tool.actionCount),
    ];
    return admin ? [...cells, h("div", { class: "controls end" }, controls(tool, reload))] : cells;
  };
  /** @type {[string, string?][]} */
  const columns = [
    ["Tool", "lead"],
    ["Type", "wide muted"],
    ["State", "state"],
    ["Actions", "wide numeric"],
  ];
  if (admin) columns.push(["Manage", "manage"]);
  /** @type {(label: string) => HTMLElement} */
  const adder = (label) => button(label, () => addTool(who).finally(reload), { class: "primary" });
  const importer = who.features.agents && h("a", { href: href("agents") }, "or import your agents' servers");
  const none = admin
    ? empty(
        "There are no tools yet",
        "A tool is an MCP server, an API, a program or a folder.",
        adder("Add your first tool"),
        importer,
      )
    : empty("There are no tools yet", "Your loadout grants none. Ask an admin to widen it.");
  const { element, reload } = region(
    /** @returns {Promise<Tool[]>} */
    () => list("toolbox/tools", "tools", {}, signal),
    (tools) =>
      tools.length ? paged(tools, (shown) => table("Tools", columns, shown.map(row)), place) : none,
  );
  poll(signal, reload);
  const about = admin
    ? "Every tool of the catalog, and how it is doing."
    : `What the loadout ${who.token.loadout} grants.`;
  return [heading("Tools", about, admin && adder("Add a tool")), element];
}

/**
 * @param {string} id
 * @param {Visit} visit
 * @returns {Child}
 */
function oneTool(id, { signal, who: { token } }) {
  const place = { first: 0 };
  const drift = token.admin ? driftSection(id, () => page.reload()) : null;
  const source = h("details");
  /** @type {ReturnType<typeof region>} */
  const page = region(
    /** @returns {Promise<Tool & {actions: Action[]}>} */
    () => get("toolbox/tools", { id }, signal),
    (tool, reload) => {
      const { health, definition } = tool;
      const facts = [
        tool.type,
        count(tool.actionCount, "action"),
        health?.restarts && count(health.restarts, "restart"),
      ];
      source.replaceChildren(h("summary", {}, "Definition"), block(pretty(definition), "Definition"));
      return [
        heading(tool.id, tool.description, token.admin && controls(tool, reload)),
        h(
          "div",
          { class: "controls" },
          state(tool),
          h("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
        ),
        lack(tool) && notice("warn", lack(tool)),
        health?.lastError && [
          h("h2", {}, "Last error, on ", time(health.lastError.time)),
          block(health.lastError.message, "Last error"),
        ],
        tool.status === "connected" &&
          !tool.system &&
          !tool.operatorOnly &&
          drift?.(health?.drifted ?? false),
        tool.operatorOnly &&
          health?.drifted &&
          notice("info", "Its source has changed. The server's operator can accept that."),
        h("h2", {}, "Actions"),
        tool.actions.length
          ? paged(tool.actions, actionTable, place)
          : empty("It has no actions yet", "They are captured when the tool connects."),
        definition && source,
      ];
    },
  );
  poll(signal, page.reload);
  return [h("a", { class: "back", href: href("tools") }, "← All tools"), page.element];
}

/**
 * @param {Action[]} actions
 * @returns {HTMLElement}
 */
function actionTable(actions) {
  const rows = actions.map(({ id, description, effect }) => [
    [
      h("a", { href: href("call", { id }), title: `Try ${visible(id)}`, "data-key": id }, actionId(id)),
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
