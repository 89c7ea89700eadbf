// What the scenarios share.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";

export const HUGE = "18446744073709551617";

export const exposures = (kitbag, loadout) =>
  Object.fromEntries(
    JSON.parse(kitbag("list", "--json", "--loadout", loadout)).actions.map((it) => [it.id, it.exposure]),
  );

export const setting = (page, row, name) =>
  page.getByRole("radiogroup", { name: row, exact: true }).getByLabel(name);

export function apply(kitbag, file) {
  writeFileSync("applied.json", JSON.stringify(file));
  kitbag("apply", "applied.json", "--yes");
}

/** A service on loopback that answers with what `answer` gives. Only the console can call it: a command would block it. */
export async function service(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString();
    const seen = {
      path: request.url,
      headers: request.headers,
      body: text && JSON.parse(text),
      closed: once(response, "close"),
    };
    requests.push(seen);
    const body = await answer(seen);
    if (typeof body === "number") response.writeHead(body).end();
    else response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/** Answers as a legacy MCP server that has what `offer` holds at that moment. */
export const mcp =
  (offer) =>
  ({ body }) => {
    if (!body) return 405;
    if (body.id === undefined) return 202;
    const capabilities = { tools: {}, prompts: {} };
    const result = {
      initialize: {
        protocolVersion: "2025-11-25",
        capabilities,
        serverInfo: { name: "s", version: "1" },
        instructions: offer.instructions,
      },
      "tools/list": { tools: offer.tools },
      "prompts/list": { prompts: offer.prompts ?? [] },
    }[body.method];
    return {
      jsonrpc: "2.0",
      id: body.id,
      ...(result ? { result } : { error: { code: -32601, message: "no such method" } }),
    };
  };

/** Holds the page's next request of this kind back until `release` is called. */
export async function hold(page, method, url) {
  const [arrived, released] = [Promise.withResolvers(), Promise.withResolvers()];
  await page.route(url, async (route) => {
    if (route.request().method() === method) {
      arrived.resolve();
      await released.promise;
    }
    await route.continue();
  });
  return { arrived: arrived.promise, release: released.resolve };
}
