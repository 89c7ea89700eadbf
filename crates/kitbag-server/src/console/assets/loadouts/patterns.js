// Entries with `*`, which stands for any run of characters.

/**
 * @param {string} entry
 * @returns {boolean}
 */
export function isPattern(entry) {
  return entry.includes("*");
}

/**
 * @param {string} id of an action
 * @returns {string}
 */
export function toolOf(id) {
  return id.slice(0, id.indexOf("."));
}

/**
 * @param {string[]} pieces the text between a pattern's stars
 * @param {string} text
 * @returns {number[] | undefined} where each piece starts, if the pattern fits
 */
function places(pieces, text) {
  const [first, last] = [pieces[0], pieces[pieces.length - 1]];
  if (!text.startsWith(first) || !text.endsWith(last)) return undefined;
  const starts = [0];
  let at = first.length;
  for (const piece of pieces.slice(1, -1)) {
    const found = text.indexOf(piece, at);
    if (found < 0) return undefined;
    starts.push(found);
    at = found + piece.length;
  }
  return at <= text.length - last.length ? [...starts, text.length - last.length] : undefined;
}

/**
 * @param {string} entry of a loadout
 * @param {string} id of an action
 * @returns {boolean} whether the entry names it, as the gate decides that
 */
export function names(entry, id) {
  return isPattern(entry) ? places(entry.split("*"), id) !== undefined : entry === id || entry === toolOf(id);
}

/**
 * @param {string} entry
 * @param {string} tool
 * @returns {boolean} whether it names every action that the tool could have
 */
export function covers(entry, tool) {
  return names(entry, `${tool}.\0`);
}

/**
 * The gate matches patterns case-sensitively, but the filter does not.
 * @param {string} pattern
 * @param {string} id
 * @returns {string | undefined} the pattern in the case that makes it fit `id`, if any does
 */
export function spelledFor(pattern, id) {
  if (names(pattern, id)) return pattern;
  /** @type {(text: string) => string} */
  const lower = (text) => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const pieces = lower(pattern).split("*");
  return places(pieces, lower(id))
    ?.map((start, at) => id.slice(start, start + pieces[at].length))
    .join("*");
}
