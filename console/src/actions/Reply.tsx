import { Button, Textarea } from "@mantine/core";
import { api } from "../api/client";
import type { Waiting } from "../api/types";
import { TextBlock } from "../components/TextBlock";
import { useRights } from "../shell/scope";
import { Action, type Submission } from "./Action";

/** To the question of an agent. */
export function Reply({ waiting }: { waiting: Waiting }) {
  const { namespace, run, id, agent, message, approveCommand, denyCommand } = waiting;
  const canAnswer = useRights(namespace).change;
  function reply({ fields, choice }: Submission) {
    const text = String(fields.get("answer"));
    return api.POST("/api/v1/namespaces/{namespace}/runs/{name}/approvals/{approval}", {
      params: { path: { namespace, name: run, approval: id } },
      body: choice === "decline" ? { approve: false, reason: text || undefined } : { answer: text },
    });
  }
  const buttons = (
    <>
      <Button type="submit" value="decline" color="red" formNoValidate>
        Decline
      </Button>
      <Button type="submit">Answer</Button>
    </>
  );
  return (
    <Action
      label="Answer"
      tone="primary"
      title={`${agent} in ${run} asks`}
      size="lg"
      act={reply}
      buttons={canAnswer && buttons}
    >
      <blockquote>{message}</blockquote>
      {canAnswer ? (
        <Textarea
          name="answer"
          label="Your answer"
          description="The agent reads it, and the audit trail keeps it. If you decline, it is your reason."
          rows={4}
          required
          data-autofocus
        />
      ) : (
        <>
          <TextBlock title="To answer" text={approveCommand} />
          <TextBlock title="To decline" text={denyCommand} />
        </>
      )}
    </Action>
  );
}
