import { TextInput } from "@mantine/core";
import { IconReload } from "@tabler/icons-react";
import { type Named, runAddress } from "../address";
import { api, bodyOf } from "../api/client";
import { useRights } from "../shell/scope";
import { Action, type Submission } from "./Action";

export function RetryRun({ run: { namespace, name } }: { run: Named }) {
  async function retry({ fields, idempotencyKey }: Submission) {
    const params = { path: { namespace, name }, header: { "Idempotency-Key": idempotencyKey } };
    const body = fields.get("usd") ? { budget: { usd: Number(fields.get("usd")) } } : {};
    const run = await bodyOf(api.POST("/api/v1/namespaces/{namespace}/runs/{name}/retry", { params, body }));
    location.assign(runAddress(namespace, run.name));
  }

  if (!useRights(namespace).start) return null;
  return (
    <Action label="Retry" icon={<IconReload size={15} />} title={`Retry ${name}`} act={retry}>
      <p>A new run takes over this one's input and finished work, and pays only for the rest.</p>
      <TextInput
        name="usd"
        type="number"
        min={0}
        step="any"
        label="Budget in US dollars"
        description="Leave it empty for the Swarm's own."
      />
    </Action>
  );
}
