// A call's input: a form, or JSON for whatever a form cannot say.

import { fill, h, newId } from "../lib/dom.js";
import { pretty } from "../lib/json.js";
import { field } from "../lib/widgets.js";
import { jsonOf, members } from "./fields.js";

/**
 * @param {Schema} schema
 * @returns {{element: HTMLElement, read: () => unknown}} `read` throws what is wrong with the input
 */
export function inputEditor(schema) {
  const form = members(schema, "", 0);
  const text = h("textarea", { class: "code", rows: 6, spellcheck: "false" }, "{}");
  const [name, body, asJson] = [newId(), h("div"), field("Input as JSON", text)];
  const hasFields = Object.keys(schema.properties ?? {}).length > 0;
  const [formMode, jsonMode] = [true, false].map((isForm) =>
    h("input", { type: "radio", name, checked: isForm === hasFields, change: show }),
  );
  let isFormNewer = false;
  form.element.addEventListener("input", () => (isFormNewer = true));

  /** @returns {void} */
  function show() {
    if (jsonMode.checked && isFormNewer) {
      try {
        text.value = pretty(form.read(false) ?? {});
        isFormNewer = false;
      } catch {
        // A field that is not valid has no JSON. It keeps its text, and says so when the form is sent.
      }
    }
    fill(body, jsonMode.checked ? asJson : form.element);
  }

  show();
  const modes = h(
    "div",
    { class: "segments", role: "radiogroup", "aria-label": "Input" },
    h("label", {}, formMode, "Form"),
    h("label", {}, jsonMode, "JSON"),
  );
  return {
    element: h("div", { class: "stack" }, hasFields && h("div", {}, modes), body),
    read: () => (jsonMode.checked ? jsonOf(text.value.trim() || "{}", "The input") : form.read(true)),
  };
}
