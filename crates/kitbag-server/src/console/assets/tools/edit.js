// Editing, renaming and removing a tool.

import { inputEditor } from "../call/input.js";
import { Problem, send } from "../lib/api.js";
import { ask, confirmLoss, withConsent } from "../lib/dialog.js";
import { h, href } from "../lib/dom.js";
import { checkbox, field, line } from "../lib/forms.js";
import { parse, stringify } from "../lib/json.js";
import { toast } from "../lib/widgets.js";

/** The keys that are often changed, and for which sources each has a field. @type {[string, RegExp, Schema][]} */
const FIELDS = [
  ["description", /./, { type: "string", title: "Description" }],
  ["url", /^graphql|^mcp.*(http|sse)/, { type: "string", title: "URL" }],
  ["baseUrl", /^api/, { type: "string", title: "Base URL" }],
  ["openapi", /^api/, { type: "string", title: "OpenAPI document" }],
  ["command", /^cli|stdio/, { type: "string", title: "Program" }],
  ["args", /^cli|stdio/, { type: "array", title: "Arguments", items: { type: "string" } }],
  ["root", /^files/, { type: "string", title: "Folder" }],
  ["readOnly", /^files/, { type: "boolean", title: "Read-only" }],
  ["timeoutMs", /./, { type: "integer", title: "Timeout in milliseconds" }],
];

/**
 * @param {Definition} definition
 * @returns {Record<string, unknown>} each of its keys as an edit names it
 */
function keysOf({ id: _, source: { type: _type, transport: _transport, ...source }, actions = [], ...own }) {
  return {
    ...own,
    ...source,
    ...Object.fromEntries(actions.map((action) => [`actions.${action.name}`, action])),
  };
}

/**
 * Sends only the keys that were changed, so that nobody else's edit is undone.
 * @param {Tool} tool
 * @returns {Promise<void>}
 */
export async function edit({ id, definition, secrets = [], login }) {
  if (!definition) return;
  const [before, kind] = [
    keysOf(definition),
    `${definition.source.type} ${definition.source.transport ?? ""}`,
  ];
  const shown = FIELDS.filter(([, sources]) => sources.test(kind)).map(([key, , schema]) => [key, schema]);
  const editor = inputEditor({ properties: Object.fromEntries(shown) }, before, {
    label: "Keys",
    usesTitles: true,
  });
  const help = "Without this, a tool that gets another address or command has to be connected again.";
  const keep = checkbox("Send its secrets to the new destination", false, help);
  const body = [editor.element, (secrets.length > 0 || login) && keep.element];
  await ask({ title: `Edit ${id}`, body, verb: "Save", isWide: true, canAbort: true }, async (signal) => {
    const after = /** @type {Record<string, unknown>} */ (parse(stringify(editor.read())));
    /** @type {(value: unknown) => string} */
    const text = (value) => stringify(value).replace(/("(?:[^"\\]|\\.)*")|\s+/g, "$1");
    const changed = Object.entries(after).filter(
      ([key, value]) => !(key in before) || text(value) !== text(before[key]),
    );
    const unset = Object.keys(before).filter((key) => !(key in after));
    if (!changed.length && !unset.length) return;
    const change = { id, set: Object.fromEntries(changed), unset, keepSecrets: keep.box.checked };
    report(
      `Saved \`${id}\`.`,
      await withConsent((yes) => send("POST", "toolbox/tools/set", { edit: change, yes }, signal)),
    );
  });
}

/**
 * Says that an edit was made. Its warnings stay until they are dismissed.
 * @param {string} done
 * @param {{warnings?: string[]}} outcome
 * @returns {void}
 */
export function report(done, { warnings = [] }) {
  toast(warnings.length ? new Problem(done, warnings.join("\n"), "warning") : done);
}

/**
 * @param {Tool} tool
 * @returns {Promise<void>}
 */
export async function rename({ id: from }) {
  const input = line({ value: from, required: true });
  const help = "It keeps its secrets and its entries in loadouts. Agents see its actions under new names.";
  await ask(
    { title: `Rename ${from}`, body: h("div", {}, field("New id", input, help)), verb: "Rename" },
    async () => {
      const to = input.value.trim();
      if (to === from) return;
      report(
        `Renamed \`${from}\` to \`${to}\`.`,
        await withConsent((yes) => send("POST", "toolbox/tools/rename", { from, to, yes })),
      );
      location.hash = href("tools", { id: to });
    },
  );
}

/**
 * @param {Tool} tool
 * @returns {Promise<void>}
 */
export async function remove({ id, operatorOnly }) {
  const consequence = `Its secrets are deleted with it, and every agent loses it.${operatorOnly ? " Only the operator can add it again." : ""}`;
  await confirmLoss("Remove", id, consequence, async () => {
    report(`Removed \`${id}\`.`, await send("DELETE", "toolbox/tools", { id }));
    location.hash = href("tools");
  });
}
