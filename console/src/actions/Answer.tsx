import { Button, Textarea } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, bodyOf } from "../api/client";
import type { Waiting } from "../api/types";
import { Patch } from "../components/Diff";
import { Loaded } from "../components/Loaded";
import { Notice } from "../components/Notice";
import { TextBlock } from "../components/TextBlock";
import { count } from "../format";
import { useRights } from "../shell/scope";
import { Action, type Submission } from "./Action";

const pathOf = ({ namespace, run, id }: Waiting) => ({ namespace, name: run, approval: id });

function useDetail(waiting: Waiting) {
  const params = { path: pathOf(waiting) };
  const read = () => api.GET("/api/v1/console/namespaces/{namespace}/runs/{name}/approvals/{approval}", { params });
  return useQuery({ queryKey: ["approval", params], queryFn: () => bodyOf(read()), meta: { isFixed: true } });
}

export function Answer({ waiting }: { waiting: Waiting }) {
  const canAnswer = useRights(waiting.namespace).change && !waiting.needsSignature;
  const answer = ({ fields, choice }: Submission) =>
    api.POST("/api/v1/namespaces/{namespace}/runs/{name}/approvals/{approval}", {
      params: { path: pathOf(waiting) },
      body: { approve: choice === "approve", reason: String(fields.get("reason")) || undefined },
    });
  return (
    <Action
      label="Review"
      tone="primary"
      title={`${waiting.agent} in ${waiting.run} asks`}
      size="xl"
      act={answer}
      buttons={canAnswer && <Choices waiting={waiting} />}
    >
      <Question waiting={waiting} />
      {waiting.needsSignature && (
        <Notice level="waiting">The answer must be signed with your own key, so give it in a terminal.</Notice>
      )}
      {canAnswer ? (
        <Textarea name="reason" label="Reason" description="Optional. It goes to the run and the audit trail." />
      ) : (
        <>
          <TextBlock title="To approve" text={waiting.approveCommand} />
          <TextBlock title="To deny" text={waiting.denyCommand} />
        </>
      )}
    </Action>
  );
}

function Question({ waiting }: { waiting: Waiting }) {
  return (
    <Loaded query={useDetail(waiting)}>
      {(detail) => (
        <>
          {detail.message && <blockquote>{detail.message}</blockquote>}
          {detail.tool && <TextBlock title={`Arguments of ${detail.tool}`} text={detail.arguments ?? ""} />}
          {detail.patch && <Patch patch={detail.patch} />}
          {detail.inputs.map((input) => (
            <TextBlock key={input.name} title={input.name} text={input.text} isCut={input.isCut} />
          ))}
          {detail.moreInputs > 0 && <p>omc swarm approvals shows {count(detail.moreInputs, "more input")}.</p>}
        </>
      )}
    </Loaded>
  );
}

/** Nobody approves what the page has not been able to show. */
function Choices({ waiting }: { waiting: Waiting }) {
  return (
    <>
      <Button type="submit" value="deny" color="red">
        Deny
      </Button>
      <Button type="submit" value="approve" disabled={!useDetail(waiting).isSuccess}>
        Approve
      </Button>
    </>
  );
}
