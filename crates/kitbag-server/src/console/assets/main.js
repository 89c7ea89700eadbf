// Starts the console: signs in, and then shows it.

import { events, get, hasToken, Problem, send, setToken } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { shell } from "./shell.js";
import { signIn } from "./sign-in.js";

let session = new AbortController();

/**
 * @param {string} [token] in place of the one that the tab holds
 * @returns {Promise<void>}
 */
async function enter(token) {
  if (token) setToken(token);
  /** @type {Overview} */
  const overview = await get("toolbox", { limit: 1 });
  session = new AbortController();
  events.addEventListener("expired", expire, { signal: session.signal });
  shell(overview, session.signal, signOut);
}

/**
 * @param {unknown} [why]
 * @returns {void}
 */
function showSignIn(why) {
  session.abort();
  document.title = "Sign in · Kitbag";
  fill(document.body, signIn(enter, why));
  document.querySelector("input")?.focus();
}

/** @returns {void} */
function expire() {
  setToken(null);
  showSignIn(new Problem("Your token has expired, or was revoked."));
}

/**
 * Loads the page anew, so that nothing of this owner stays in memory.
 * @returns {void}
 */
function signOut() {
  setToken(null);
  location.replace(location.pathname);
}

/**
 * The link of `kitbag ui` has a code that is good once, and is traded for a token.
 * @returns {Promise<void>}
 */
async function start() {
  const code = /^#code=(.+)$/.exec(location.hash)?.[1];
  if (code) {
    history.replaceState(null, "", location.pathname);
    try {
      /** @type {{token: string}} */
      const { token } = await send("POST", "console/sign-in", { code });
      setToken(token);
    } catch (error) {
      if (!hasToken()) throw error;
    }
  }
  return hasToken() ? enter() : showSignIn();
}

addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());
start().catch(showSignIn);
