// An A2A agent on the TypeScript SDK's own server. The first word of a message says how its task goes.
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, jsonRpcHandler, restHandler } from "@a2a-js/sdk/server/express";
import express from "express";
import { randomUUID } from "node:crypto";

const app = express();
const agents = new Map();

function newAgent(base) {
  const seen = { messages: [], cancelled: [], authorizations: [] };
  const agent = { seen, settings: {}, held: new Map() };
  const said = (text) => ({ messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] });
  const status = (state, text) => ({
    state: `TASK_STATE_${state}`,
    timestamp: new Date().toISOString(),
    message: text && said(text),
  });
  const update = (bus, ids, state, text) =>
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status: status(state, text) })));

  async function execute({ userMessage, taskId, contextId, task }, bus) {
    const { parts } = Message.toJSON(userMessage);
    const [word, rest] = parts[0].text.split(" ");
    const ids = { taskId, contextId };
    seen.messages.push({ taskId, parts });
    if (word === "greet") return bus.publish(AgentEvent.message(Message.fromJSON({ ...said("Hello."), contextId })));
    bus.publish(AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status: status("SUBMITTED") })));
    if (task) await new Promise((resolve) => setTimeout(resolve, 200)); // meanwhile it still shows its question
    update(bus, ids, "WORKING");
    if (word === "ask") return update(bus, ids, "INPUT_REQUIRED", "Which city?");
    if (word === "fail") return update(bus, ids, "FAILED", "No data.");
    if (word === "hold" && !(await new Promise((resolve) => agent.held.set(taskId, resolve)))) {
      return update(bus, ids, "CANCELED");
    }
    const text = word === "large" ? ".".repeat(Number(rest)) : `Done: ${parts[0].text}`;
    const artifact = { artifactId: "result", parts: [{ text }, ...parts.slice(1)] };
    bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ ...ids, artifact })));
    update(bus, ids, "COMPLETED");
  }

  async function cancelTask(taskId) {
    seen.cancelled.push(taskId);
    agent.held.get(taskId)?.(false);
  }

  const interfaces = { JSONRPC: `${base}/rpc`, "HTTP+JSON": `${base}/rest` };
  const card = (bindings) => ({
    name: "Forecaster",
    description: "Knows the weather.",
    version: "1",
    capabilities: {},
    supportedInterfaces: bindings.map((it) => ({ url: interfaces[it], protocolBinding: it, protocolVersion: "1.0" })),
    skills: [{ id: "rain", name: "Rain", description: "Says whether it will rain.", tags: [] }],
  });
  const whole = AgentCard.fromJSON(card(Object.keys(interfaces)));
  const requestHandler = new DefaultRequestHandler(whole, new InMemoryTaskStore(), { execute, cancelTask });
  const options = { requestHandler, userBuilder: UserBuilder.noAuthentication };
  agent.routes = express
    .Router()
    .get("/seen", (_, response) => response.json(seen))
    .post("/settings", express.json(), (request, response) => response.json((agent.settings = request.body)))
    .post("/release", (_, response) => response.json(agent.held.forEach((resolve) => resolve(true))))
    .use((request, _, next) => {
      seen.authorizations.push(request.headers.authorization ?? null);
      next();
    })
    .get("/.well-known/agent-card.json", (_, response) =>
      response.json({ ...card([agent.settings.binding ?? "JSONRPC"]), ...agent.settings.card }),
    )
    .use((_, response, next) => (agent.settings.redirect ? response.redirect(307, agent.settings.redirect) : next()))
    .use("/rpc", jsonRpcHandler(options))
    .use("/rest", restHandler(options));
  return agent;
}

// Each test has an agent of its own, under a name that it chooses.
app.use("/:name", (request, response, next) => {
  const { name } = request.params;
  if (!agents.has(name)) agents.set(name, newAgent(`http://${request.headers.host}/${name}`));
  agents.get(name).routes(request, response, next);
});
const server = app.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
