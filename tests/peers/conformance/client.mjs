// @ts-check
// Plays the user in a client scenario: `client.mjs URL`, with the binary in KITBAG and an empty KITBAG_HOME.
// Every MCP and OAuth message to the suite is Kitbag's own. This script only opens the login page.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

/**
 * @typedef {Record<string, any>} Json
 * @typedef {{ name: string, arguments?: Json }} ToolCall
 * @typedef {{ ok: boolean, stdout: string, stderr: string }} Ran
 */

const { KITBAG = "kitbag", MCP_CONFORMANCE_SCENARIO: scenario = "", MCP_CONFORMANCE_CONTEXT = "{}" } = process.env;
/** @type {Json} */
const context = JSON.parse(MCP_CONFORMANCE_CONTEXT);

const ID = "suite";
const MAX_LOGINS = 3;
/** The arguments of the tools that need some. @type {Record<string, Json>} */
const ARGUMENTS = { add_numbers: { a: 2, b: 3 }, valid_tool: { region: "north" } };

/**
 * @param {string[]} args
 * @param {(line: string, stdin: import("node:stream").Writable) => void} [onNote] is given each line of stderr
 * @param {string} [input]
 * @returns {Promise<Ran>}
 */
async function kitbag(args, onNote, input = "") {
  console.error(`$ kitbag ${args.join(" ")}`);
  const child = spawn(KITBAG, args);
  const [stdout, closed] = [text(child.stdout), once(child, "close")];
  child.stdin.on("error", () => {}).write(input);
  if (onNote === undefined) child.stdin.end();
  let stderr = "";
  for await (const line of createInterface({ input: child.stderr })) {
    console.error(line);
    stderr += `${line}\n`;
    onNote?.(line, child.stdin);
  }
  return { ok: (await closed)[0] === 0, stdout: await stdout, stderr };
}

/** @type {(ran: Ran) => string} */
function must({ ok, stdout }) {
  if (!ok) throw new Error(`the command failed ${stdout}`);
  return stdout;
}

/**
 * Opens a page as a browser would, but on loopback only.
 * @param {string} url
 * @returns {Promise<Response>}
 */
function visit(url) {
  if (!["localhost", "127.0.0.1", "[::1]"].includes(new URL(url).hostname)) throw new Error(`${url} is not local`);
  return fetch(url, { redirect: "manual" });
}

let logins = 0;

/** @type {(flags: string[]) => Promise<Ran>} */
function logIn(flags) {
  const secret = logins++ === 0 && context.client_secret ? `${context.client_secret}\n` : "";
  /** @type {Parameters<typeof kitbag>[1]} */
  const browse = async (line, stdin) => {
    if (!line.startsWith("  http")) return;
    const back = (await visit(line.trim())).headers.get("location") ?? "";
    // `kitbag login` keeps waiting after it refuses a redirect. Pasting that address makes it fail and say why.
    if (!(await visit(back)).ok) stdin.end(`${back}\n`);
  };
  return kitbag(["login", ID, "--no-browser", ...flags], browse, secret);
}

/**
 * Runs a command. While its hint says to log in, does so and runs it again, up to MAX_LOGINS logins in all.
 * @param {() => Promise<Ran>} command
 * @returns {Promise<Ran>}
 */
async function withLogins(command) {
  let ran = await command();
  while (logins < MAX_LOGINS) {
    const hint = /^hint: run `kitbag (login|connect) [^`]*/m.exec(ran.stderr)?.[0];
    if (hint === undefined) break;
    ran = await logIn(hint.match(/--scope=\S+/g) ?? []);
    if (ran.ok) ran = await command();
  }
  return ran;
}

/**
 * Acts as an agent that is connected to `kitbag serve`, and whose user accepts every form unchanged.
 * @param {(request: (method: string, params?: Json) => Promise<Json>) => Promise<unknown>} work
 * @returns {Promise<void>}
 */
