// The Access page: tokens, and also grants and people if the server has sign-in.

import { get, list, overview, send } from "./lib/api.js";
import { ask, confirmLoss, tell } from "./lib/dialog.js";
import { h } from "./lib/dom.js";
import { visible } from "./lib/format.js";
import { field, line, loadoutSelect, select } from "./lib/forms.js";
import { poll, region } from "./lib/region.js";
import {
  badge,
  block,
  button,
  empty,
  heading,
  paged,
  prose,
  section,
  table,
  time,
  toast,
} from "./lib/widgets.js";

const DAY_SECONDS = 86_400;
const ADMIN = "Admin: manage and call everything";

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function accessPage({ signal, who: { features } }) {
  const parts = features.signIn ? [grants, people, tokens] : [tokens];
  const about = features.signIn
    ? "What people are granted, and the tokens of machines."
    : "The tokens that a team server takes.";
  return [heading("Access", about), parts.map((part) => part(signal))];
}

/**
 * @template T
 * @param {{title: string, columns: [string, string?][], none: HTMLElement, adding?: [string, () => Promise<unknown>]}} about
 * @param {AbortSignal} signal
 * @param {() => Promise<T[]>} load
 * @param {(item: T, control: (label: string, name: string, work: () => Promise<unknown>) => HTMLElement) => Child[]} row
 * @returns {HTMLElement}
 */
function listing({ title, columns, none, adding }, signal, load, row) {
  /** @type {Parameters<typeof row>[1]} */
  const control = (label, name, work) =>
    button(label, () => work().finally(reload), { "aria-label": `${label} ${name}`, "data-key": name });
  const place = { first: 0 };
  /** @type {(shown: T[]) => HTMLElement} */
  const page = (shown) =>
    table(
      title,
      [...columns, ["Manage", "manage"]],
      shown.map((item) => row(item, control)),
    );
  const { element, reload } = region(load, (items) => (items.length ? paged(items, page, place) : none));
  poll(signal, reload);
  return section(title, adding && button(adding[0], () => adding[1]().finally(reload)), element);
}

/**
 * @param {string | null | undefined} loadout
 * @returns {{loadout: string} | {admin: true}}
 */
function role(loadout) {
  return loadout ? { loadout } : { admin: true };
}

/**
 * @param {string | null | undefined} loadout
 * @returns {HTMLElement}
 */
function roleBadge(loadout) {
  return loadout ? badge(loadout) : badge("admin", "warn");
}

/**
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
function grants(signal) {
  const none = empty("Nobody is granted anything", "Until somebody is, nobody can sign in.");
  return listing(
    { title: "Grants", columns: [["To", "lead"], ["Gives"]], none, adding: ["New grant", addGrant] },
    signal,
    async () => /** @type {{grants: Grant[]}} */ (await get("toolbox/grants", {}, signal)).grants,
    ({ to, loadout }, control) => {
      const consequence = "Whoever has this by no other grant loses it at their next call. That can be you.";
      const remove = () => send("DELETE", "toolbox/grants", { to, ...role(loadout) });
      const name = `${loadout ?? "admin"} from ${to}`;
      return [
        h("span", { class: "id" }, visible(to)),
        roleBadge(loadout),
        control("Remove", name, () => confirmLoss("Remove", name, consequence, remove)),
      ];
    },
  );
}

/** @returns {Promise<void>} */
async function addGrant() {
  const [to, given] = [
    line({ required: true, placeholder: "group:eng" }),
    loadoutSelect((await overview()).loadouts, ADMIN),
  ];
  const help = prose(
    "`group:NAME`, as your provider names it, or `user:ADDRESS`, which it has to have verified.",
  );
  await ask(
    { title: "New grant", body: [field("To", to, help), field("Loadout", given)], verb: "Grant" },
    () => send("POST", "toolbox/grants", { to: to.value.trim(), ...role(given.value) }),
  );
}

/**
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
function people(signal) {
  const none = empty("Nobody has signed in yet", "A person is listed from their first sign-in.");
  return listing(
    { title: "People", columns: [["Person", "lead"], ["Has"]], none },
    signal,
    /** @returns {Promise<Person[]>} */
    () => list("toolbox/people", "people", {}, signal),
    ({ id, name, admin, loadouts, removed }, control) => {
      const consequence =
        "They are shut out whatever they are granted. Their sign-ins end, and their accounts are deleted.";
      const toggle = () => send("PATCH", "toolbox/people", { name: id, removed: !removed });
      const roles = [...(admin ? [null] : []), ...loadouts].map(roleBadge);
      return [
        visible(name),
        h("div", { class: "controls" }, removed ? badge("removed", "bad") : roles.length ? roles : "Nothing"),
        removed
          ? control("Restore", name, toggle)
          : control("Remove", name, () => confirmLoss("Remove", name, consequence, toggle)),
      ];
    },
  );
}

/**
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
function tokens(signal) {
  const none = empty("There are no tokens", "A token lets a machine use one loadout, or manage everything.");
  return listing(
    {
      title: "Tokens",
      columns: [["Token", "lead"], ["Gives"], ["Expires", "wide muted"]],
      none,
      adding: ["New token", addToken],
    },
    signal,
    /** @returns {Promise<Token[]>} */
    () => list("toolbox/tokens", "tokens", {}, signal),
    ({ name, loadout, expires }, control) => {
      const revoke = () => send("DELETE", "toolbox/tokens", { name });
      const hasExpired = expires !== null && Date.parse(expires) <= Date.now();
      return [
        h("span", { class: "id" }, name),
        hasExpired ? badge("expired", "bad") : roleBadge(loadout),
        expires ? time(expires) : "Never",
        control("Revoke", name, () =>
          confirmLoss("Revoke", name, "Whoever holds it is refused from their next request.", revoke),
        ),
      ];
    },
  );
}

/** @returns {Promise<void>} */
async function addToken() {
  const [name, given] = [line({ required: true }), loadoutSelect((await overview()).loadouts, ADMIN)];
  const days = select(
    [
      ["1", "A day"],
      ["30", "30 days"],
      ["365", "A year"],
      ["", "Never"],
    ],
    "30",
  );
  const body = [field("Name", name), field("Loadout", given), field("Expires after", days)];
  let token = "";
  await ask({ title: "New token", body, verb: "Create" }, async () => {
    const wanted = {
      name: name.value.trim(),
      ...role(given.value),
      expiresIn: Number(days.value) * DAY_SECONDS || undefined,
    };
    token = /** @type {{token: string}} */ (await send("POST", "toolbox/tokens", wanted)).token;
  });
  if (!token) return;
  const copy = button("Copy", () => navigator.clipboard.writeText(token).then(() => toast("Copied.")));
  tell("Your new token", [
    h("p", {}, "Copy it now. It cannot be shown again."),
    block(token, "The token"),
    h("div", {}, copy),
  ]);
}
