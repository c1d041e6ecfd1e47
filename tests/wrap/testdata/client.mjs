// Drives an official TypeScript client. The argument is its set-up, as JSON. Each
// line of input is a request, and gets a line of output.
import { createInterface } from "node:readline";

const { sdk, command, args, cwd, env, dialog } = JSON.parse(process.argv[1]);
const first = sdk === "ts1";
const { Client } = await import(first ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StdioClientTransport } = await import(first ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio");

const client = new Client(
  { name: sdk, version: "1" },
  { capabilities: dialog ? { elicitation: { form: {} } } : {}, ...(first ? {} : { versionNegotiation: { mode: "auto" } }) },
);
let questions = [];
if (dialog) {
  const method = first ? (await import("@modelcontextprotocol/sdk/types.js")).ElicitRequestSchema : "elicitation/create";
  client.setRequestHandler(method, async ({ params }) => {
    questions.push(params.message);
    return { action: "accept", content: { approve: dialog === "yes" } };
  });
}
await client.connect(new StdioClientTransport({ command, args, cwd, env }));

async function list() {
  const tools = [];
  let cursor;
  do {
    const page = await client.listTools(cursor ? { cursor } : undefined);
    tools.push(...page.tools.map((tool) => tool.name));
    cursor = page.nextCursor;
  } while (cursor);
  return { tools };
}

async function call(params) {
  let progress = 0;
  questions = [];
  const options = { onprogress: () => progress++ };
  const result = await (first ? client.callTool(params, undefined, options) : client.callTool(params, options));
  return { result, progress, questions };
}

console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion?.() ?? "" }));
for await (const line of createInterface({ input: process.stdin })) {
  const params = JSON.parse(line);
  console.log(JSON.stringify(await (params.name ? call(params) : list())));
}
await client.close();
