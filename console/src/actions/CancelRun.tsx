import { IconX } from "@tabler/icons-react";
import type { Named } from "../address";
import { api } from "../api/client";
import { useRights } from "../shell/scope";
import { Action } from "./Action";

export function CancelRun({ run: { namespace, name } }: { run: Named }) {
  const cancel = () =>
    api.POST("/api/v1/namespaces/{namespace}/runs/{name}/cancel", { params: { path: { namespace, name } } });
  if (!useRights(namespace).change) return null;
  return (
    <Action label="Cancel the run" icon={<IconX size={15} />} tone="danger" title={`Cancel ${name}`} act={cancel}>
      <p>This stops the run and its child runs for good. What they have produced stays.</p>
    </Action>
  );
}
