// @ts-check
// Serves a client's metadata document over HTTPS on loopback. Usage: document.cjs CERTIFICATE KEY
// It prints the document's URL as JSON, and ends when its input does.
"use strict";

const { readFileSync } = require("node:fs");
const { createServer } = require("node:https");

const [cert, key] = process.argv.slice(2).map((path) => readFileSync(path));
const server = createServer({ cert, key }).listen(0, "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const id = `https://127.0.0.1:${port}/client.json`;
  const document = { client_id: id, client_name: "Documented", redirect_uris: ["http://127.0.0.1/callback"] };
  server.on("request", (_, response) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(document)));
  console.log(JSON.stringify(id));
});
process.stdin.on("end", () => process.exit()).resume();
