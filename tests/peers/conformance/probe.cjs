// @ts-check
// An HTTP client of either era: `probe.cjs URL REVISION` reads a list of requests, and prints their results
// without the members that only one era has. It answers whatever the server asks.
"use strict";

const { json } = require("node:stream/consumers");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ResultSchema } = require("@modelcontextprotocol/sdk/types.js");

/**
 * @typedef {Record<string, any>} Json
 * @typedef {{ method: string, params: Json }} Request
 */

const [url, revision] = process.argv.slice(2);
const capabilities = { elicitation: {}, sampling: {}, roots: {} };

/** @type {(question: Json) => Json} */
function answer({ method, params }) {
  if (method === "roots/list") return { roots: [{ uri: "file:///project" }] };
  if (method === "sampling/createMessage") return { model: "echo", role: "assistant", content: params.messages[0].content };
  const fields = Object.keys(params.requestedSchema.properties);
  return { action: "accept", content: Object.fromEntries(fields.map((field) => [field, `my ${field}`])) };
}

/** @type {(requests: Request[]) => Promise<Json[]>} */
async function asLegacy(requests) {
  const client = new Client({ name: "probe", version: "1.0.0" }, { capabilities });
  client.fallbackRequestHandler = async (/** @type {Json} */ question) => answer(question);
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  const results = [];
  for (const request of requests) results.push(await client.request(request, ResultSchema));
  await client.close();
  return results;
}

/**
 * Sends a request, and again with the answers for as long as the server needs input.
 * @param {Request} request
 * @param {Json} [retry]
 * @returns {Promise<Json>}
 */
async function modernRequest({ method, params }, retry = {}) {
  const name = params.name ?? params.uri;
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": revision,
    "io.modelcontextprotocol/clientCapabilities": capabilities,
  };
  const response = await fetch(url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": revision,
      "mcp-method": method,
      ...(name && { "mcp-name": name }),
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, ...retry, _meta } }),
  });
  const body = await response.text();
  const { result } = JSON.parse(body.match(/(?<=^data:).*\S/gm)?.at(-1) ?? body);
  if (result === undefined) throw new Error(`${method} ${name} failed: ${body}`);
  if (result.resultType !== "input_required") return result;
  const answers = Object.entries(result.inputRequests).map(([key, question]) => [key, answer(question)]);
  return modernRequest({ method, params }, { inputResponses: Object.fromEntries(answers), requestState: result.requestState });
}

/** @type {(requests: Request[]) => Promise<Json[]>} */
async function asModern(requests) {
  const results = [];
  for (const request of requests) results.push(await modernRequest(request));
  return results;
}

json(process.stdin)
  .then((requests) => (revision < "2026" ? asLegacy : asModern)(/** @type {Request[]} */ (requests)))
  .then((results) => console.log(JSON.stringify(results.map(({ _meta, resultType, ttlMs, cacheScope, ...rest }) => rest))));
