// Connecting, switching off and restarting a tool.

import { send } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { button, field, toast } from "../lib/widgets.js";

const KINDS = {
  env: { member: "env", about: "An environment variable" },
  header: { member: "headers", about: "A header's whole value, with any prefix such as Bearer" },
  query: { member: "query", about: "A query parameter" },
  oauth: { member: "oauth", about: "The OAuth client's secret" },
};

/**
 * @param {Tool} tool
 * @param {() => Promise<void>} reload
 * @returns {Child}
 */
export function controls(tool, reload) {
  const { id, status } = tool;
  if (tool.system) return null;
  /** @type {(label: string, key: string, work: () => Promise<unknown>) => HTMLElement} */
  const control = (label, key, work) =>
    button(label, () => work().finally(reload), {
      "aria-label": `${label} ${id}`,
      "data-key": `${key} ${id}`,
    });
  if (status !== "connected")
    return control(status === "disabled" ? "Switch on" : "Connect", "power", () => connect(tool));
  const restart = control("Restart", "restart", async () => {
    await send("POST", "toolbox/tools/restart", { id });
    toast(`The next call of \`${id}\` starts a new server.`);
  });
  const switchOff = control("Switch off", "power", async () => {
    await send("PATCH", "toolbox/tools", { id, status: "disabled" });
    toast(`Switched \`${id}\` off. Its secrets are kept.`);
  });
  return [tool.type.startsWith("mcp") && restart, switchOff];
}

/**
 * Asks for the secrets that the tool lacks, if there are any.
 * @param {Tool} tool
 * @returns {Promise<void>}
 */
async function connect({ id, missingSecrets = [] }) {
  const inputs = missingSecrets.map(() =>
    h("input", { type: "password", autocomplete: "off", required: true }),
  );

  /** @returns {Promise<void>} */
  async function work() {
    /** @type {Record<string, Record<string, string>>} */
    const credentials = {};
    missingSecrets.forEach(({ kind, name }, at) => {
      const { member } = KINDS[kind];
      credentials[member] = {
        ...credentials[member],
        [kind === "oauth" ? "clientSecret" : name]: inputs[at].value,
      };
    });
    /** @type {Tool} */
    const now = await send("PATCH", "toolbox/tools", {
      id,
      status: "connected",
      credentials: inputs.length ? credentials : undefined,
    });
    toast(
      now.status === "connected"
        ? `Connected \`${id}\`.`
        : new Error(now.reason ?? `\`${id}\` is ${now.status}.`),
    );
  }

  if (!inputs.length) return work();
  const body = [
    h("p", { class: "muted" }, "Secrets are stored encrypted, and are never shown again."),
    missingSecrets.map(({ kind, name }, at) => field(name, inputs[at], KINDS[kind].about)),
  ];
  await ask({ title: `Connect ${id}`, body, verb: "Connect" }, work);
}
