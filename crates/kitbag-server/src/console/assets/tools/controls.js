// Connecting, switching off and restarting a tool.

import { Problem, send } from "../lib/api.js";
import { confirmLoss } from "../lib/dialog.js";
import { itemButton, toast } from "../lib/widgets.js";
import { logIn } from "../redirects.js";
import { edit, remove, rename } from "./edit.js";
import { askForSecrets } from "./secrets.js";

/**
 * @param {Tool} tool
 * @param {() => Promise<void>} reload
 * @returns {Child} the buttons that the tool needs now, and all the others too if it comes with its definition
 */
export function controls(tool, reload) {
  const { id, status, definition, operatorOnly, secrets = [], missingSecrets = [] } = tool;
  if (tool.system) return null;
  /** @type {(label: string, work: (tool: Tool) => Promise<unknown>, key?: string) => HTMLElement} */
  const control = (label, work, key) => itemButton(label, id, () => work(tool), reload, key);
  const [isOn, isLacking, maySetUp] = [status === "connected", missingSecrets.length > 0, !operatorOnly];
  const waitsForLogin = tool.login && status === "disconnected" && !isLacking;
  return [
    maySetUp && isLacking && control("Connect", giveSecrets, "secrets"),
    maySetUp &&
      definition &&
      !isLacking &&
      secrets.length > 0 &&
      control("Replace secrets", giveSecrets, "secrets"),
    maySetUp && tool.login && (waitsForLogin || definition) && control("Log in", () => logIn("tool", id)),
    maySetUp &&
      !isOn &&
      !isLacking &&
      !waitsForLogin &&
      control(status === "disabled" ? "Switch on" : "Connect", switchOn, "power"),
    isOn && tool.type.startsWith("mcp") && control("Restart", restart),
    isOn && control("Switch off", switchOff, "power"),
    definition && [maySetUp && [control("Edit", edit), control("Rename", rename)], control("Remove", remove)],
  ];
}

/**
 * @param {string} id
 * @param {object} [credentials]
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 */
async function connect(id, credentials, signal) {
  /** @type {Tool} */
  const now = await send("PATCH", "toolbox/tools", { id, status: "connected", credentials }, signal);
  if (now.status === "connected") toast(`Connected \`${id}\`.`);
  else if (now.login) toast(`\`${id}\` now waits for a login.`);
  else throw new Problem(now.reason ?? `\`${id}\` is ${now.status}.`);
}

/**
 * @param {Tool} tool
 * @returns {Promise<void>}
 */
function switchOn({ id }) {
  return connect(id);
}

/**
 * @param {Tool} tool
 * @returns {Promise<boolean>}
 */
function giveSecrets({ id, status, secrets = [], missingSecrets = [] }) {
  const about = "The tool is tried with them first.";
  const question = {
    title: `Connect ${id}`,
    about,
    secrets,
    missing: missingSecrets,
    mayBeEmpty: status !== "connected",
  };
  return askForSecrets(question, (credentials, signal) => connect(id, credentials, signal));
}

/**
 * @param {Tool} tool
 * @returns {Promise<void>}
 */
async function restart({ id }) {
  await send("POST", "toolbox/tools/restart", { id });
  toast(`The next call of \`${id}\` starts a new server.`);
}

/**
 * @param {Tool} tool
 * @returns {Promise<void>}
 */
async function switchOff({ id, operatorOnly }) {
  /** @returns {Promise<void>} */
  const work = async () => {
    await send("PATCH", "toolbox/tools", { id, status: "disabled" });
    toast(`Switched \`${id}\` off. Its secrets are kept.`);
  };
  const consequence =
    "You cannot switch it on again. It uses the server's own machine, so only the operator can.";
  await (operatorOnly ? confirmLoss("Switch off", id, consequence, work) : work());
}
