// The agents on this machine: importing their servers, and installing Kitbag into them.

import { get, overview, Problem, send } from "./lib/api.js";
import { ask, tell } from "./lib/dialog.js";
import { fill, h } from "./lib/dom.js";
import { count, visible } from "./lib/format.js";
import { checkbox, field, loadoutSelect } from "./lib/forms.js";
import { poll, region } from "./lib/region.js";
import { badge, block, failure, heading, itemButton, notice, prose, table, toast } from "./lib/widgets.js";

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function agentsPage({ signal }) {
  /** @returns {Promise<{agents: Agent[]}>} */
  const load = () => get("toolbox/agents", {}, signal);
  const { element, reload } = region(load, ({ agents }, again) => {
    const rows = agents
      .toSorted((a, b) => Number(b.exists) - Number(a.exists))
      .map((agent) => row(agent, again));
    return h(
      "div",
      { class: "card" },
      table(
        "Agents",
        [
          ["Agent", "lead"],
          ["State", "state"],
          ["Manage", "manage"],
        ],
        rows,
      ),
    );
  });
  poll(signal, reload);
  return [
    heading("Agents", "Bring their servers into the catalog, and give them Kitbag in their place."),
    element,
  ];
}

/**
 * @param {Agent} agent
 * @param {() => Promise<void>} reload
 * @returns {Child[]}
 */
function row({ client, path, exists, servers, installed, error }, reload) {
  /** @type {(label: string, work: (client: string) => Promise<unknown>) => HTMLElement} */
  const control = (label, work) => itemButton(label, client, () => work(client), reload);
  const own = servers.length
    ? `${count(servers.length, "server")}: ${visible(servers.join(", "))}`
    : exists
      ? "No servers of its own"
      : "No config yet";
  const controls = [
    servers.length > 0 && control("Import", importFrom),
    control(installed ? "Change" : "Install", install),
    installed && control("Uninstall", uninstall),
  ];
  return [
    [h("span", { class: "id", title: path }, client), h("p", { class: "muted clamp" }, error ? "" : own)],
    error
      ? [badge("unreadable", "bad"), h("p", { class: "small muted" }, prose(error))]
      : installed
        ? [badge("installed", "good"), h("p", { class: "small muted" }, prose(`It gets ${installed}.`))]
        : badge("not installed"),
    !error && h("div", { class: "controls end" }, controls),
  ];
}

/**
 * @param {AgentReport} report
 * @returns {Child}
 */
function shown({ lines, warnings }) {
  const changes = lines.length
    ? block(visible(lines.join("\n")), "Changes")
    : h("p", { class: "muted" }, "Nothing changes.");
  return [changes, warnings.map((warning) => notice("warn", warning))];
}

/**
 * Previews a change, and again whenever an option changes. The server makes the change only if it still matches the preview.
 * @param {{title: string, verb: string, options: Child}} question
 * @param {string} client
 * @param {() => object} change
 * @returns {Promise<AgentReport | undefined>} how it went, if it was made
 */
async function review({ title, verb, options }, client, change) {
  const preview = h("div", { class: "stack" });
  /** @type {AgentReport | undefined} */
  let read;
  let latest = 0;

  /** @returns {Promise<void>} */
  async function load() {
    const turn = (latest += 1);
    read = undefined;
    try {
      /** @type {AgentReport} */
      const report = await send("POST", "toolbox/agents", { client, change: change() });
      if (turn === latest) fill(preview, shown((read = report)));
    } catch (error) {
      if (turn === latest) fill(preview, failure(error));
    }
  }

  await load();
  const body = [h("div", { class: "stack", change: load }, options), preview];
  const isDone = await ask({ title, body, verb, isWide: true }, async () => {
    /** @type {AgentReport} */
    const report = await send("POST", "toolbox/agents", { client, change: change(), agreed: read });
    fill(preview, shown((read = report)));
    if (!report.done)
      throw new Problem("This differs from what was shown, so nothing was done.", "Read it again first.");
  });
  return isDone ? read : undefined;
}

/**
 * @param {string} client
 * @returns {Promise<void>}
 */
async function importFrom(client) {
  const options = h(
    "p",
    {},
    "Each server is started once, to see what it offers. Its tokens go into the vault, and the config keeps its entries.",
  );
  const report = await review({ title: `Import from ${client}`, verb: "Import", options }, client, () => ({
    type: "import",
  }));
  if (report) tell(`Imported from ${client}`, shown(report));
}

/**
 * @param {string} client
 * @returns {Promise<void>}
 */
async function install(client) {
  const loadout = loadoutSelect((await overview()).loadouts, "None: every connected tool");
  const replace = checkbox("Take out its entries that were imported", false, "Uninstalling puts them back.");
  const question = {
    title: `Install into ${client}`,
    verb: "Install",
    options: [field("Loadout", loadout), replace.element],
  };
  const change = () => ({ type: "install", loadout: loadout.value || null, replace: replace.box.checked });
  if (await review(question, client, change))
    toast(`Installed Kitbag in ${client}. Restart it to see the tools.`);
}

/**
 * @param {string} client
 * @returns {Promise<void>}
 */
async function uninstall(client) {
  const question = { title: `Uninstall from ${client}`, verb: "Uninstall", options: null };
  if (await review(question, client, () => ({ type: "uninstall" }))) toast(`Took Kitbag out of ${client}.`);
}
