// Modal dialogs. The browser keeps the focus inside an open dialog, and restores it afterwards.

import { hasCode } from "./api.js";
import { fill, h, newId } from "./dom.js";
import { busy, button, failure, isAbort, notice } from "./widgets.js";

/**
 * Opens a dialog that runs `work` when it is submitted. If `work` fails, the dialog stays open with what was typed.
 * While `work` runs, Cancel aborts it if `canAbort` is set, and is disabled otherwise.
 * @param {{title: string, body: Child, verb: string, isHarmful?: boolean, isWide?: boolean, canAbort?: boolean}} question
 * @param {(signal: AbortSignal) => Promise<unknown>} work
 * @returns {Promise<boolean>} whether the work was done
 */
export function ask({ title, body, verb, isHarmful, isWide, canAbort }, work) {
  const [errors, stop] = [h("div"), new AbortController()];
  const submit = h("button", { class: isHarmful ? "danger" : "primary" }, verb);
  const cancel = button("Cancel", () => dialog.close());
  const form = h(
    "form",
    { class: "stack" },
    body,
    errors,
    h("div", { class: "controls end" }, cancel, submit),
  );
  const dialog = open(title, form, isWide);
  let [isDone, working] = [false, Promise.resolve()];

  /** @returns {Promise<void>} */
  async function attempt() {
    cancel.disabled = !canAbort;
    fill(errors);
    try {
      await work(stop.signal);
      isDone = true;
      dialog.close();
    } catch (error) {
      if (!isAbort(error)) fill(errors, failure(error));
      errors.scrollIntoView({ block: "nearest" });
    }
    cancel.disabled = false;
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void busy(submit, () => (working = attempt()));
  });
  dialog.addEventListener("cancel", (event) => cancel.disabled && event.preventDefault());
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      if (canAbort) stop.abort();
      void working.then(() => resolve(isDone));
    }),
  );
}

/**
 * Makes an edit. If it would take a protection away, the person is shown that and asked first.
 * @template T
 * @param {(yes: boolean) => Promise<T>} edit
 * @returns {Promise<T>}
 */
export async function withConsent(edit) {
  try {
    return await edit(false);
  } catch (error) {
    if (!hasCode(error, "not_approved")) throw error;
    const body = notice("warn", error.message.replace(/^nothing was changed, since /, ""));
    const question = { title: "This takes a protection away", body, verb: "Go ahead", isHarmful: true };
    if (!(await ask(question, async () => {}))) throw new DOMException("It was declined.", "AbortError");
    return edit(true);
  }
}

/**
 * Asks before something is lost for good.
 * @param {string} verb
 * @param {string} name
 * @param {string} consequence
 * @param {() => Promise<unknown>} work
 * @returns {Promise<boolean>} whether the work was done
 */
export function confirmLoss(verb, name, consequence, work) {
  return ask({ title: `${verb} ${name}?`, body: h("p", {}, consequence), verb, isHarmful: true }, work);
}

/**
 * @param {string} title
 * @param {Child} body
 * @returns {void}
 */
export function tell(title, body) {
  const close = button("Close", () => dialog.close());
  const dialog = open(title, [body, h("div", { class: "controls end" }, close)], true);
}

/**
 * @param {string} title
 * @param {Child} body
 * @param {boolean} [isWide]
 * @returns {HTMLDialogElement}
 */
function open(title, body, isWide) {
  const id = newId();
  const content = h("div", { class: "stack" }, h("h2", { id }, title), body);
  const dialog = h(
    "dialog",
    { class: isWide && "roomy", "aria-labelledby": id, close: () => dialog.remove() },
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
