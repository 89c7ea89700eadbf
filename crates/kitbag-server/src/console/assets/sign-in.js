// The page on which a person signs in with the team's provider, or with a token.

import { get, Problem, setToken } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { field } from "./lib/forms.js";
import { busy, button, failure, prose } from "./lib/widgets.js";
import { signInWithProvider } from "./redirects.js";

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

  const provider = h("div", { class: "stack" });
  const form = h(
    "form",
    { class: "card padded stack" },
    h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
    h("h1", {}, "Sign in to Kitbag"),
    errors,
    provider,
    field("Access token", token, "It is kept in this tab only."),
    submit,
  );

  /** @type {(ways: {issuer: string | null}) => void} */
  const offerProvider = ({ issuer }) => {
    if (!issuer) return;
    // The provider redirects to the issuer's origin, and only a tab that began there can finish the sign-in.
    const begin = () =>
      issuer === location.origin ? signInWithProvider() : location.assign(`${issuer}/${location.hash}`);
    const starter = button("Sign in with your team's provider", begin, { class: "primary" });
    fill(provider, starter, h("p", { class: "muted small divider" }, "or"));
    submit.className = "";
    if (!token.value) starter.focus();
  };
  get("console/sign-in").then(offerProvider, () => {});
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(submit, attempt).catch((error) => {
      setToken(null);
      fill(errors, failure(error));
    });
  });
  const help =
    "Get a token with `kitbag token create NAME --admin`. On your own machine, `kitbag ui` signs you in.";
  return h("main", { class: "sign-in" }, form, h("p", { class: "muted small" }, prose(help)));
}
