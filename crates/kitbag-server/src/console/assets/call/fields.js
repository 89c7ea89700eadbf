// The controls for a JSON Schema. The server validates; these only turn what was typed into JSON.

import { Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { Literal, stringify } from "../lib/json.js";
import { field, select } from "../lib/widgets.js";

/**
 * `read` gives `undefined` for what was left empty, unless it is needed and has an empty value.
 * @typedef {{element: HTMLElement, read: (isNeeded: boolean) => unknown}} Field
 */

/** Objects that lie deeper are typed as JSON. */
const DEEPEST = 3;

/**
 * @param {string} text
 * @param {string} what
 * @returns {Literal}
 */
export function jsonOf(text, what) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Problem(`${what} is not valid JSON.`, error instanceof Error ? error.message : "");
  }
  return new Literal(text);
}

/**
 * @param {Schema} schema of an object
 * @param {string} path the names of the objects around it, each with a dot
 * @param {number} depth
 * @returns {Field}
 */
export function members(schema, path, depth) {
  const required = new Set(Array.isArray(schema.required) ? schema.required : []);
  const fields = Object.entries(schema.properties ?? {}).map(([name, inner]) => ({
    name,
    ...member(name, withoutNull(inner), required.has(name), path, depth),
  }));
  return {
    element: h(
      "div",
      { class: "stack" },
      fields.map(({ element }) => element),
    ),
    read(isNeeded) {
      const typed = fields.map(({ read }) => read(false));
      if (!isNeeded && typed.every((value) => value === undefined)) return undefined;
      return Object.fromEntries(
        fields.map(({ name, read }, at) => [name, required.has(name) ? read(true) : typed[at]]),
      );
    },
  };
}

/**
 * Many schemas say "optional" as a union with null.
 * @param {Schema | boolean} schema
 * @returns {Schema}
 */
function withoutNull(schema) {
  if (typeof schema !== "object" || !schema) return {};
  const others = Array.isArray(schema.anyOf) ? schema.anyOf.filter((branch) => branch?.type !== "null") : [];
  const merged = others.length === 1 ? { ...others[0], ...schema } : schema;
  const types = [merged.type].flat().filter((type) => type !== "null");
  return { ...merged, type: types.length === 1 ? types[0] : undefined };
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} isRequired
 * @param {string} path
 * @param {number} depth
 * @returns {Field}
 */
function member(name, schema, isRequired, path, depth) {
  const kind = typeof schema.type === "string" ? schema.type : schema.enum ? "choice" : "JSON";
  const label = [
    h("span", { class: "id" }, name),
    h("span", { class: "muted small" }, ` ${kind}${isRequired ? ", required" : ""}`),
  ];
  const help = typeof schema.description === "string" && schema.description;
  if (kind === "object" && Object.keys(schema.properties ?? {}).length && depth < DEEPEST) {
    const { element, read } = members(schema, `${path}${name}.`, depth + 1);
    return {
      element: h(
        "fieldset",
        { class: "stack" },
        h("legend", {}, label),
        help && h("p", { class: "muted small" }, help),
        element,
      ),
      read,
    };
  }
  const { element, read } = control(schema, kind, `\`${path}${name}\``);
  if (isRequired) element.setAttribute("aria-required", "true");
  return { element: field(label, element, help), read };
}

/**
 * @param {Schema} schema
 * @param {string} kind
 * @param {string} what
 * @returns {Field}
 */
function control(schema, kind, what) {
  const fallback = schema.default == null ? "" : `Default: ${shown(schema.default)}`;
  const choices = Array.isArray(schema.enum) ? schema.enum : kind === "boolean" ? [true, false] : null;
  if (choices) {
    const element = select([
      ["", fallback || "Not set"],
      ...choices.map((value, at) => /** @type {[string, string]} */ ([String(at), shown(value)])),
    ]);
    return { element, read: () => (element.value ? choices[Number(element.value)] : undefined) };
  }
  if (kind === "string") {
    const element = h("textarea", { rows: 1, placeholder: fallback, spellcheck: "false" });
    return { element, read: (isNeeded) => element.value || (isNeeded ? "" : undefined) };
  }
  if (kind === "integer" || kind === "number") {
    // Not `type="number"`, which rounds.
    const element = h("input", { class: "code", placeholder: fallback, autocomplete: "off" });
    return { element, read: () => numberOf(element.value.trim(), what) };
  }
  const example = kind === "array" ? "[ ] as JSON" : kind === "object" ? "{ } as JSON" : "Any JSON";
  const element = h("textarea", {
    class: "code",
    rows: 2,
    placeholder: fallback || example,
    spellcheck: "false",
  });
  return { element, read: () => (element.value.trim() ? jsonOf(element.value, what) : undefined) };
}

/**
 * @param {string} text
 * @param {string} what
 * @returns {Literal | undefined}
 */
function numberOf(text, what) {
  if (!text) return undefined;
  if (/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(text)) return new Literal(text);
  throw new Problem(`${what} is not a number.`, "Write it like 42, -0.5 or 1e6.");
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function shown(value) {
  return typeof value === "string" && value ? value : stringify(value);
}
