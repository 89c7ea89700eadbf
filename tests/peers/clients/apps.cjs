// The official host and app of MCP Apps, joined in memory. Usage: apps.cjs TOOL CALLED COMMAND ARG...
// The host loads the page of TOOL from the server that COMMAND starts, and the app calls CALLED as that page would.
// It prints one line of JSON: the tools by who may use them, the page, and the app's result.
const { pathToFileURL } = require('node:url');
const { Client, InMemoryTransport } = require('@modelcontextprotocol/client');
const { StdioClientTransport } = require('@modelcontextprotocol/client/stdio');

const load = (file) => import(pathToFileURL(`${process.env.NODE_PATH}/@modelcontextprotocol/ext-apps/dist/src/${file}`));

async function main() {
  const [{ App }, host] = await Promise.all([load('app.js'), load('app-bridge.js')]);
  const [shown, called, command, ...args] = process.argv.slice(2);
  const info = { name: 'apps-peer', version: '1' };
  const extensions = { 'io.modelcontextprotocol/ui': { mimeTypes: [host.RESOURCE_MIME_TYPE] } };
  const client = new Client(info, { capabilities: { extensions } });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const { tools } = await client.listTools();
  const uri = host.getToolUiResourceUri(tools.find(({ name }) => name === shown));
  const [page] = (await client.readResource({ uri })).contents;

  const [frame, parent] = InMemoryTransport.createLinkedPair();
  const app = new App(info, {}, { autoResize: false });
  await Promise.all([new host.AppBridge(client, info, { serverTools: {} }).connect(parent), app.connect(frame)]);
  const result = await app.callServerTool({ name: called, arguments: {} });
  const except = (test) => tools.filter((tool) => !test(tool)).map(({ name }) => name);
  const listed = { forModel: except(host.isToolVisibilityAppOnly), forApps: except(host.isToolVisibilityModelOnly) };
  process.stdout.write(`${JSON.stringify({ ...listed, uri, page, result })}\n`);
  await client.close();
}

console.debug = () => {};
main();
