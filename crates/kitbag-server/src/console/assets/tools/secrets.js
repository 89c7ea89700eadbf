// Asks for secrets, and sends them in the shape that the server takes.

import { Problem } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { field, line } from "../lib/forms.js";

const KINDS = {
  env: { member: "env", about: "An environment variable." },
  header: {
    member: "headers",
    about: "A header's value, with a prefix such as Bearer unless the API's document names one.",
  },
  query: { member: "query", about: "A query parameter." },
  oauth: { member: "oauth", about: "The OAuth client's secret." },
};

/**
 * @param {[SecretSlot, string][]} values
 * @returns {Record<string, Record<string, string>>}
 */
export function credentialsOf(values) {
  /** @type {Record<string, Record<string, string>>} */
  const credentials = {};
  for (const [{ kind, name }, value] of values) {
    const { member } = KINDS[kind];
    credentials[member] = { ...credentials[member], [kind === "oauth" ? "clientSecret" : name]: value };
  }
  return credentials;
}

/**
 * A secret that is left empty keeps its value. The server says which ones cannot be left out.
 * @param {{title: string, about: string, secrets: SecretSlot[], missing: SecretSlot[], mayBeEmpty?: boolean}} question
 * @param {(credentials: object, signal: AbortSignal) => Promise<unknown>} store
 * @returns {Promise<boolean>} whether they were stored
 */
export function askForSecrets({ title, about, secrets, missing, mayBeEmpty }, store) {
  const inputs = secrets.map(({ name }) =>
    line({
      type: "password",
      placeholder: missing.some((slot) => slot.name === name) ? "" : "Stored. Type to replace it",
    }),
  );
  const body = [
    h("p", { class: "muted" }, `${about} Secrets are stored encrypted, and are never shown again.`),
    secrets.map(({ kind, name }, at) => field(name, inputs[at], KINDS[kind].about)),
  ];
  return ask({ title, body, verb: "Connect", canAbort: true }, (signal) => {
    /** @type {[SecretSlot, string][]} */
    const all = secrets.map((slot, at) => [slot, inputs[at].value.trim()]);
    const given = all.filter(([, value]) => value);
    if (!given.length && !mayBeEmpty) throw new Problem("No secret was given.", "Type one, or cancel.");
    return store(credentialsOf(given), signal);
  });
}
