// Form controls for a JSON Schema, filled from a value. They only turn what was typed into JSON, and the server
// validates it. Whatever a person has not touched is read back exactly as it was. A value that no field can show gets a
// box for JSON.

import { Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { field, line, select } from "../lib/forms.js";
import { Literal, parse, pretty, stringify } from "../lib/json.js";
import { button } from "../lib/widgets.js";
import { resolved } from "./schema.js";

/**
 * `read` gives `undefined` for a field that was left empty. With `isFinal`, an empty required member is an error.
 * @typedef {{element: HTMLElement, read: (isFinal: boolean) => unknown}} Field
 */
/**
 * A field's place in the schema. `path` has the names of the objects around it, each followed by a dot.
 * @typedef {{root: Schema, path: string, depth: number, usesTitles?: boolean}} Place
 */

/** An object that lies deeper than this shows its fields only after a click, so a recursive schema does not expand forever. */
const OPEN_DEPTH = { optional: 1, required: 3 };
const MOST_ITEMS = 100;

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
 * @param {unknown} value
 * @returns {string} its type, as a schema names it
 */
export function typeOf(value) {
  if (value instanceof Literal) return "number";
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/**
 * @param {Schema} schema of an object, resolved
 * @param {Record<string, unknown> | undefined} value
 * @param {Place} place
 * @param {boolean} isNeeded whether the object is sent even if all its members are empty
 * @returns {Field}
 */
export function members(schema, value, place, isNeeded) {
  const [required, given] = [new Set(schema.required), new Map(Object.entries(value ?? {}))];
  const fields = Object.entries(schema.properties ?? {}).map(([name, inner]) => ({
    name,
    ...member(name, resolved(inner, place.root), given.get(name), required.has(name), place),
  }));
  fields.forEach(({ name }) => given.delete(name));
  const others = given.size ? jsonBox(Object.fromEntries(given), "{ } as JSON", "The other keys") : undefined;
  const elements = [fields.map(({ element }) => element), others && field("Other keys", others.element)];
  return {
    element: h("div", { class: "stack" }, elements),
    read(isFinal) {
      const rest = others?.read(isFinal) ?? {};
      if (typeOf(rest) !== "object")
        throw new Problem("The other keys are not an object.", "Write them between { and }.");
      const isEmpty = fields.every(({ read }) => read(false) === undefined) && !Object.keys(rest).length;
      if (isEmpty && value === undefined && !(isNeeded && isFinal)) return undefined;
      const all = fields.map(({ name, read }) => [name, read(isFinal)]);
      return { ...Object.fromEntries(all.filter(([, each]) => each !== undefined)), ...rest };
    },
  };
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {unknown} value
 * @param {boolean} isRequired
 * @param {Place} place
 * @returns {Field}
 */
function member(name, schema, value, isRequired, place) {
  const kind = typeof schema.type === "string" ? schema.type : schema.enum ? "choice" : "JSON";
  const remark = h("span", { class: "muted small" }, ` ${kind}${isRequired ? ", required" : ""}`);
  const label = place.usesTitles ? (schema.title ?? name) : [h("span", { class: "id" }, name), remark];
  const help = typeof schema.description === "string" && schema.description;
  const [what, inner] = [
    `\`${place.path}${name}\``,
    { ...place, path: `${place.path}${name}.`, depth: place.depth + 1 },
  ];
  const fits = value === undefined || typeOf(value) === (kind === "integer" ? "number" : kind);
  const items = resolved(schema.items, place.root);

  /** @type {Field | undefined} */
  let group;
  if (fits && kind === "object" && Object.keys(schema.properties ?? {}).length) {
    const make = (isNeeded = isRequired) =>
      members(schema, /** @type {Record<string, unknown>} */ (value), inner, isNeeded);
    const isOpen = value !== undefined || inner.depth <= OPEN_DEPTH[isRequired ? "required" : "optional"];
    group = isOpen ? make() : onDemand(`Fill in ${name}`, make);
  } else if (fits && kind === "array" && (items.type || items.enum) && !(Object(value).length > MOST_ITEMS)) {
    group = listOf(
      place.usesTitles ? (schema.title ?? name).toLowerCase() : name,
      items,
      /** @type {unknown[] | undefined} */ (value),
      inner,
    );
  }
  const { element, read } = group ?? control(schema, fits ? kind : "JSON", value, what);
  if (isRequired && !group) element.setAttribute("aria-required", "true");
  return {
    element: group
      ? h(
          "fieldset",
          { class: "stack" },
          h("legend", {}, label),
          help && h("p", { class: "muted small" }, help),
          element,
        )
      : field(label, element, help),
    read(isFinal) {
      const typed = read(isFinal);
      if (typed !== undefined || !isFinal || !isRequired) return typed;
      (group ? element.querySelector("button") : element)?.focus();
      throw new Problem(
        `${what} is required.`,
        "Fill it in. To send an empty value, write that in the JSON view.",
      );
    },
  };
}

/**
 * @param {string} label
 * @param {() => Field} make
 * @returns {Field}
 */
function onDemand(label, make) {
  /** @type {Field | undefined} */
  let made;
  const element = h("div");
  element.append(button(label, () => fill(element, (made = make()).element)));
  return { element, read: (isFinal) => made?.read(isFinal) };
}

/**
 * @param {string} name
 * @param {Schema} schema of each item, resolved
 * @param {unknown[] | undefined} value
 * @param {Place} place
 * @returns {Field}
 */
function listOf(name, schema, value, place) {
  /** @type {Set<Field>} */
  const items = new Set();
  const rows = h("div", { class: "stack" });
  let made = 0;

  /**
   * @param {unknown} [item]
   * @returns {HTMLElement}
   */
  function add(item) {
    made += 1;
    // The person asked for this item, so its own fields start out open.
    const added = member(`item ${made}`, schema, item, true, { ...place, depth: 0 });
    /** @returns {void} */
    const remove = () => {
      items.delete(added);
      row.remove();
      adder.focus();
      adder.dispatchEvent(new Event("input", { bubbles: true }));
    };
    const row = h(
      "div",
      { class: "item" },
      added.element,
      button("×", remove, { "aria-label": `Remove item ${made} of ${name}` }),
    );
    items.add(added);
    rows.append(row);
    return row;
  }

  const adder = button(`Add to ${name}`, () => add().querySelector("textarea")?.focus(), {
    "data-repeats": true,
  });
  value?.forEach((item) => add(item));
  return {
    element: h("div", { class: "stack" }, rows, h("div", {}, adder)),
    read(isFinal) {
      const all = [...items].map(({ read }) => read(isFinal)).filter((item) => item !== undefined);
      return all.length || value?.length === 0 ? all : undefined;
    },
  };
}

/**
 * @param {Schema} schema
 * @param {string} kind
 * @param {unknown} value
 * @param {string} what
 * @returns {Field}
 */
function control(schema, kind, value, what) {
  const fallback = schema.default == null ? "" : `Default: ${shown(schema.default)}`;
  const choices = Array.isArray(schema.enum) ? schema.enum : kind === "boolean" ? [true, false] : null;
  const chosen = choices?.findIndex((choice) => stringify(choice) === stringify(value)) ?? -1;
  if (choices && (value === undefined || chosen >= 0)) {
    /** @type {[string, string][]} */
    const options = choices.map((choice, at) => [String(at), shown(choice)]);
    const element = select(
      [["", fallback || "Not set"], ...options],
      value === undefined ? "" : String(chosen),
    );
    return { element, read: () => (element.value ? choices[Number(element.value)] : undefined) };
  }
  if (kind === "string") {
    const placeholder = value === "" ? "Empty text" : fallback;
    const element = h(
      "textarea",
      { rows: 1, placeholder, spellcheck: "false" },
      typeof value === "string" && value,
    );
    // A text box normalizes line endings, so untouched text is read back from the original value.
    const untouched = element.value;
    return { element, read: () => (element.value === untouched ? value : element.value || undefined) };
  }
  if (kind === "integer" || kind === "number") {
    // Not `type="number"`, which rounds.
    const element = line({
      class: "code",
      placeholder: fallback,
      value: value !== undefined && stringify(value),
    });
    return { element, read: () => numberOf(element.value.trim(), what) };
  }
  return jsonBox(
    value,
    fallback || (kind === "array" ? "[ ] as JSON" : kind === "object" ? "{ } as JSON" : "Any JSON"),
    what,
  );
}

/**
 * @param {unknown} value
 * @param {string} placeholder
 * @param {string} what
 * @returns {Field}
 */
function jsonBox(value, placeholder, what) {
  const element = h(
    "textarea",
    { class: "code", rows: 2, placeholder, spellcheck: "false" },
    value !== undefined && pretty(value),
  );
  return {
    element,
    read: () => (element.value.trim() ? parse(jsonOf(element.value, what).text) : undefined),
  };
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
