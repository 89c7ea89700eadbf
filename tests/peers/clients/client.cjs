// The official TypeScript client, steered by lines of JSON on stdin. Usage: client.cjs COMMAND ARG...
// In place of a command it takes a URL, to which it sends the token in BEARER.
// Each line is answered by one line: {"ok": ...} or {"error": {"code", "message"}}.
const { createInterface } = require('node:readline');
const { Client } = require('@modelcontextprotocol/sdk/client/index.js');
const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js');
const { StreamableHTTPClientTransport } = require('@modelcontextprotocol/sdk/client/streamableHttp.js');
const { ToolListChangedNotificationSchema } = require('@modelcontextprotocol/sdk/types.js');

async function main() {
  const [command, ...args] = process.argv.slice(2);
  const client = new Client({ name: 'typescript-peer', version: '1' });
  let changed;
  client.setNotificationHandler(ToolListChangedNotificationSchema, () => changed?.resolve());
  const requestInit = { headers: { Authorization: `Bearer ${process.env.BEARER}` } };
  await client.connect(
    command.startsWith('http://')
      ? new StreamableHTTPClientTransport(new URL(command), { requestInit })
      : new StdioClientTransport({ command, args, env: process.env }),
  );

  const steps = {
    instructions: async () => client.getInstructions(),
    list: () => client.listTools(),
    async call({ name, input }) {
      const progress = [];
      const onprogress = (update) => progress.push(update.progress);
      return { ...(await client.callTool({ name, arguments: input }, undefined, { onprogress })), progress };
    },
    listen: async () => void (changed = Promise.withResolvers()),
    changed: () => changed.promise,
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const step = JSON.parse(line);
    const answer = await steps[step.do](step).then(
      (ok) => ({ ok: ok ?? null }),
      ({ code, message }) => ({ error: { code, message } }),
    );
    console.log(JSON.stringify(answer));
  }
  await client.close();
}

main();
