// Adding a tool. Each kind of source has a few fields, and makes a definition of them.

import { jsonOf } from "../call/fields.js";
import { list, Problem, send } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { fill, h, href } from "../lib/dom.js";
import { checkbox, field, line, select } from "../lib/forms.js";
import { parse } from "../lib/json.js";
import { button, prose } from "../lib/widgets.js";
import { redirectUri } from "../redirects.js";
import { report } from "./edit.js";
import { credentialsOf } from "./secrets.js";

/** @typedef {{definition: Omit<Definition, "id">, secrets?: [SecretSlot, string][]}} Described */
/** @typedef {{fields: Child, read: (id: string, signal: AbortSignal) => Described | Promise<Described>}} Kind */

/** @type {[label: string, isLocal: boolean, make: () => Kind][]} */
const KINDS = [
  [
    "An MCP server at a URL",
    false,
    () => endpoint({ type: "mcp", transport: "http" }, "https://mcp.example.com/mcp"),
  ],
  ["An MCP server that a command starts", true, localServer],
  ["An API with an OpenAPI document", false, api],
  ["A GraphQL endpoint", false, () => endpoint({ type: "graphql" }, "https://example.com/graphql")],
  ["A program", true, program],
  ["A folder", true, folder],
  ["A definition in JSON", false, written],
];

/**
 * @param {Overview} who
 * @returns {Promise<void>}
 */
export async function addTool({ features }) {
  const offered = KINDS.filter(([, isLocal]) => features.localTools || !isLocal);
  const kinds = offered.map(([, , make]) => make());
  const picker = select(offered.map(([label], at) => [String(at), label]));
  const id = line({
    required: true,
    pattern: "[a-z0-9][a-z0-9\\-]*",
    title: "Lower-case letters, digits and -",
  });
  const [about, fields] = [h("input"), h("div", { class: "stack" }, kinds[0].fields)];
  const personal = checkbox("Each person connects their own account");
  picker.addEventListener("change", () => fill(fields, kinds[picker.selectedIndex].fields));
  const body = [
    field("What it is", picker),
    field("Id", id, "Lower-case letters, digits and -. Its actions are named after it."),
    fields,
    field("Description", about, "Optional. People and models read it."),
    features.signIn && personal.element,
  ];
  await ask({ title: "Add a tool", body, verb: "Add", isWide: true, canAbort: true }, async (signal) => {
    /** @type {Tool[]} */
    const tools = await list("toolbox/tools", "tools", {}, signal);
    if (tools.some((tool) => tool.id === id.value))
      throw new Problem(`There is a tool \`${id.value}\` already.`, "Choose another id, or edit that tool.");
    const { definition: own, secrets = [] } = await kinds[picker.selectedIndex].read(id.value, signal);
    const source = personal.box.checked ? { ...own.source, credentials: "user" } : own.source;
    const definition = { ...own, id: id.value, description: about.value || own.description, source };
    const credentials = credentialsOf(secrets.filter(([, value]) => value));
    report(
      `Added \`${id.value}\`.`,
      await send("POST", "toolbox/tools", { definition, credentials }, signal),
    );
    location.hash = href("tools", { id: id.value });
  });
}

/**
 * @param {SecretSlot["kind"]} kind
 * @param {string} noun
 * @param {string} example
 * @returns {{element: HTMLElement, names: () => string[], values: () => [SecretSlot, string][]}}
 */
function secretRows(kind, noun, example) {
  /** @type {[HTMLInputElement, HTMLInputElement][]} */
  const rows = [];
  const element = h("div", { class: "stack" });
  /** @returns {void} */
  const addRow = () => {
    const [name, value] = [line({ placeholder: example }), line({ type: "password" })];
    value.addEventListener("input", () => (name.required = value.value !== ""));
    rows.push([name, value]);
    element.append(
      h("div", { class: "pair" }, field(`Name of the ${noun}`, name), field("Secret value", value)),
    );
    name.focus();
  };
  /** @returns {[SecretSlot, string][]} */
  const values = () =>
    rows
      .filter(([name]) => name.value.trim())
      .map(([name, value]) => [{ kind, name: name.value.trim() }, value.value.trim()]);
  return {
    element: h("div", { class: "stack" }, element, h("div", {}, button(`Add a secret ${noun}`, addRow))),
    names: () => values().map(([{ name }]) => name),
    values,
  };
}

/**
 * Splits a command line at spaces, but not within quotes. No shell reads it.
 * @param {string} text
 * @returns {string[]}
 */
