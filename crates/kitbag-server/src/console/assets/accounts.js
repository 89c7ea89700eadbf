// A person's own accounts, and the agents that act for them.

import { get, Problem, send } from "./lib/api.js";
import { confirmLoss } from "./lib/dialog.js";
import { h } from "./lib/dom.js";
import { visible } from "./lib/format.js";
import { poll, region } from "./lib/region.js";
import {
  badge,
  button,
  empty,
  failure,
  heading,
  itemButton,
  notice,
  section,
  table,
  time,
  toast,
} from "./lib/widgets.js";
import { logIn } from "./redirects.js";
import { askForSecrets } from "./tools/secrets.js";

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function accountsPage({ params, signal, who: { token } }) {
  const title = heading(
    "My accounts",
    "These tools act as you, with your own account. Nobody else can use it.",
  );
  if ((params.get("person") ?? token.person) !== token.person) {
    const message = `This link was made for somebody other than ${token.name}.`;
    return [title, failure(new Problem(message, "Use the link that your own agent gives you."))];
  }
  /** @returns {Promise<{accounts: Account[], signIns: SignIn[]}>} */
  const load = () => get("toolbox/accounts", {}, signal);
  const { element, reload } = region(load, ({ accounts, signIns }, again) => {
    const wanted = accounts.find(({ tool }) => tool === params.get("tool"));
    const rows = accounts.map((account) => accountRow(account, again));
    return [
      wanted?.connected && notice("good", `\`${wanted.tool}\` is connected. You can go back to your agent.`),
      wanted?.connected === false && notice("info", `Your agent needs your account for \`${wanted.tool}\`.`),
      rows.length
        ? h(
            "div",
            { class: "card" },
            table("Accounts", [["Tool", "lead"], ["State"], ["Manage", "manage"]], rows),
          )
        : empty("None of your tools needs an account", "They all run with the team's credentials."),
      section("Agents that act as you", null, agents(signIns, again)),
    ];
  });
  poll(signal, reload);
  return [title, element];
}

/**
 * @param {Account} account
 * @param {() => Promise<void>} reload
 * @returns {Child[]}
 */
function accountRow({ tool: id, description, origins, secrets, login, connected }, reload) {
  const destination = origins.length
    ? `It is sent to ${origins.join(" and ")}.`
    : "It goes to a program on the server.";
  /** @type {(credentials: object, signal: AbortSignal) => Promise<unknown>} */
  const store = (credentials, signal) => send("PUT", "toolbox/accounts", { id, credentials }, signal);
  /** @returns {Promise<void>} */
  const paste = async () => {
    const question = {
      title: `Connect your ${id}`,
      about: `Give your own token. ${destination}`,
      secrets,
      missing: connected ? [] : secrets,
    };
    if (await askForSecrets(question, store)) toast(`Connected your account for \`${id}\`.`);
  };
  /** @type {(label: string, work: () => Promise<unknown>) => HTMLElement} */
  const control = (label, work) => itemButton(label, id, work, reload);
  const consequence =
    "Your token or login is deleted, and your agents cannot call the tool until you connect it again.";
  const controls = [
    secrets.length > 0 && control(connected ? "Replace" : "Connect", paste),
    login && control("Log in", () => logIn("account", id)),
    connected &&
      control("Disconnect", () =>
        confirmLoss("Disconnect", id, consequence, () => send("DELETE", "toolbox/accounts", { id })),
      ),
  ];
  return [
    [
      h("span", { class: "id" }, id),
      h("p", { class: "muted clamp" }, description),
      h("p", { class: "muted" }, origins.join(", ")),
    ],
    connected ? badge("connected", "good") : badge("not connected", "warn"),
    h("div", { class: "controls end" }, controls),
  ];
}

/**
 * @param {SignIn[]} signIns
 * @param {() => Promise<void>} reload
 * @returns {HTMLElement}
 */
function agents(signIns, reload) {
  if (!signIns.length)
    return empty("No agent has signed in as you", `Give one the URL \`${new URL("mcp", location.href)}\`.`);
  const rows = signIns.map(({ id, client, loadout, created }) => [
    visible(client),
    loadout ?? "Every tool",
    time(created),
    button("Sign it out", () => send("DELETE", "toolbox/sign-ins", { id }).finally(reload), {
      "aria-label": `Sign out ${client}`,
    }),
  ]);
  return h(
    "div",
    { class: "card" },
    table("Agents", [["Agent"], ["Loadout"], ["Since", "wide muted"], ["Manage", "manage"]], rows),
  );
}
