// One session of the official TypeScript client with the server, over real pipes.
// Usage: node drive.mjs < plan.json. It prints what it saw, and test_typescript.py judges that.
import { once } from "node:events";
import { json } from "node:stream/consumers";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const plan = await json(process.stdin);
const patient = { timeout: 240_000 };
const [command, ...args] = plan.server;
// The SDK probes a subclass in place, where it would otherwise start the server twice.
class Pipes extends StdioClientTransport {}
const transport = new Pipes({ command, args, env: process.env });
const client = new Client(
  { name: "portkernel-tests", version: "0" },
  { versionNegotiation: { mode: plan.mode } },
);
await client.connect(transport, patient);
const exited = once(transport._process, "exit"); // the SDK has no public way to the exit status

// Listen on the wire, and spoil a reply when asked to.
const sent = [];
const answered = new Set();
let spoiling = false;
const [send, receive] = [transport.send.bind(transport), transport.onmessage];
transport.send = (message, options) => {
  sent.push(message);
  return send(message, options);
};
transport.onmessage = (message, extra) => {
  answered.add(message.id);
  if (spoiling && message.result) message.result.structuredContent.result = "spoiled";
  receive(message, extra);
};

const call = ([name, given], options) =>
  client.callTool({ name, arguments: given }, { ...patient, ...options });
const refusal = (promise) =>
  promise.then(
    () => null,
    ({ code, message }) => ({ code, message }),
  );

const seen = { protocol: client.getNegotiatedProtocolVersion(), progress: [] };
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);

// First, while nothing is measured yet and the call is slow.
const stop = new AbortController();
await refusal(call(plan.slow, { signal: stop.signal, onprogress: () => stop.abort() }));
await call(plan.slow, { onprogress: (report) => seen.progress.push(report) });

// The client throws if a reply breaks the tool's output schema. The spoiled one proves that.
seen.calls = [];
for (const question of plan.calls) {
  const reply = await call(question);
  spoiling = !reply.isError;
  seen.calls.push({ name: question[0], reply, spoiled: await refusal(call(question)) });
  spoiling = false;
}

seen.pages = [];
let cursor;
do {
  const { result } = (await call([plan.paged[0], { ...plan.paged[1], cursor }])).structuredContent;
  seen.pages.push(result.items);
  cursor = result.page.next_cursor;
} while (cursor);
seen.whole = (await call([plan.paged[0], { ...plan.paged[1], limit: 5000 }])).structuredContent;

seen.prompts = {};
for (const { name } of (await client.listPrompts()).prompts) {
  seen.prompts[name] = await client.getPrompt({ name, arguments: plan.prompt }, patient);
}

seen.picture = await call(plan.picture);
seen.failure = await call(plan.failing);
seen.unknown = await refusal(call(["no_such_tool", {}]));

await client.close();
seen.exit = await exited;
seen.cancelled = sent
  .filter(({ method }) => method === "notifications/cancelled")
  .map(({ params }) => ({ answered: answered.has(params.requestId) }));
console.log(JSON.stringify(seen));
