// Leaves for another site's page and comes back: to sign in with the team's provider, or to log in to a tool.

import { Problem, send, setToken } from "./lib/api.js";
import { queryString } from "./lib/dom.js";
import { toast } from "./lib/widgets.js";

const PENDING = "kitbag.login";
const CLIENT = "console";

/**
 * The login that the tab has left the console for.
 * @typedef {{kind: "sign-in", state: string, verifier: string} | {kind: "tool" | "account", id: string}} PendingLogin
 */

const ROUTES = { tool: "toolbox/oauth", account: "toolbox/accounts" };

/** @returns {string} the address that leads back here */
export function redirectUri() {
  return new URL("callback", location.href).href;
}

/**
 * @param {PendingLogin} pending
 * @param {string} url
 * @returns {void}
 */
function leave(pending, url) {
  sessionStorage.setItem(PENDING, JSON.stringify({ pending, from: location.hash }));
  location.assign(url);
}

/**
 * @param {Uint8Array} bytes
 * @returns {string}
 */
function base64url(bytes) {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

/** @returns {Promise<void>} */
export async function signInWithProvider() {
  const [state, verifier] = [16, 32].map((length) =>
    base64url(crypto.getRandomValues(new Uint8Array(length))),
  );
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  const query = {
    response_type: "code",
    client_id: CLIENT,
    code_challenge: base64url(new Uint8Array(digest)),
    code_challenge_method: "S256",
    state,
    owner: new URLSearchParams(location.hash.split("?")[1]).get("owner"),
  };
  leave({ kind: "sign-in", state, verifier }, `oauth/authorize${queryString(query)}`);
}

/**
 * @param {"tool" | "account"} kind whether the login is the tool's own, or the person's
 * @param {string} id
 * @returns {Promise<void>}
 */
export async function logIn(kind, id) {
  /** @type {{authorizationUrl?: string}} */
  const { authorizationUrl } = await send("POST", `${ROUTES[kind]}/authorize`, {
    id,
    redirectUri: kind === "tool" ? redirectUri() : undefined,
  });
  if (authorizationUrl) leave({ kind, id }, authorizationUrl);
  else toast(`Logged in to \`${id}\`.`);
}

/**
 * Finishes the pending login, if the browser has just come back from it.
 * @returns {Promise<void>}
 */
export async function comeBack() {
  const query = /^#\/return\?(.*)$/s.exec(location.hash)?.[1];
  if (query === undefined) return;
  /** @type {{pending?: PendingLogin, from?: string}} */
  const { pending, from = "" } = JSON.parse(sessionStorage.getItem(PENDING) ?? "{}");
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, "", location.pathname + from);
  const answer = new URLSearchParams(query);
  if (!pending || (pending.kind === "sign-in" && answer.get("state") !== pending.state))
    throw new Problem("This login was not begun in this tab.", "Start it again from here.");
  if (pending.kind !== "sign-in") {
    await send("POST", `${ROUTES[pending.kind]}/callback`, {
      id: pending.id,
      url: `${redirectUri()}?${query}`,
    });
    return toast(`Logged in to \`${pending.id}\`.`);
  }
  const code = answer.get("code");
  if (!code) throw new Problem("You have not signed in.");
  const form = { grant_type: "authorization_code", client_id: CLIENT, code, code_verifier: pending.verifier };
  /** @type {{access_token?: string, error_description?: string}} */
  const issued = await (
    await fetch("oauth/token", { method: "POST", body: new URLSearchParams(form) })
  ).json();
  if (!issued.access_token) throw new Problem("You are not signed in.", issued.error_description);
  setToken(issued.access_token);
}
