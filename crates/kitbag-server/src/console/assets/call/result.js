// What a call gave. Nothing in it is rendered as markup, or followed as a link.

import { fill, h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { Literal, pretty } from "../lib/json.js";
import { badge, block } from "../lib/widgets.js";

/**
 * @param {CallResult} answer
 * @param {number} ms
 * @returns {HTMLElement}
 */
export function result(answer, ms) {
  const { content, structuredContent, isError } = answer;
  const parts = Array.isArray(content) ? content.map(part) : [];
  const structured = structuredContent !== undefined && pretty(structuredContent);
  const isCopy = parts.length === 1 && structured === indented(String(content?.[0]?.text));
  const whole = h("div");
  return h(
    "section",
    { class: "card padded stack", "aria-label": "Result" },
    h(
      "h2",
      { class: "controls" },
      "Result",
      isError ? badge("error", "bad") : badge("ok", "good"),
      h("span", { class: "muted small" }, duration(ms)),
    ),
    parts,
    structured && !isCopy && block(structured, "Structured content"),
    !parts.length && !structured && h("p", { class: "muted" }, "The tool gave no content."),
    h(
      "details",
      { toggle: () => fill(whole, block(pretty(answer), "The whole result")) },
      h("summary", {}, "As JSON"),
      whole,
    ),
  );
}

/**
 * @param {NonNullable<CallResult["content"]>[number]} item
 * @returns {HTMLElement}
 */
function part(item) {
  if (item?.type === "text" && typeof item.text === "string") return block(indented(item.text), "Text");
  if (item?.type === "image" && /^image\/(png|jpeg|gif|webp)$/.test(String(item.mimeType))) {
    return h("img", {
      class: "picture",
      src: `data:${item.mimeType};base64,${item.data}`,
      alt: "An image from the tool",
    });
  }
  return block(pretty(item), "Other content");
}

/**
 * @param {string} text
 * @returns {string} indented, if it is JSON
 */
function indented(text) {
  try {
    JSON.parse(text);
    return pretty(new Literal(text));
  } catch {
    return text;
  }
}
