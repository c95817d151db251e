import { Paper, Tabs } from "@mantine/core";
import { useEffect, useRef, useState } from "react";
import { CancelRun } from "../../actions/CancelRun";
import { PauseRun } from "../../actions/Pause";
import { RetryRun } from "../../actions/RetryRun";
import { listAddress, type Named, objectAddress, useAddress } from "../../address";
import { ApiError, api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Run } from "../../api/types";
import { Conditions } from "../../components/Conditions";
import { Facts } from "../../components/Facts";
import { HealthBadge, HealthNotice } from "../../components/Health";
import { Loaded } from "../../components/Loaded";
import { ObjectLink } from "../../components/ObjectLink";
import { PageHeader } from "../../components/PageHeader";
import { Section } from "../../components/Section";
import { Time, useClock } from "../../components/Time";
import { ExternalLink } from "../../components/Value";
import { dollars, duration } from "../../format";
import { AgentPanel } from "./AgentPanel";
import { Changes } from "./Changes";
import { Children } from "./Children";
import { Setup } from "./Commands";
import { Graph } from "./Graph";
import { ofRun, RUN } from "./paths";
import { Timeline } from "./Timeline";
import { WaitingList } from "./WaitingList";

export function RunPage(named: Named) {
  const { path } = ofRun(named);
  // Not tied to this run's own changes, since it also has the waits of the runs below it.
  const query = useRead(["run", path], () => api.GET(RUN, { params: { path } }));
  const run = query.error instanceof ApiError && query.error.status !== 0 ? undefined : query.data;
  const trail = [{ title: "Runs", href: listAddress("SwarmRun") }];
  if (run) trail.push({ title: run.swarm, href: objectAddress("Swarm", { ...named, name: run.swarm }) });
  return (
    <>
      <PageHeader title={named.name} trail={trail} status={run && <HealthBadge health={run.health} />}>
        {run && !run.finishedAt && <PauseRun run={run} />}
        {run && !run.finishedAt && <CancelRun run={run} />}
        {run?.canRetry && <RetryRun run={run} />}
      </PageHeader>
      <Loaded query={query}>{(found) => <Contents key={found.uid} run={found} />}</Loaded>
    </>
  );
}

function Contents({ run }: { run: Run }) {
  const { params, change } = useAddress();
  return (
    <>
      <Summary run={run} />
      {run.health.level !== "waiting" && <HealthNotice health={run.health} />}
      {run.waiting.length > 0 && (
        <Section title="Waiting for an answer" flush>
          <WaitingList waiting={run.waiting} />
        </Section>
      )}
      <Tabs value={params.tab ?? "graph"} onChange={(tab) => change({ tab })} keepMounted={false}>
        <Tabs.List mb="md">
          <Tabs.Tab value="graph">Graph</Tabs.Tab>
          <Tabs.Tab value="timeline">Timeline</Tabs.Tab>
          {run.children > 0 && <Tabs.Tab value="children">Child runs ({run.children})</Tabs.Tab>}
          <Tabs.Tab value="changes">Changes</Tabs.Tab>
          <Tabs.Tab value="details">Details</Tabs.Tab>
        </Tabs.List>
        <Tabs.Panel value="graph">
          <Agents run={run} Chart={Graph} />
        </Tabs.Panel>
        <Tabs.Panel value="timeline">
          <Agents run={run} Chart={Timeline} />
        </Tabs.Panel>
        <Tabs.Panel value="children">
          <Children run={run} />
        </Tabs.Panel>
        <Tabs.Panel value="changes">
          <Changes run={run} />
        </Tabs.Panel>
        <Tabs.Panel value="details">
          <div className="stack">
            <Conditions conditions={run.conditions} />
            <Setup run={run} />
          </div>
        </Tabs.Panel>
      </Tabs>
    </>
  );
}

function Agents({ run, Chart }: { run: Run; Chart: typeof Graph }) {
  const { params } = useAddress();
  // The panel does not follow the run from agent to agent, which would take the text from under its reader.
  const [first] = useState(() => run.agents.find((agent) => agent.level === "failed")?.id);
  const chosen = run.agents.find((agent) => agent.id === (params.agent ?? first));
  // On a small screen, the chosen agent's panel would open out of sight.
  const panelTop = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (params.agent) panelTop.current?.scrollIntoView({ block: "nearest" });
  }, [params.agent]);
  if (run.agents.length === 0) return <p className="quiet">No agent has started.</p>;
  return (
    <div className="stack">
      <Chart run={run} chosen={chosen?.id} />
      {chosen && (
        <div>
          <div ref={panelTop} className="panel-top" />
          <AgentPanel key={chosen.id} run={run} agent={chosen} />
        </div>
      )}
      {!chosen && <p className="quiet">Choose an agent to see its items, outputs and transcript.</p>}
    </div>
  );
}

function Summary({ run }: { run: Run }) {
  const { namespace, startedAt, finishedAt } = run;
  const taken = useClock((now) =>
    startedAt ? duration(Math.max(0, (finishedAt ? Date.parse(finishedAt) : now) - Date.parse(startedAt)) / 1000) : "",
  );
  const link = (name: string | null) => name && <ObjectLink kind="SwarmRun" namespace={namespace} name={name} />;
  return (
    <Paper withBorder p="md">
      <Facts
        facts={{
          Namespace: namespace,
          Cost: dollars(run.costUSD),
          Tokens: run.tokens.toLocaleString("en-US"),
          Started: startedAt && <Time at={startedAt} />,
          Duration: taken,
          "Expected to end": run.eta && <Time at={run.eta} />,
          Parent: link(run.parent),
          "Retry of": link(run.retryOf),
          Branch: run.branch,
          "Pull request": run.pullRequest && (
            <ExternalLink url={run.pullRequest}>#{run.pullRequest.split("/").pop()}</ExternalLink>
          ),
        }}
      />
    </Paper>
  );
}
