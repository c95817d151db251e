import { Group } from "@mantine/core";
import { RetryRun } from "../../actions/RetryRun";
import { runAddress, usePage } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { FailedRun } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { ObjectLink } from "../../components/ObjectLink";
import { Pager } from "../../components/Pager";
import { Section } from "../../components/Section";
import { Status } from "../../components/Status";
import { Time } from "../../components/Time";
import { Message } from "../../components/Value";
import { count, dollars } from "../../format";
import { useNamespace } from "../../shell/scope";

export function Failures() {
  const namespace = useNamespace();
  const page = usePage("failedPage", 10);
  const read = () => api.GET("/api/v1/console/failures", { params: { query: { namespace, ...page.range } } });
  const query = useRead(["failures", namespace], read, { view: page.range });
  return (
    <Section title="Failed runs" flush>
      <Loaded query={query}>
        {({ items, total }) => (
          <div>
            <ul className="entries">
              {items.map((run) => (
                <Failure key={`${run.namespace}/${run.name}`} run={run} />
              ))}
            </ul>
            <Pager page={page} total={total} />
          </div>
        )}
      </Loaded>
    </Section>
  );
}

function Failure({ run }: { run: FailedRun }) {
  return (
    <li>
      <Group justify="space-between" gap="xs">
        <Group gap="xs">
          <ObjectLink kind="SwarmRun" {...run} />
          <Status level="failed">{run.reason}</Status>
          <span className="quiet">
            {run.finishedAt && <Time at={run.finishedAt} />} · {dollars(run.costUSD)}
            {run.failedChildren > 0 && ` · ${count(run.failedChildren, "failed child run")}`}
          </span>
        </Group>
        <Group gap="sm">
          {run.agents.slice(0, 3).map((agent) => (
            <a key={agent} href={runAddress(run.namespace, run.name, { agent })}>
              Open {agent}
            </a>
          ))}
          {run.canRetry && <RetryRun run={run} />}
        </Group>
      </Group>
      <p>
        <Message text={run.message} />
      </p>
    </li>
  );
}
