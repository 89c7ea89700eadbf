// @ts-check
// A real OAuth issuer and an MCP server that it protects, each on a loopback port of its own.
// It prints one line of JSON that says where they are, and ends when its input does.
"use strict";

const { generateKeyPairSync, randomUUID } = require("node:crypto");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");

/** @typedef {import("node:http").IncomingMessage} Request */
/** @typedef {import("node:http").ServerResponse} Response */
/** @typedef {import("oidc-provider").Provider} Provider */
/** @typedef {{ user: string, client: string, scopes: string[] }} Identity */

// The secret holds the characters that Basic authentication has to encode.
const CLIENT_SECRET = "s3cret with:colon+plus%25/and&more";
const METADATA = "/.well-known/oauth-protected-resource/mcp";
const KEYS = {
  es256: generateKeyPairSync("ec", { namedCurve: "P-256" }),
  rs256: generateKeyPairSync("rsa", { modulusLength: 2048 }),
};

const counts = { tokenRequests: 0, refreshes: 0, registrations: 0 };
const state = { lifetime: 3600, failures: 0 };
/** @type {Set<string>} */
const grants = new Set();
/** @type {{ destroy(): Promise<void> }[]} */
const accessTokens = [];
/** @type {Map<string, string[]>} */
const groups = new Map();
/** @type {Set<string>} */
const disabled = new Set();

/**
 * Each person has the address NAME@example.test. Mallory has typed in Alice's, and nobody has verified that.
 * @param {unknown} _
 * @param {string} sub
 * @returns {object | undefined}
 */
function findAccount(_, sub) {
  if (disabled.has(sub)) return undefined;
  const address = { email: `${sub === "mallory" ? "alice" : sub}@example.test`, email_verified: sub !== "mallory" };
  return { accountId: sub, claims: () => ({ sub, ...address, groups: groups.get(sub) ?? [] }) };
}

/** @returns {object[]} a client for each way to authenticate */
function clients() {
  const common = {
    application_type: "native",
    redirect_uris: ["http://127.0.0.1/callback", "http://127.0.0.1/oauth/callback"],
    grant_types: ["authorization_code", "refresh_token", "client_credentials"],
  };
  const withSecret = ["basic", "post"].map((id) => ({
    client_id: id,
    client_secret: CLIENT_SECRET,
    token_endpoint_auth_method: `client_secret_${id}`,
  }));
  const withKey = Object.entries(KEYS).map(([id, { publicKey }]) => ({
    client_id: id,
    token_endpoint_auth_method: "private_key_jwt",
    jwks: { keys: [publicKey.export({ format: "jwk" })] },
  }));
  const open = { client_id: "public", token_endpoint_auth_method: "none", grant_types: common.grant_types.slice(0, 2) };
  return [open, ...withSecret, ...withKey].map((client) => ({ ...common, ...client }));
}

/**
 * @param {string} issuer
 * @param {string} resource
 * @returns {Promise<Provider>}
 */
async function makeProvider(issuer, resource) {
  const { default: Provider, errors } = await import(require("node:url").pathToFileURL(require.resolve("oidc-provider")).href);
  const provider = new Provider(issuer, {
    clients: clients(),
    cookies: { keys: [randomUUID()] },
    scopes: ["openid", "offline_access", "read", "write"],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    findAccount,
    rotateRefreshToken: true,
    ttl: { AccessToken: () => state.lifetime, ClientCredentials: () => state.lifetime },
    interactions: { url: (/** @type {unknown} */ _, /** @type {{ uid: string }} */ { uid }) => `/interaction/${uid}` },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo(/** @type {unknown} */ _, /** @type {string} */ wanted) {
          if (wanted !== resource) throw new errors.InvalidTarget();
          return { scope: "read write", audience: resource, accessTokenFormat: "opaque" };
        },
      },
    },
  });
  provider.use(async (/** @type {any} */ context, /** @type {() => Promise<void>} */ next) => {
    if (context.path === "/reg") counts.registrations += 1;
    if (context.path !== "/token") return next();
    counts.tokenRequests += 1;
    if (state.failures > 0) {
      state.failures -= 1;
      context.status = 503;
      return;
    }
    await next();
    if (context.oidc?.params?.grant_type === "refresh_token") counts.refreshes += 1;
  });
  for (const event of ["access_token.saved", "client_credentials.saved"]) {
    provider.on(event, (/** @type {any} */ token) => accessTokens.push(token));
  }
  return provider;
}

/**
 * Stands in for the login and consent pages. The browser's `person` cookie says who signs in.
 * @param {Provider} provider
 * @param {Request} request
 * @param {Response} response
 * @returns {Promise<void>}
 */
async function interact(provider, request, response) {
  const { prompt, params, session } = await provider.interactionDetails(request, response);
  const accountId = /\bperson=(\w+)/.exec(request.headers.cookie ?? "")?.[1];
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  if (prompt.name === "login") return provider.interactionFinished(request, response, { login: { accountId } });

  const grant = new provider.Grant({ accountId: session?.accountId, clientId: String(params.client_id) });
  /** @type {{ missingOIDCScope?: string[], missingResourceScopes?: Record<string, string[]> }} */
  const { missingOIDCScope = [], missingResourceScopes = {} } = prompt.details;
  if (missingOIDCScope.length > 0) grant.addOIDCScope(missingOIDCScope.join(" "));
  for (const [resource, scopes] of Object.entries(missingResourceScopes)) grant.addResourceScope(resource, scopes.join(" "));
  const grantId = await grant.save();
  grants.add(grantId);
  return provider.interactionFinished(request, response, { consent: { grantId } });
}

