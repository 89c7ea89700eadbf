// Shows a call's result. Nothing in it is rendered as markup, or followed as a link.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { Literal, parse, pretty } from "../lib/json.js";
import { badge, block, button, notice } from "../lib/widgets.js";

const POSITION = "dev.kitbag/result";

/** @typedef {{id: string, loadout: string, mayReadAtOnce: boolean}} Origin the call, and whether budgets do not bind its reader */

/**
 * @param {CallResult} answer
 * @param {number} ms
 * @param {Origin} origin
 * @returns {HTMLElement}
 */
export function result(answer, ms, origin) {
  const body = h("div", { class: "stack" });
  const position = answer._meta?.[POSITION];
  /** @type {Promise<CallResult> | undefined} */
  let reading;
  /** @returns {Promise<CallResult>} */
  const whole = async () => {
    if (!position) return answer;
    reading ??= readWhole(position.handle, origin);
    return reading.catch((error) => {
      // Let the next click try again.
      reading = undefined;
      throw error;
    });
  };
  if (position) {
    const reader = button("Read all of it", async () => fill(body, content(await whole())));
    const cut = `It has ${count(position.bytes, "byte")}, which is past the loadout's budget. An agent would get this preview.`;
    fill(body, notice("info", cut, reader), content(answer));
  } else {
    fill(body, content(answer));
  }
  const verdict = answer.isError ? badge("error", "bad") : badge("ok", "good");
  const saver = button("Save", async () => save(origin.id, await whole()), {
    "aria-label": "Save the result",
  });
  const title = h(
    "h2",
    { class: "controls grow" },
    "Result",
    verdict,
    h("span", { class: "muted small" }, duration(ms)),
  );
  return h(
    "section",
    { class: "card padded stack", "aria-label": "Result" },
    h("div", { class: "controls" }, title, saver),
    body,
  );
}

/**
 * @param {string} handle
 * @param {Origin} origin
 * @returns {Promise<CallResult>}
 */
async function readWhole(handle, { loadout, mayReadAtOnce }) {
  const query = mayReadAtOnce ? { handle, loadout, part: "result", whole: "true" } : { handle, loadout };
  let text = "";
  for (let offset = /** @type {number | null | undefined} */ (0); offset != null;) {
    /** @type {CallResult} */
    const page = await get("toolbox/results", { ...query, offset });
    text += page.content?.at(-1)?.text ?? "";
    offset = page._meta?.[POSITION]?.nextOffset;
  }
  return mayReadAtOnce ? /** @type {CallResult} */ (parse(text)) : { content: [{ type: "text", text }] };
}

/**
 * Saves a result that is one text as that text, and any other as JSON.
 * @param {string} id
 * @param {CallResult} answer
 * @returns {void}
 */
function save(id, answer) {
  const text = answer.content?.length === 1 ? answer.content[0]?.text : undefined;
  const url = URL.createObjectURL(new Blob([text ?? pretty(answer)], { type: "application/octet-stream" }));
  h("a", { href: url, download: `${id}.${text === undefined ? "json" : "txt"}` }).click();
  URL.revokeObjectURL(url);
}

/**
 * @param {CallResult} answer
 * @returns {Child}
 */
function content(answer) {
  const parts = Array.isArray(answer.content) ? answer.content.map(part) : [];
  const structured = answer.structuredContent !== undefined && pretty(answer.structuredContent);
  const isCopy = parts.length === 1 && structured === indented(String(answer.content?.[0]?.text));
  const raw = h("div");
  return [
    parts,
    structured && !isCopy && block(structured, "Structured content"),
    !parts.length && !structured && h("p", { class: "muted" }, "The tool gave no content."),
    h(
      "details",
      { toggle: () => fill(raw, block(pretty(answer), "The result as JSON")) },
      h("summary", {}, "As JSON"),
      raw,
    ),
  ];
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
