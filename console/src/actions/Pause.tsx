import { TextInput } from "@mantine/core";
import { IconPlayerPause, IconPlayerPlay } from "@tabler/icons-react";
import { api } from "../api/client";
import type { Run } from "../api/types";
import { useRights } from "../shell/scope";
import { Action } from "./Action";

const NAMESPACE = "/api/v1/namespaces/{namespace}";

export function PauseRun({ run: { namespace, name, isPaused } }: { run: Run }) {
  const params = { path: { namespace, name } };
  if (!useRights(namespace).change) return null;
  if (isPaused) return <Resume subject={name} send={() => api.POST(`${NAMESPACE}/runs/{name}/resume`, { params })} />;
  return (
    <Pause label="Pause" subject={name} send={(body) => api.POST(`${NAMESPACE}/runs/{name}/pause`, { params, body })} />
  );
}

/** A namespace, or with none the cluster. */
export function PauseScope({ namespace }: { namespace: string }) {
  const params = { path: { namespace } };
  if (!useRights(namespace).pause) return null;
  if (!namespace)
    return (
      <Pause label="Pause the cluster" subject="the cluster" send={(body) => api.POST("/api/v1/pause", { body })} />
    );
  return (
    <Pause
      label="Pause the namespace"
      subject={namespace}
      send={(body) => api.POST(`${NAMESPACE}/pause`, { params, body })}
    />
  );
}

export function ResumeScope({ namespace }: { namespace: string }) {
  const params = { path: { namespace } };
  if (!useRights(namespace).pause) return null;
  if (!namespace) return <Resume subject="the cluster" send={() => api.POST("/api/v1/resume")} />;
  return <Resume subject={namespace} send={() => api.POST(`${NAMESPACE}/resume`, { params })} />;
}

interface PauseProps {
  label: string;
  subject: string;
  send: (body: { reason?: string }) => Promise<unknown>;
}

function Pause({ label, subject, send }: PauseProps) {
  return (
    <Action
      label={label}
      icon={<IconPlayerPause size={15} />}
      title={`Pause ${subject}`}
      act={({ fields }) => send({ reason: String(fields.get("reason")) || undefined })}
    >
      <p>Spending stops until someone resumes it. Runs keep their work, and their clocks stand still.</p>
      <TextInput name="reason" label="Reason" description="Optional. Others see it beside the pause." data-autofocus />
    </Action>
  );
}

function Resume({ subject, send }: { subject: string; send: () => Promise<unknown> }) {
  return (
    <Action label="Resume" icon={<IconPlayerPlay size={15} />} tone="primary" title={`Resume ${subject}`} act={send}>
      <p>Work goes on from where it stopped, and spends again.</p>
    </Action>
  );
}