/**
 * What a test can ask of the issuer. Each answers with the counts.
 * @param {Provider} provider
 * @param {string} path
 * @returns {Promise<object>}
 */
async function control(provider, path) {
  const [, , command, argument = "", ...more] = path.split("/");
  if (command === "lifetime") state.lifetime = Number(argument);
  if (command === "groups") groups.set(argument, more.filter(Boolean).map(decodeURIComponent));
  if (command === "disable") disabled.add(argument);
  if (command === "fail") state.failures += 1;
  if (command === "expire" || command === "revoke") await Promise.all(accessTokens.splice(0).map((token) => token.destroy()));
  if (command === "revoke") for (const id of grants) await (await provider.Grant.find(id))?.destroy();
  return counts;
}

/**
 * @param {Provider} provider
 * @param {string} resource
 * @param {Request} request
 * @returns {Promise<Identity | undefined>} whose token the request carries, if it is good for this server
 */
async function identify(provider, resource, request) {
  const value = /^Bearer (.+)$/.exec(request.headers.authorization ?? "")?.[1];
  /** @type {any} */
  const token = value && ((await provider.AccessToken.find(value)) ?? (await provider.ClientCredentials.find(value)));
  if (!token || token.isExpired || token.aud !== resource) return undefined;
  return { user: token.accountId ?? token.clientId, client: token.clientId, scopes: [...token.scopes] };
}

/**
 * The MCP server: `whoami` needs any token, and `publish` needs the scope `write`.
 * @param {Provider} provider
 * @param {string} resource
 * @param {Request} request
 * @param {Response} response
 * @returns {Promise<unknown>}
 */
async function serveMcp(provider, resource, request, response) {
  if (request.url === METADATA) {
    return json(response, 200, { resource, authorization_servers: [provider.issuer], scopes_supported: ["read"] });
  }
  if (request.url !== "/mcp") return json(response, 404, {});
  const challenge = (/** @type {number} */ status, /** @type {string} */ error, /** @type {string} */ scope) => {
    const metadata = new URL(METADATA, resource);
    response.setHeader("www-authenticate", `Bearer error="${error}", scope="${scope}", resource_metadata="${metadata}"`);
    return json(response, status, { error });
  };
  const identity = await identify(provider, resource, request);
  if (!identity) return challenge(401, "invalid_token", "read");
  if (request.method !== "POST") return json(response, 405, {});
  const body = JSON.parse(Buffer.concat(await request.toArray()).toString());
  if (body.params?.name === "publish" && !identity.scopes.includes("write")) return challenge(403, "insufficient_scope", "write");

  const server = new McpServer({ name: "protected", version: "1.0.0" });
  const say = (/** @type {string} */ text) => () => ({ content: [{ type: /** @type {const} */ ("text"), text }] });
  server.registerTool("whoami", { description: "Says who is logged in" }, say(JSON.stringify(identity)));
  server.registerTool("publish", { description: "Needs the scope write" }, say("published"));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  response.on("close", () => server.close());
  await server.connect(transport);
  return transport.handleRequest(request, response, body);
}

/**
 * @param {Response} response
 * @param {number} status
 * @param {object} body
 * @returns {void}
 */
function json(response, status, body) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** @returns {Promise<{ origin: string, handle(handler: (request: Request, response: Response) => Promise<unknown>): void }>} */
async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    origin: `http://127.0.0.1:${port}`,
    handle(handler) {
      server.on("request", (request, response) => handler(request, response).catch((error) => {
        console.error(error);
        response.destroy();
      }));
    },
  };
}

/** @returns {Promise<void>} */
async function main() {
  // The provider's notices about its development defaults would land among the test's output.
  console.info = console.warn = () => {};
  const [issuer, mcp] = await Promise.all([listen(), listen()]);
  const resource = `${mcp.origin}/mcp`;
  const provider = await makeProvider(issuer.origin, resource);
  const serveOAuth = provider.callback();
  issuer.handle(async (request, response) => {
    if (request.url?.startsWith("/control/")) return json(response, 200, await control(provider, request.url));
    if (request.url?.startsWith("/interaction/")) return interact(provider, request, response);
    return serveOAuth(request, response);
  });
  mcp.handle((request, response) => serveMcp(provider, resource, request, response));

  const pems = Object.entries(KEYS).map(([id, { privateKey }]) => [id, privateKey.export({ type: "pkcs8", format: "pem" })]);
  const secrets = { basic: CLIENT_SECRET, post: CLIENT_SECRET, ...Object.fromEntries(pems) };
  console.log(JSON.stringify({ issuer: issuer.origin, mcp: resource, secrets }));
  process.stdin.on("end", () => process.exit()).resume();
}

main();
