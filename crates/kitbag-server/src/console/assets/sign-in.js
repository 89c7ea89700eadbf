// The page that asks for a token.

import { Problem, setToken } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { busy, failure, field, prose } from "./lib/widgets.js";

/**
 * @param {(token: string) => Promise<void>} enter
 * @param {unknown} why what went wrong before, if anything did
 * @returns {HTMLElement}
 */
export function signIn(enter, why) {
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const errors = h("div", {}, why != null && failure(why));
  const submit = h("button", { class: "primary" }, "Sign in");

  /** @returns {Promise<void>} */
  async function attempt() {
    const text = token.value.trim().replace(/^Bearer\s+/i, "");
    if (!/^[!-~]+$/.test(text)) throw new Problem("That is not a token.", "Paste it alone, without spaces.");
    await enter(text);
  }

  const form = h(
    "form",
    { class: "card padded stack" },
    h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
    h("h1", {}, "Sign in to Kitbag"),
    field("Access token", token, "It is kept in this tab only."),
    errors,
    submit,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(submit, attempt).catch((error) => {
      setToken(null);
      fill(errors, failure(error));
    });
  });
  const help =
    "Get one with `kitbag token create NAME --admin`. On your own machine, `kitbag ui` signs you in.";
  return h("main", { class: "sign-in" }, form, h("p", { class: "muted small" }, prose(help)));
}
