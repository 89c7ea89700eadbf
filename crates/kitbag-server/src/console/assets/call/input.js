// One input in two views: a form, and JSON for whatever a form cannot say. Each is made from the other when it is opened.

import { Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { field, viewPicker } from "../lib/forms.js";
import { parse, pretty } from "../lib/json.js";
import { failure } from "../lib/widgets.js";
import { jsonOf, members, typeOf } from "./fields.js";
import { resolved } from "./schema.js";

/**
 * `read` throws if the input is invalid. `draft` gives the input as it was when it was last valid.
 * @typedef {{element: HTMLElement, read: () => unknown, draft: () => Record<string, unknown>}} InputEditor
 */

/**
 * @param {Schema} root
 * @param {Record<string, unknown>} value what it starts with
 * @param {{label: string, usesTitles?: boolean}} options
 * @returns {InputEditor}
 */
export function inputEditor(root, value, { label, usesTitles }) {
  const [schema, body, errors] = [resolved(root, root), h("div"), h("div")];
  const hasFields = Object.keys(schema.properties ?? {}).length > 0;
  /** @type {(isFinal: boolean) => unknown} */
  let readView = () => value;

  /**
   * @param {boolean} isFinal
   * @returns {Record<string, unknown>}
   */
  function read(isFinal) {
    const typed = readView(isFinal);
    if (typeOf(typed) !== "object")
      throw new Problem("The JSON is not an object.", "Write it between { and }.");
    return /** @type {Record<string, unknown>} */ (typed);
  }

  /**
   * @param {string} view
   * @returns {boolean} whether the other view's content was valid, and so could be carried over
   */
  function show(view) {
    try {
      value = read(false);
    } catch (error) {
      fill(errors, failure(error));
      return false;
    }
    fill(errors);
    if (view === "JSON") {
      const text = h("textarea", { class: "code", rows: 6, spellcheck: "false" }, pretty(value));
      readView = () => parse(jsonOf(text.value.trim() || "{}", "The input").text);
      fill(body, field(`${label} as JSON`, text));
    } else {
      const form = members(schema, value, { root, path: "", depth: 0, usesTitles }, true);
      readView = form.read;
      fill(body, form.element);
    }
    return true;
  }

  body.addEventListener("input", () => {
    try {
      value = read(false);
      fill(errors);
    } catch {
      // The input is still being typed. The error is shown when it is sent or the view changes.
    }
  });
  show(hasFields ? "Form" : "JSON");
  return {
    element: h(
      "div",
      { class: "stack" },
      hasFields && viewPicker(label, ["Form", "JSON"], "Form", show),
      errors,
      body,
    ),
    read: () => read(true),
    draft: () => value,
  };
}
