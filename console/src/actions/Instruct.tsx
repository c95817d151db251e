import { Textarea } from "@mantine/core";
import { IconMessage } from "@tabler/icons-react";
import { useState } from "react";
import type { Named } from "../address";
import { api, bodyOf } from "../api/client";
import { useRights } from "../shell/scope";
import { Action, type Submission } from "./Action";

export function Instruct({ run: { namespace, name }, agent }: { run: Named; agent: string }) {
  const [outcome, setOutcome] = useState("");
  async function say({ fields }: Submission) {
    setOutcome("");
    const { accepted } = await bodyOf(
      api.POST("/api/v1/namespaces/{namespace}/runs/{name}/instructions", {
        params: { path: { namespace, name } },
        body: { agent, text: String(fields.get("text")) },
      }),
    );
    setOutcome(accepted ? "Instruction sent" : "Instruction stored, but the operator had not taken it yet");
  }
  if (!useRights(namespace).change) return null;
  return (
    <>
      <span className="quiet" role="status">
        {outcome}
      </span>
      <Action label="Instruct" icon={<IconMessage size={15} />} title={`Instruct ${agent}`} act={say}>
        <Textarea
          name="text"
          label="Instruction"
          description="It is told before its next model call."
          rows={4}
          required
          data-autofocus
        />
      </Action>
    </>
  );
}
