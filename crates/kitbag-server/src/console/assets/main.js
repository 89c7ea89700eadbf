// Starts the console: signs in, and then shows it.

import { events, hasToken, overview, Problem, revokeToken, send, setToken } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { keepFor } from "./lib/kept.js";
import { ignoreRepeatedPresses, toast, toasts } from "./lib/widgets.js";
import { comeBack } from "./redirects.js";
import { shell } from "./shell.js";
import { signIn } from "./sign-in.js";

let session = new AbortController();

/**
 * @param {string} [token] in place of the one that the tab holds
 * @returns {Promise<void>}
 */
async function enter(token) {
  if (token) setToken(token);
  const who = await overview();
  keepFor(who);
  session = new AbortController();
  events.addEventListener("expired", expire, { signal: session.signal });
  shell(who, session.signal, (next) => signOut(who, next));
}

/**
 * @param {unknown} [why]
 * @returns {void}
 */
function showSignIn(why) {
  session.abort();
  document.title = "Sign in · Kitbag";
  fill(toasts);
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
 * @param {Overview} who
 * @param {string} next the address to open after the next sign-in
 * @returns {Promise<void>}
 */
async function signOut({ token }, next) {
  session.abort();
  // The tab forgets the token even if the server cannot be told.
  if (token.person) await revokeToken().catch(() => {});
  setToken(null);
  history.replaceState(null, "", location.pathname + next);
  location.reload();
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
  await comeBack().catch((error) => (hasToken() ? toast(error) : Promise.reject(error)));
  return hasToken() ? enter() : showSignIn();
}

ignoreRepeatedPresses();
addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());
start().catch(showSignIn);
