// An MCP host on the official client, for the end-to-end tests and benchmarks: `node host.mjs FRAMEWIRE LINK NAME`.
// It prints the server's process id. Each line on stdin is then "list", or a JSON array of calls to make at once, each
// [name, arguments, timeout in milliseconds]. Each line on stdout is the answer.

import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, link, host] = process.argv.slice(2);
const transport = new StdioClientTransport({ command, args: ["mcp", link], maxBufferSize: 1 << 26 });
const client = new Client({ name: host, version: "1" });
await client.connect(transport);
// Listing the tools gives the client the schemas against which it validates each result.
await client.listTools();
console.log(transport.pid);

async function call([name, values, timeout = 120_000]) {
  const start = performance.now();
  const { structuredContent, content } = await client.callTool({ name, arguments: values }, { timeout });
  const image = content.find(({ type }) => type === "image")?.data;
  return { ...structuredContent, summary: content[0].text, image, ms: performance.now() - start };
}

for await (const line of createInterface({ input: process.stdin })) {
  const calls =
    line === "list" ? null : JSON.parse(line).map((each) => call(each).catch((error) => ({ thrown: String(error) })));
  console.log(JSON.stringify(calls ? await Promise.all(calls) : (await client.listTools()).tools));
}
await client.close();
