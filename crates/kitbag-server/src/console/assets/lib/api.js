// The REST routes, and the token that opens them. It lives as long as the tab.

import { queryString } from "./dom.js";
import { parse, stringify } from "./json.js";

const TOKEN = "kitbag.token";
const PAGE = 500;

/** A refusal or a failure, with the next step. */
export class Problem extends Error {
  /**
   * @param {string} message
   * @param {string} [hint]
   * @param {number} [status] 0 if the server did not answer
   */
  constructor(message, hint = "", status = 0) {
    super(message);
    this.hint = hint;
    this.status = status;
  }
}

/** Sends `expired` when the server stops taking the token, and `approvals` when those may have changed. */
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
    if (signal?.aborted) throw error;
    throw new Problem("The server does not answer.", "Check that Kitbag is still running.");
  }
  if (response.ok) return /** @type {T} */ (parse(text));
  if (response.status === 401) events.dispatchEvent(new Event("expired"));
  const isProblem = response.headers.get("content-type")?.includes("problem+json");
  const { detail, hint } = isProblem ? JSON.parse(text) : { detail: "", hint: "" };
  throw new Problem(
    detail || `The server answered with status ${response.status}.`,
    hint ?? "",
    response.status,
  );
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
 * Reads a list page by page, to its end or until it has `most` items.
 * @template T
 * @param {string} path
 * @param {string} member the list's name in each page
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @param {number} [most]
 * @returns {Promise<{items: T[], isWhole: boolean}>}
 */
export async function list(path, member, query, signal, most = Infinity) {
  /** @type {T[]} */
  let items = [];
  /** @type {string | undefined} */
  let cursor;
  do {
    /** @type {Record<string, T[]> & {nextCursor?: string}} */
    const page = await get(path, { ...query, limit: Math.min(PAGE, most - items.length), cursor }, signal);
    items = items.concat(page[member]);
    cursor = page.nextCursor;
  } while (cursor && items.length < most);
  return { items, isWhole: !cursor };
}
