import { CancelTaskRequest, GetTaskRequest, ListTasksRequest, SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";

const { url, token } = JSON.parse(process.env.SETTINGS);
const seen = {};

function fetchImpl(address, options = {}) {
  const headers = new Headers(options.headers);
  headers.set("Authorization", `Bearer ${token}`);
  return fetch(address, { ...options, headers });
}

const factory = new ClientFactory({
  transports: [new JsonRpcTransportFactory({ fetchImpl })],
  cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
});
const client = await factory.createFromUrl(`${url}/`);
seen.card = await client.getAgentCard();

const request = (messageId, parts, more, configuration) =>
  SendMessageRequest.fromJSON({ message: { messageId, role: "ROLE_USER", parts, ...more }, configuration });
const send = async (...args) => Task.toJSON(await client.sendMessage(request(...args)));
const refusal = (promise) => promise.then(() => null, (error) => `${error.name}: ${error.message}`);

async function stream(...args) {
  const events = [];
  for await (const event of client.sendMessageStream(request(...args))) events.push(StreamResponse.toJSON(event));
  return events;
}

const first = ["m1", [{ text: "owls" }], { contextId: "talk" }];
seen.asked = await stream(...first);
seen.repeated = await send(...first);
const taskId = seen.repeated.id;
const { id } = seen.repeated.status.message.parts[1].data.approvals[0];
seen.afterWords = await send("m2", [{ text: `Yes. {"id": "${id}", "approve": true}` }], { taskId });
const answer = ["m3", [{ data: { id, approve: true } }], { taskId }];
seen.answered = await stream(...answer);
seen.answeredAgain = await send(...answer);
seen.task = Task.toJSON(await client.getTask(GetTaskRequest.fromJSON({ id: taskId })));
seen.tooLate = await refusal(client.cancelTask(CancelTaskRequest.fromJSON({ id: taskId })));
seen.unknown = await refusal(client.getTask(GetTaskRequest.fromJSON({ id: "no/such" })));
seen.invalid = await refusal(send("m4", [{ data: { topic: 7 } }]));

const other = await send("m5", [{ data: { topic: "bats" } }], {}, { returnImmediately: true });
seen.cancelled = Task.toJSON(await client.cancelTask(CancelTaskRequest.fromJSON({ id: other.id })));
seen.listed = (await client.listTasks(ListTasksRequest.fromJSON({ contextId: "talk" }))).tasks.map((each) => each.id);

console.log(JSON.stringify(seen));
