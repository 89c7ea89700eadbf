// JSON that stays as it was written: every digit of a number, and the order and repeats of keys.

/** JSON text that is written out as it is. */
export class Literal {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  /** @returns {number} */
  valueOf() {
    return Number(this.text);
  }
}

/** The source of each object and array that `parse` made. Never mutate those. @type {WeakMap<object, string>} */
const sources = new WeakMap();

/**
 * The tokens of valid JSON, as their starts and ends.
 * @param {string} text
 * @returns {Generator<[number, number]>}
 */
function* tokens(text) {
  const next = /["{}[\],:]|[^\s"{}[\],:]+/g;
  const quoteOrEscape = /"|\\./g;
  for (let found; (found = next.exec(text));) {
    if (found[0] === '"') {
      quoteOrEscape.lastIndex = next.lastIndex;
      while (quoteOrEscape.exec(text)?.[0].length === 2);
      next.lastIndex = quoteOrEscape.lastIndex;
    }
    yield [found.index, next.lastIndex];
  }
}

/**
 * As `JSON.parse`, but a number that JavaScript would write differently becomes a `Literal`.
 * @param {string} text
 * @returns {unknown}
 */
export function parse(text) {
  JSON.parse(text);
  /** @type {{start: number, items: unknown[]}[]} */
  const outer = [];
  let open = { start: 0, items: /** @type {unknown[]} */ ([]) };
  for (const [start, end] of tokens(text)) {
    const token = text.slice(start, end);
    if (token === "{" || token === "[") {
      outer.push(open);
      open = { start, items: [] };
    } else if (token === "}" || token === "]") {
      const value = token === "]" ? open.items : paired(open.items);
      sources.set(value, text.slice(open.start, end));
      open = outer.pop() ?? open;
      open.items.push(value);
    } else if (token !== "," && token !== ":") {
      const value = JSON.parse(token);
      open.items.push(typeof value === "number" && String(value) !== token ? new Literal(token) : value);
    }
  }
  return open.items[0];
}

/**
 * @param {unknown[]} items keys and values in turn
 * @returns {object} without a prototype, so that `__proto__` is a key like any other
 */
function paired(items) {
  const object = Object.create(null);
  for (let at = 0; at < items.length; at += 2) object[String(items[at])] = items[at + 1];
  return object;
}

/**
 * @param {unknown} value
 * @returns {string}
 */
export function stringify(value) {
  if (value instanceof Literal) return value.text;
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  const source = sources.get(value);
  if (source) return source;
  if (Array.isArray(value)) return `[${value.map(stringify).join(",")}]`;
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${stringify(member)}`).join(",")}}`;
}

/**
 * @param {unknown} value
 * @returns {string} indented by two spaces
 */
export function pretty(value) {
  const text = stringify(value);
  let [out, depth, previous] = ["", 0, ""];
  for (const [start, end] of tokens(text)) {
    const token = text.slice(start, end);
    const [opened, closes] = [previous === "{" || previous === "[", token === "}" || token === "]"];
    if (closes) depth -= 1;
    if (opened !== closes || previous === ",") out += `\n${"  ".repeat(depth)}`;
    out += token === ":" ? ": " : token;
    if (token === "{" || token === "[") depth += 1;
    previous = token;
  }
  return out;
}
