// The official TypeScript client. Makes scripted calls, and prints what it got.
// Usage: node client.mjs '{"target": COMMAND_OR_URL, "root": URI, "calls": [[NAME, ARGUMENTS], …]}'
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema, ElicitRequestSchema, ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const { target, root, calls } = JSON.parse(process.argv[2]);
const client = new Client({ name: "test", version: "1" }, { capabilities: { sampling: {}, elicitation: {}, roots: {} } });
client.setRequestHandler(CreateMessageRequestSchema, () => ({
  role: "assistant",
  content: { type: "text", text: "scripted" },
  model: "scripted",
}));
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "Ana" } }));
client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: root }] }));

await client.connect(
  Array.isArray(target)
    ? new StdioClientTransport({ command: target[0], args: target.slice(1), env: process.env })
    : new StreamableHTTPClientTransport(new URL(target)),
);
const seen = { tools: (await client.listTools()).tools, results: [] };
for (const [name, args] of calls) {
  seen.results.push(await client.callTool({ name, arguments: args }, undefined, { onprogress() {} }));
}
if (client.getServerCapabilities().prompts && (await client.listPrompts()).prompts.length) {
  seen.prompts = await client.listPrompts();
  seen.prompt = await client.getPrompt({ name: seen.prompts.prompts[0].name });
  seen.resources = await client.listResources();
  seen.resource = await client.readResource({ uri: seen.resources.resources[0].uri });
}
console.log(JSON.stringify(seen));
await client.close();
