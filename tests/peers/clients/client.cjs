// The official TypeScript client, steered by lines of JSON on stdin. Usage: client.cjs COMMAND ARG...
// In place of a command it takes a URL, to which it sends the token in BEARER. Without that it signs in, as
// the client whose document is at CLIENT_DOCUMENT if that is set, and prints {"open": URL} for each page to open.
// Each line is answered by one line: {"ok": ...} or {"error": {"code", "message"}}.
const { once } = require('node:events');
const { createServer } = require('node:http');
const { createInterface } = require('node:readline');
const { auth } = require('@modelcontextprotocol/sdk/client/auth.js');
const { Client } = require('@modelcontextprotocol/sdk/client/index.js');
const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js');
const { StreamableHTTPClientTransport } = require('@modelcontextprotocol/sdk/client/streamableHttp.js');
const { ElicitRequestSchema, ToolListChangedNotificationSchema } = require('@modelcontextprotocol/sdk/types.js');

const open = (url) => console.log(JSON.stringify({ open: String(url) }));

/** Lets the SDK find out from the server's challenge how to sign in, and returns the provider that holds the tokens. */
async function signIn(url) {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const kept = {};
  const redirectUrl = `http://127.0.0.1:${listener.address().port}/callback`;
  const authProvider = {
    redirectUrl,
    clientMetadataUrl: process.env.CLIENT_DOCUMENT,
    clientMetadata: { client_name: 'typescript-peer', redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    redirectToAuthorization: open,
  };
  const returned = once(listener, 'request');
  await new Client({ name: 'typescript-peer', version: '1' })
    .connect(new StreamableHTTPClientTransport(url, { authProvider }))
    .catch((error) => kept.verifier ?? Promise.reject(error));
  const [request, response] = await returned;
  response.end();
  listener.close();
  await auth(authProvider, { serverUrl: url, authorizationCode: new URL(request.url, redirectUrl).searchParams.get('code') });
  return authProvider;
}

async function main() {
  const [command, ...args] = process.argv.slice(2);
  const signsIn = command.startsWith('http://') && !process.env.BEARER;
  const client = new Client({ name: 'typescript-peer', version: '1' }, { capabilities: signsIn ? { elicitation: { url: {} } } : {} });
  if (signsIn) client.setRequestHandler(ElicitRequestSchema, ({ params }) => (open(params.url), { action: 'accept' }));
  let changed;
  client.setNotificationHandler(ToolListChangedNotificationSchema, () => changed?.resolve());
  const requestInit = { headers: { Authorization: `Bearer ${process.env.BEARER}` } };
  const options = signsIn ? { authProvider: await signIn(new URL(command)) } : { requestInit };
  await client.connect(
    command.startsWith('http://')
      ? new StreamableHTTPClientTransport(new URL(command), options)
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
