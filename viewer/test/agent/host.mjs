// An MCP host on the official client, for the end-to-end tests and benchmarks: `node host.mjs FRAMEWIRE LINK NAME [VERSION]`,
// or with an HTTP address and a token in place of the first two. It prints the server's process id. Each line on stdin is
// then "list", "changed", which lists once the server has announced a change, or a JSON array of calls to make at once,
// each [name, arguments, timeout in milliseconds]. Each line on stdout is the answer.

import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [server, credential, host, version] = process.argv.slice(2);
const transport = server.startsWith("http:")
  ? new StreamableHTTPClientTransport(new URL(server), { authProvider: { token: async () => credential } })
  : new StdioClientTransport({ command: server, args: ["mcp", credential], maxBufferSize: 1 << 26 });
const client = new Client(
  { name: host, version: "1" },
  { versionNegotiation: { mode: version ? { pin: version } : "legacy" } },
);
const changed = new Promise((resolve) => client.setNotificationHandler("notifications/tools/list_changed", resolve));
await client.connect(transport);
if (version) await client.listen({ toolsListChanged: true });
// Listing the tools gives the client the schemas against which it validates each result.
await client.listTools();
console.log(transport.pid ?? 0);

async function call([name, values, timeout = 120_000]) {
  const start = performance.now();
  const { structuredContent, content } = await client.callTool({ name, arguments: values }, { timeout });
  const image = content.find(({ type }) => type === "image")?.data;
  return { ...structuredContent, summary: content[0].text, image, ms: performance.now() - start };
}

for await (const line of createInterface({ input: process.stdin })) {
  if (line === "changed") await changed;
  const attempt = (each) => call(each).catch((error) => ({ thrown: String(error) }));
  const calls = line.startsWith("[") ? JSON.parse(line).map(attempt) : null;
  console.log(JSON.stringify(calls ? await Promise.all(calls) : (await client.listTools()).tools));
}
await client.close();
