import type { Health } from "../api/types";
import { Notice } from "./Notice";
import { Status } from "./Status";
import { TextBlock } from "./TextBlock";
import { Message } from "./Value";

export function HealthBadge({ health }: { health: Health }) {
  return <Status level={health.level}>{health.reason}</Status>;
}

/** For a table: with the cause, unless all is well. */
export function HealthCell({ health }: { health: Health }) {
  return (
    <>
      <HealthBadge health={health} />
      {["failed", "waiting", "warning"].includes(health.level) && (
        <p className="quiet">
          <Message text={health.message} />
        </p>
      )}
    </>
  );
}

export function HealthNotice({ health }: { health: Health }) {
  const message = <Message text={health.message} />;
  if (!health.message) return null;
  if (health.level === "ok" || health.level === "progressing") return <p className="quiet">{message}</p>;
  return (
    <>
      <Notice level={health.level}>{message}</Notice>
      {health.command && <TextBlock title="Run this in a terminal" text={health.command} />}
    </>
  );
}
