import { Textarea } from "@mantine/core";
import { IconMessage } from "@tabler/icons-react";
import type { Named } from "../address";
import { api } from "../api/client";
import { useRights } from "../shell/scope";
import { Action, type Submission } from "./Action";

export function Instruct({ run: { namespace, name }, agent }: { run: Named; agent: string }) {
  const say = ({ fields }: Submission) =>
    api.POST("/api/v1/namespaces/{namespace}/runs/{name}/instructions", {
      params: { path: { namespace, name } },
      body: { agent, text: String(fields.get("text")) },
    });
  if (!useRights(namespace).change) return null;
  return (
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
  );
}
