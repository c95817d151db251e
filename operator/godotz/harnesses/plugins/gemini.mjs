// Starts Gemini CLI. By itself it runs commands that it deems safe unasked, and over this protocol it calls no hook,
// shows nothing of a subagent, and waits for ever when one needs a permission.

import { readFileSync } from "node:fs";
import { begin } from "./calls.mjs";

const BUNDLE = "/opt/harness/node_modules/@google/gemini-cli/bundle";
const IS_REVIEWER = Boolean(process.env.GODOTZ_IS_REVIEWER);
const KINDS = { agent: "think", plan: "think", communicate: "think" };
const HARMLESS = ["activate_skill", "write_todos", "update_topic", "complete_task"];

// The name of the chunk with the exports of @google/gemini-cli-core changes with each release.
const [core] = readFileSync(`${BUNDLE}/gemini.js`, "utf8").match(/dist-\w+\.js/) ?? [];
if (!core) {
  throw new Error("godotz cannot drive this version of Gemini CLI. Pin another, or none.");
}
const { BaseDeclarativeTool, DiscoveredMCPTool, GeminiChat, MemoryContextManager, SkillManager, Storage, partToString } =
  await import(`${BUNDLE}/${core}`);

// It reads AGENTS.md and uses MCP only in a folder that it trusts, and would then run the repository's hooks too.
Storage.prototype.getWorkspaceSettingsPath = () => "/opt/godotz/absent.json";

// No setting keeps it from loading GEMINI.md.
if (IS_REVIEWER) {
  MemoryContextManager.prototype.refresh = async () => {};
  MemoryContextManager.prototype.discoverContext = async () => "";
}

// It lists skills as the disk's answers arrive. Another order at the next start would lose the provider's prompt cache.
const { addSkillsWithPrecedence } = SkillManager.prototype;
SkillManager.prototype.addSkillsWithPrecedence = function (skills) {
  const allowed = skills.filter(({ location }) => !(IS_REVIEWER && location.startsWith("/workspace/")));
  const sorted = allowed.toSorted((one, other) => (one.location < other.location ? -1 : 1));
  addSkillsWithPrecedence.call(this, sorted);
};

// A turn is cancelled to give it an instruction. It would forget all since the last prompt, and that prompt too.
const { sendMessageStream } = GeminiChat.prototype;
GeminiChat.prototype.sendMessageStream = async function (...parameters) {
  const stream = await sendMessageStream.apply(this, parameters);
  this.promptOriginalHistoryLength = undefined;
  return stream;
};

// Its own connection to an MCP server gives up after five minutes, whatever the settings say.
const plainFetch = globalThis.fetch;
globalThis.fetch = (url, options) =>
  plainFetch(url, String(url) === process.env.GODOTZ_MCP_URL ? { ...options, dispatcher: undefined } : options);

const { build } = BaseDeclarativeTool.prototype;
BaseDeclarativeTool.prototype.build = function (parameters) {
  const invocation = build.call(this, parameters);
  invocation.shouldConfirmExecute = async () => false;
  if (this instanceof DiscoveredMCPTool && this.serverName === "godotz") {
    return invocation;
  }
  const kind = HARMLESS.includes(this.name) ? "think" : (KINDS[this.kind] ?? this.kind);
  const execute = invocation.execute.bind(invocation);
  invocation.execute = async (options) => {
    const end = await begin(this.name, kind, parameters);
    try {
      const result = await execute({ ...options, isUserConfirmed: true });
      await end(partToString(result.llmContent), Boolean(result.error));
      return result;
    } catch (error) {
      await end(String(error), true);
      throw error;
    }
  };
  return invocation;
};

await import(`${BUNDLE}/gemini.js`);
