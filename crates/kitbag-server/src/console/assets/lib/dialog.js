// Modal dialogs. The browser holds the focus in one, and gives it back.

import { fill, h, newId } from "./dom.js";
import { busy, button, failure } from "./widgets.js";

/**
 * Stays open, with what was typed, if `work` fails.
 * @param {{title: string, body: Child, verb: string, isHarmful?: boolean}} question
 * @param {() => Promise<unknown>} work
 * @returns {Promise<boolean>} whether the work was done
 */
export function ask({ title, body, verb, isHarmful }, work) {
  const errors = h("div");
  const submit = h("button", { class: isHarmful ? "danger" : "primary" }, verb);
  const controls = h(
    "div",
    { class: "controls end" },
    button("Cancel", () => dialog.close()),
    submit,
  );
  const form = h("form", { class: "stack" }, body, errors, controls);
  const dialog = open(title, form);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(submit, () => work().then(() => dialog.close("done"))).catch((error) =>
      fill(errors, failure(error)),
    );
  });
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "done")),
  );
}

/**
 * @param {string} title
 * @param {Child} body
 * @returns {void}
 */
export function tell(title, body) {
  const dialog = open(title, [
    body,
    h(
      "div",
      { class: "controls end" },
      button("Close", () => dialog.close()),
    ),
  ]);
}

/**
 * @param {string} title
 * @param {Child} body
 * @returns {HTMLDialogElement}
 */
function open(title, body) {
  const id = newId();
  const content = h("div", { class: "stack" }, h("h2", { id }, title), body);
  const dialog = h("dialog", { "aria-labelledby": id, close: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
