// An HTTPS server on loopback that offers HTTP/2. Its arguments are the files of its key and its certificate,
// and a URL to redirect to. It prints its port, and ends with its stdin.
const { readFileSync } = require("node:fs");
const { createSecureServer, constants } = require("node:http2");
const { gzipSync } = require("node:zlib");

const [key, cert, elsewhere] = process.argv.slice(2);
const seen = {};

const server = createSecureServer({ key: readFileSync(key), cert: readFileSync(cert), allowHTTP1: true });
server.on("request", (request, response) => {
  const path = request.url.split("?")[0];
  seen[path] = (seen[path] ?? 0) + 1;
  const { stream } = request;
  stream.on("error", () => {});
  if (path === "/refused" && seen[path] === 1) return stream.close(constants.NGHTTP2_REFUSED_STREAM);
  if (path === "/reset") return stream.close(constants.NGHTTP2_INTERNAL_ERROR);
  if (path === "/goaway") {
    stream.session.goaway(constants.NGHTTP2_NO_ERROR, stream.id);
    return setImmediate(() => stream.session.destroy());
  }
  if (path === "/plain") return response.writeHead(302, { location: elsewhere }).end();
  response.writeHead(200, { "content-type": "application/json", "content-encoding": "gzip", "x-padding": "x".repeat(30000) });
  response.end(gzipSync(JSON.stringify({ version: request.httpVersion, seen })));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
