// @ts-check
// The MCP server that stands behind Kitbag in the conformance runs: `server.mjs legacy|modern`, on stdio.
// It refuses the other era's messages, so a run cannot pass by speaking the wrong one.

import { createInterface } from "node:readline";

import { prompts, read, resources, template, tools } from "./offerings.mjs";

/** @import { Call, Json, Offering, Question } from "./offerings.mjs" */

const era = process.argv[2];
if (era !== "legacy" && era !== "modern") throw new Error("usage: server.mjs legacy|modern");
const isModern = era === "modern";

const VERSION = isModern ? "2026-07-28" : "2025-11-25";
const META = "io.modelcontextprotocol/";
const INFO = { name: `conformance-${era}`, version: "1.0.0" };
const CACHING = isModern ? { ttlMs: 0, cacheScope: "private" } : {};
const CAPABILITIES = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { subscribe: true },
  completions: {},
  logging: {},
};

/** What a legacy client declared. @type {Json} */
let declared = {};
/** The filter of each open subscription. @type {Map<string | number, Json>} */
const listeners = new Map();
/** Who waits for each request to a legacy client. @type {Map<number, (reply: Json) => void>} */
const waiting = new Map();
let lastId = 0;

/** @type {(message: Json) => void} */
const send = (message) => void process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

/** @type {(code: number, message: string, data?: Json) => never} */
const refuse = (code, message, data) => {
  throw { code, message, data };
};

/** @type {(id: string | number, method: string, params?: Json) => void} */
const tell = (id, method, params) => send({ method, params: { ...params, _meta: { [`${META}subscriptionId`]: id } } });

/**
 * Sends the questions as requests of their own, all at once.
 * @type {Call["ask"]}
 */
async function askLegacy(questions) {
  const answers = Object.entries(questions).map(async ([key, question]) => {
    const reply = await new Promise((resolve) => {
      waiting.set(++lastId, resolve);
      send({ id: lastId, ...question });
    });
    if (reply.error) throw reply.error;
    return [key, reply.result];
  });
  return Object.fromEntries(await Promise.all(answers));
}

/**
 * A retry runs the handler from its start, and the state holds the answers of the rounds before.
 * The state is not sealed, so only Kitbag can notice that a client has tampered with it.
 * @param {Json} params
 * @returns {Call["ask"]}
 */
function modernAsker(params) {
  /** @type {Json[]} */
  const rounds = JSON.parse(/^\[.*\]/.exec(params.requestState ?? "[]")?.[0] ?? "[]");
  let [round, fresh] = [0, params.inputResponses];
  return async (questions) => {
    if (round === rounds.length) {
      const keys = Object.keys(questions);
      if (!keys.every((key) => fresh?.[key] instanceof Object)) {
        throw { resultType: "input_required", inputRequests: questions, requestState: JSON.stringify(rounds) };
      }
      rounds.push(Object.fromEntries(keys.map((key) => [key, fresh[key]])));
      fresh = undefined;
    }
    return rounds[round++];
  };
}

/**
 * @param {Map<string, Offering>} offerings
 * @param {Json} params
 * @returns {Json | Promise<Json>}
 */
function run(offerings, params) {
  const offering = offerings.get(params.name) ?? refuse(-32602, `there is no ${params.name}`);
  const meta = params._meta ?? {};
  const ask = isModern ? modernAsker(params) : askLegacy;
  /** @type {Call["declares"]} */
  const declares = (capability) => capability in (isModern ? meta[`${META}clientCapabilities`] : declared);
  return offering.run(params.arguments ?? {}, {
    declares,
    async ask(questions) {
      const lacking = Object.values(questions).map(({ method }) => method.split("/")[0]).find((it) => !declares(it));
      if (lacking === undefined) return ask(questions);
      return refuse(isModern ? -32021 : -32603, `it needs ${lacking}`, { requiredCapabilities: { [lacking]: {} } });
    },
    log(data) {
      if (!isModern || meta[`${META}logLevel`]) send({ method: "notifications/message", params: { level: "info", data } });
    },
    progress(progress, total) {
      const { progressToken } = meta;
      if (progressToken !== undefined) send({ method: "notifications/progress", params: { progressToken, progress, total } });
    },
    changed(list) {
      const method = `notifications/${list}/list_changed`;
      if (!isModern) send({ method });
      for (const [id, filter] of listeners) if (filter[`${list}ListChanged`]) tell(id, method);
    },
  });
}

/** @typedef {Record<string, (params: Json, id: string | number) => Json | Promise<Json>>} Methods */

/** @type {Methods} */
const LEGACY = {
  initialize(params) {
    declared = params.capabilities;
    return { protocolVersion: VERSION, capabilities: CAPABILITIES, serverInfo: INFO };
  },
  ping: () => ({}),
  "logging/setLevel": () => ({}),
  "resources/subscribe": () => ({}),
  "resources/unsubscribe": () => ({}),
};

/** @type {Methods} */
const MODERN = {
  "server/discover": () => ({ supportedVersions: [VERSION], capabilities: CAPABILITIES, ...CACHING }),
  "subscriptions/listen"({ notifications }, id) {
    listeners.set(id, notifications);
    tell(id, "notifications/subscriptions/acknowledged", { notifications });
    return new Promise(() => {});
  },
};

/** @type {Methods} */
const METHODS = {
  ...(isModern ? MODERN : LEGACY),
  "tools/list": () => ({
    tools: [...tools].map(([name, { takes = [] }]) => {
      const properties = Object.fromEntries(takes.map((key) => [key, { type: "string" }]));
      return { name, description: `The tool ${name}`, inputSchema: { type: "object", properties, required: takes } };
    }),
    ...CACHING,
  }),
  "tools/call": (params) => run(tools, params),
  "prompts/list": () => ({
    prompts: [...prompts].map(([name, { takes = [] }]) => ({
      name,
      description: `The prompt ${name}`,
      arguments: takes.map((name) => ({ name, required: true })),
    })),
    ...CACHING,
  }),
  "prompts/get": (params) => run(prompts, params),
  "resources/list": () => ({
    resources: resources.map(({ uri, mimeType }) => ({ uri, mimeType, name: new URL(uri).host, description: uri })),
    ...CACHING,
  }),
  "resources/templates/list": () => ({ resourceTemplates: [template], ...CACHING }),
  "resources/read": ({ uri }) => ({
    contents: [read(uri) ?? refuse(isModern ? -32602 : -32002, "there is no such resource", { uri })],
    ...CACHING,
  }),
  "completion/complete": ({ argument }) => ({ completion: { values: [`${argument.value}ed`, `${argument.value}ing`] } }),
};

/**
 * @param {Json} request
 * @returns {Promise<Json>} the reply without its id
 */
async function answer({ id, method, params = {} }) {
  try {
    if (!Object.hasOwn(METHODS, method)) refuse(-32601, `there is no method ${method}`);
    if (isModern && params._meta?.[`${META}protocolVersion`] !== VERSION) refuse(-32602, "`_meta` lacks the version");
    const result = await METHODS[method](params, id);
    return { result: isModern ? { resultType: "complete", ...result, _meta: { [`${META}serverInfo`]: INFO } } : result };
  } catch (/** @type {any} */ thrown) {
    if (thrown instanceof Error) throw thrown;
    return "code" in thrown ? { error: thrown } : { result: thrown };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  if (message.method === undefined) waiting.get(message.id)?.(message);
  else if (message.id !== undefined) void answer(message).then((reply) => send({ id: message.id, ...reply }));
  else if (message.method === "notifications/cancelled") listeners.delete(message.params.requestId);
}
