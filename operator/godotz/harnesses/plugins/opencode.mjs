// By itself opencode shows nothing of a subagent, and asks only about a command in which it finds a program.

import { begin } from "./calls.mjs";
import "./no_other_code.mjs";

const KINDS = {
  bash: "execute",
  edit: "edit",
  write: "edit",
  apply_patch: "edit",
  read: "read",
  grep: "search",
  glob: "search",
  webfetch: "fetch",
  skill: "think",
  task: "think",
  todowrite: "think",
  invalid: "think",
};

export const Godotz = async () => {
  const open = new Map();

  async function end({ sessionID, callID }, text, isError) {
    const report = open.get(sessionID + callID);
    open.delete(sessionID + callID);
    await report?.(text, isError);
  }

  return {
    // The key comes from here, so that no model is called if this plugin has not loaded.
    async config({ provider }) {
      for (const { options } of Object.values(provider)) {
        options.apiKey = process.env.GODOTZ_KEY;
      }
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (!tool.startsWith("godotz_")) {
        open.set(sessionID + callID, await begin(tool, KINDS[tool], args));
      }
    },
    async "tool.execute.after"(call, result) {
      // To a file that it reads, it appends the AGENTS.md of that folder. No setting turns that off.
      if (process.env.GODOTZ_IS_REVIEWER && call.tool === "read" && result?.metadata?.loaded?.length) {
        [result.output] = result.output.split("\n<system-reminder>\n");
      }
      await end(call, result?.output, false);
    },
    async event({ event }) {
      const part = event.properties?.part;
      if (part?.type === "tool" && part.state.status === "error") {
        await end(part, part.state.error, true);
      }
    },
  };
};
