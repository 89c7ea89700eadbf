// Requests to the REST routes, and their token, which is kept for as long as the tab is open.

import { queryString } from "./dom.js";
import { parse, stringify } from "./json.js";

const TOKEN = "kitbag.token";
const PAGE = 500;

/** A refusal or a failure, with the next step. */
export class Problem extends Error {
  /**
   * @param {string} message
   * @param {string} [hint]
   * @param {string} [code] Kitbag's own, `unreachable`, or `warning` for something that was done all the same
   */
  constructor(message, hint = "", code = "") {
    super(message);
    this.hint = hint;
    this.code = code;
  }
}

/**
 * @param {unknown} error
 * @param {string} code
 * @returns {error is Problem}
 */
export function hasCode(error, code) {
  return error instanceof Problem && error.code === code;
}

/**
 * Sends `expired` when the server stops taking the token, `reachable` or `unreachable` after each request,
 * `approvals` when those may have changed, and `revision` when the catalog has.
 */
export const events = new EventTarget();

/** @returns {boolean} */
export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/**
 * @param {string | null} token
 * @returns {void}
 */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
}

/**
 * @template T
 * @param {"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} path relative, so that a proxy may serve Kitbag under a prefix
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function send(method, path, body, signal) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = new Headers(body && { "content-type": "application/json" });
  if (token) headers.set("authorization", `Bearer ${token}`);
  let response, text;
  try {
    response = await fetch(path, {
      method,
      headers,
      body: body && stringify(body),
      signal,
      cache: "no-store",
    });
    text = await response.text();
  } catch (error) {
    throw signal?.aborted ? error : unreachable(method);
  }
  // A proxy answers in its own way when the server behind it is down.
  if (!response.ok && !response.headers.get("content-type")?.includes("problem+json"))
    throw unreachable(method);
  events.dispatchEvent(new Event("reachable"));
  if (response.ok) return /** @type {T} */ (parse(text));
  if (response.status === 401 && token === sessionStorage.getItem(TOKEN))
    events.dispatchEvent(new Event("expired"));
  /** @type {{detail: string, code: string, hint: string | null, plainHint?: string}} */
  const { detail, code, hint, plainHint } = JSON.parse(text);
  throw new Problem(detail, plainHint ?? hint ?? "", code);
}

/**
 * @param {string} method
 * @returns {Problem}
 */
function unreachable(method) {
  events.dispatchEvent(new Event("unreachable"));
  const doubt = method === "GET" ? "" : " The request may have arrived, so look before you repeat it.";
  return new Problem(
    "Cannot reach the server.",
    `Check that Kitbag is still running.${doubt}`,
    "unreachable",
  );
}

/**
 * Ends the sign-in that the tab's token belongs to.
 * @returns {Promise<void>}
 */
export async function revokeToken() {
  const body = new URLSearchParams({ token: sessionStorage.getItem(TOKEN) ?? "" });
  await fetch("oauth/revoke", { method: "POST", body });
}

/**
 * @template T
 * @param {string} path
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export function get(path, query = {}, signal) {
  return send("GET", path + queryString(query), undefined, signal);
}

/**
 * Reads a list page by page, to its end.
 * @template T
 * @param {string} path
 * @param {string} member the list's name in each page
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<T[]>}
 */
export async function list(path, member, query, signal) {
  /** @type {T[]} */
  let items = [];
  /** @type {string | undefined} */
  let cursor;
  do {
    /** @type {Record<string, T[]> & {nextCursor?: string}} */
    const page = await get(path, { ...query, limit: PAGE, cursor }, signal);
    items = items.concat(page[member]);
    cursor = page.nextCursor;
  } while (cursor);
  return items;
}

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<Overview>}
 */
export function overview(signal) {
  return get("toolbox", { limit: 1 }, signal);
}