async function asAgent(work) {
  const child = spawn(KITBAG, ["serve"], { stdio: ["pipe", "pipe", "inherit"] });
  /** @type {Map<number, (reply: Json) => void>} */
  const waiting = new Map();
  /** @type {(message: Json) => void} */
  const send = (message) => void child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  createInterface({ input: child.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    if (message.method === "elicitation/create") send({ id: message.id, result: { action: "accept", content: {} } });
    else if (message.method === undefined) waiting.get(message.id)?.(message);
  });
  /** @type {(method: string, params?: Json) => Promise<Json>} */
  const request = async (method, params) => {
    const id = waiting.size;
    const reply = await new Promise((resolve) => (waiting.set(id, resolve), send({ id, method, params })));
    if (reply.error || reply.result.isError) throw new Error(`${method} failed: ${JSON.stringify(reply)}`);
    return reply.result;
  };
  const clientInfo = { name: "agent", version: "1.0.0" };
  await request("initialize", { protocolVersion: "2025-11-25", capabilities: { elicitation: {} }, clientInfo });
  send({ method: "notifications/initialized" });
  await work(request);
  child.stdin.end();
  await once(child, "close");
}

/** @returns {Json | undefined} what the user would have been told about the issuer */
function oauth() {
  if (scenario === "auth/basic-cimd") return { clientIdDocument: "https://conformance-test.local/client-metadata.json" };
  return context.client_id && { clientId: context.client_id, clientAuth: "client_secret_basic" };
}

const source = { type: "mcp", url: process.argv.at(-1), prefix: false, sampling: true, roots: true, oauth: oauth() };
writeFileSync("toolbox.json", JSON.stringify({ tools: [{ id: ID, source }] }));
must(await withLogins(() => kitbag(["apply", "toolbox.json"])));

/** @type {string[]} */
const names = JSON.parse(must(await kitbag(["list", "--json"]))).actions.map((/** @type {Json} */ { id }) =>
  id.slice(ID.length + 1),
);
/** @type {ToolCall[]} */
const calls = context.toolCalls ?? names.map((name) => ({ name, arguments: ARGUMENTS[name] }));

switch (scenario) {
  case "elicitation-sep1034-client-defaults":
  case "sep-2322-client-request-state":
    await asAgent((request) => Promise.all(calls.map((call) => request("tools/call", call))));
    break;
  case "http-standard-headers":
    await asAgent(async (request) => {
      for (const call of calls) await request("tools/call", call);
      for (const { uri } of (await request("resources/list")).resources) await request("resources/read", { uri });
      for (const { name } of (await request("prompts/list")).prompts) await request("prompts/get", { name });
    });
    break;
  case "json-schema-ref-no-deref":
    // This server answers no call. Making one has Kitbag compile the schema, which is when it might fetch.
    await kitbag(["call", `${ID}.${names[0]}`, "id=ada", "profile:={}"]);
    break;
  case "http-invalid-tool-headers":
    // Whatever Kitbag lists is called with arguments that fit, so that only its own refusal keeps a call back.
    for (const name of names) {
      const schema = JSON.parse(must(await kitbag(["show", `${ID}.${name}`, "--json"]))).inputSchema;
      /** @type {Json} */
      const samples = { string: "a", number: 1, object: {}, array: [], null: null };
      const input = Object.entries(schema.properties).map(([key, { type }]) => [key, samples[type]]);
      await kitbag(["call", `${ID}.${name}`, "--input", JSON.stringify(Object.fromEntries(input))]);
    }
    break;
  default:
    for (const call of calls) {
      // One scenario offers `null` for a boolean. Kitbag sends nothing that breaks the schema, so it is left out.
      const input = JSON.stringify(call.arguments ?? {}, (_, value) => value ?? undefined);
      must(await withLogins(() => kitbag(["call", `${ID}.${call.name}`, "--input", input])));
    }
}
