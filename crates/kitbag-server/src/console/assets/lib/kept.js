// What a person has typed and not sent. It outlives a visit to another page, but never passes to another person.

/** @type {Map<unknown, unknown>[]} */
const all = [];
let keeper = "";

/**
 * @template T
 * @returns {Map<string, T>}
 */
export function keptMap() {
  const map = new Map();
  all.push(map);
  return map;
}

/**
 * Forgets everything that was typed, unless the same person has signed in again.
 * @param {Overview} who
 * @returns {void}
 */
export function keepFor({ owner, token }) {
  const now = JSON.stringify([owner, token]);
  if (now !== keeper) all.forEach((map) => map.clear());
  keeper = now;
}
