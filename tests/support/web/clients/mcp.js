import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const { replicas, path, token } = JSON.parse(process.env.SETTINGS);
const seen = { forms: [], progress: [] };
let sent = 0;

// Each request goes to the other replica than the last, so a form's answer never reaches the one that asked.
async function connect(query, onForm) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: onForm ? { elicitation: {} } : {} });
  if (onForm) client.setRequestHandler(ElicitRequestSchema, onForm);
  const transport = new StreamableHTTPClientTransport(new URL(replicas[0] + path), {
    requestInit: { headers: { Authorization: `Bearer ${token}` } },
    fetch: (_, options) => fetch(replicas[sent++ % replicas.length] + path + query, options),
  });
  await client.connect(transport);
  return client;
}

const call = (client, name, args, options) => client.callTool({ name, arguments: args }, undefined, options);

const hasty = await connect("?wait=0");
seen.tools = (await hasty.listTools()).tools;
seen.hidden = await call(hasty, "hidden", {});
seen.invalid = await call(hasty, "job", { topic: 7 });
seen.started = await Promise.all([call(hasty, "job", { topic: "owls" }), call(hasty, "job", { topic: "owls" })]);
const { run } = seen.started[0].structuredContent;

const withoutForms = await connect("?wait=200");
seen.waiting = await call(withoutForms, "job", { topic: "owls" }, { timeout: 200_000 });

const withUser = await connect("?wait=200", ({ params }) => {
  seen.forms.push(params);
  return { action: "accept", content: { approve: true, reason: "Read it." } };
});
const options = { timeout: 200_000, onprogress: (each) => seen.progress.push(each) };
seen.result = await call(withUser, "run_result", { run }, options);
seen.status = await call(hasty, "run_status", { run });

const escape = new AbortController();
const impatient = await connect("?wait=200", () => {
  escape.abort();
  return { action: "decline" };
});
await call(impatient, "job", { topic: "bats" }, { signal: escape.signal, timeout: 200_000 }).catch(() => {});

console.log(JSON.stringify(seen));
// Not closed, since that would abort the cancellation that is on its way.
