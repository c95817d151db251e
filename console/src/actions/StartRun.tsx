import { IconPlayerPlay } from "@tabler/icons-react";
import { runAddress } from "../address";
import { api, bodyOf } from "../api/client";
import type { ObjectDetail } from "../api/types";
import { useRights } from "../shell/scope";
import { Action, type Submission } from "./Action";
import { fieldsOf, inputOf } from "./inputFields";
import { InputForm } from "./InputForm";

export function StartRun({ swarm: { namespace, name, spec, specInForce } }: { swarm: ObjectDetail }) {
  const fields = fieldsOf(specInForce ?? spec);

  async function start({ fields: form, idempotencyKey }: Submission) {
    const params = { path: { namespace, name }, header: { "Idempotency-Key": idempotencyKey } };
    const body = { input: inputOf(fields, form) };
    const run = await bodyOf(api.POST("/api/v1/namespaces/{namespace}/swarms/{name}/runs", { params, body }));
    location.assign(runAddress(namespace, run.name));
  }

  if (!useRights(namespace).start) return null;
  return (
    <Action
      label="Start a run"
      icon={<IconPlayerPlay size={15} />}
      tone="primary"
      title={`Run ${name}`}
      size="lg"
      act={start}
    >
      <InputForm fields={fields} />
    </Action>
  );
}
