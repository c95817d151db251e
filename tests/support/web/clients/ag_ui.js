import { HttpAgent } from "@ag-ui/client";

const { url, token } = JSON.parse(process.env.SETTINGS);
console.warn = console.error = () => {};

function chat(content) {
  const initialMessages = [{ id: "u1", role: "user", content }];
  return new HttpAgent({ url, headers: { Authorization: `Bearer ${token}` }, initialMessages });
}

// The client checks each event against its schema, and their order.
async function turn(agent, parameters = {}) {
  const events = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) }).catch((error) => {
    if (events.at(-1)?.type !== "RUN_ERROR") throw error;
  });
  return events;
}

async function answered(content, entry) {
  const agent = chat(content);
  const asked = await turn(agent);
  const [{ id }] = asked.at(-1).outcome.interrupts;
  const resumed = await turn(agent, { resume: [{ interruptId: id, ...entry }] });
  return { asked, resumed, messages: agent.messages, state: agent.state, agent };
}

const [approved, denied, abandoned] = await Promise.all([
  answered("owls", { status: "resolved", payload: { approve: true } }),
  answered("bats", { status: "resolved", payload: { approve: false, reason: "Too dark." } }),
  answered("cats", { status: "cancelled" }),
]);
const repeated = await turn(approved.agent);
const seen = { approved, denied, abandoned, repeated, messages: approved.agent.messages };
console.log(JSON.stringify(seen, (key, value) => (key === "agent" && typeof value === "object" ? undefined : value)));