function wordsOf(text) {
  const word = /(?:[^\s"']|"[^"]*"|'[^']*')+/g;
  if (text.replace(word, "").trim())
    throw new Problem("A quote in the command is not closed.", "Close it, or take it out.");
  return (text.match(word) ?? []).map((each) => each.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/**
 * @param {Definition["source"]} source
 * @param {string} placeholder
 * @returns {Kind}
 */
function endpoint(source, placeholder) {
  const [url, secrets] = [
    line({ type: "url", required: true, placeholder }),
    secretRows("header", "header", "Authorization"),
  ];
  return {
    fields: [
      field("URL", url, source.type === "mcp" && "If it wants a login, you are offered one next."),
      secrets.element,
    ],
    read: () => ({
      definition: { source: { ...source, url: url.value, secretHeaders: secrets.names() } },
      secrets: secrets.values(),
    }),
  };
}

/** @returns {Kind} */
function localServer() {
  const input = line({
    required: true,
    class: "code",
    placeholder: "npx -y @modelcontextprotocol/server-memory",
  });
  const secrets = secretRows("env", "variable", "API_KEY");
  return {
    fields: [field("Command", input, "No shell reads it. Give files by their full paths."), secrets.element],
    read() {
      const [command, ...args] = wordsOf(input.value);
      return {
        definition: {
          source: { type: "mcp", transport: "stdio", command, args, secretEnv: secrets.names() },
        },
        secrets: secrets.values(),
      };
    },
  };
}

/** @returns {Kind} */
function api() {
  const [document, base, client] = [
    line({ required: true, placeholder: "https://example.com/openapi.json" }),
    line({ type: "url" }),
    line(),
  ];
  return {
    fields: [
      field("Document", document, "Its URL. If it asks for a token, you give that next."),
      field("Base URL", base, "Optional. By default, the document says where the API is."),
      field(
        "OAuth client id",
        client,
        prose(`Optional, to log in in place of a token. Its redirect URI is \`${redirectUri()}\`.`),
      ),
    ],
    read(id, signal) {
      const wanted = {
        id,
        openapi: document.value.trim(),
        baseUrl: base.value || null,
        clientId: client.value.trim() || null,
      };
      return send("POST", "toolbox/tools/suggest", wanted, signal);
    },
  };
}

/** @returns {Kind} */
function program() {
  const input = line({ required: true, class: "code", placeholder: "cargo check --package {package}" });
  const effect = select(
    [
      ["read", "Only reads"],
      ["write", "Changes something"],
      ["destructive", "Can lose something for good"],
    ],
    "write",
  );
  const secrets = secretRows("env", "variable", "API_KEY");
  const help = prose("Each call runs it once, with no shell. Each `{name}` is a text that the caller gives.");
  return {
    fields: [field("Command", input, help), field("Effect", effect), secrets.element],
    read() {
      const [command, ...args] = wordsOf(input.value);
      const inputs = args.flatMap((word) =>
        [...word.matchAll(/\{\{|\{([^{}:]+)\}/g)].flatMap(([, name]) => name ?? []),
      );
      const properties = Object.fromEntries(inputs.map((name) => [name, { type: "string" }]));
      const inputSchema = {
        type: "object",
        properties,
        required: Object.keys(properties),
        additionalProperties: false,
      };
      const action = {
        name: "run",
        description: `Runs \`${input.value.trim()}\``,
        effect: effect.value,
        inputSchema,
        target: { args },
      };
      return {
        definition: { source: { type: "cli", command, secretEnv: secrets.names() }, actions: [action] },
        secrets: secrets.values(),
      };
    },
  };
}

/** @returns {Kind} */
function folder() {
  const [root, readOnly] = [line({ required: true }), checkbox("Read-only", true)];
  return {
    fields: [
      field("Folder", root, "Its full path. Agents can read and search the files in it."),
      readOnly.element,
    ],
    read: () => ({
      definition: { source: { type: "files", root: root.value.trim(), readOnly: readOnly.box.checked } },
    }),
  };
}

/** @returns {Kind} */
function written() {
  const text = h("textarea", {
    class: "code",
    required: true,
    spellcheck: "false",
    placeholder: '{"source": {"type": "api", …}, "actions": […]}',
  });
  return {
    fields: field("Definition", text, "One tool of a toolbox file."),
    read: () => ({
      definition: /** @type {Definition} */ (parse(jsonOf(text.value, "The definition").text) ?? {}),
    }),
  };
}
