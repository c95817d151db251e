import { Group, NativeSelect } from "@mantine/core";
import { useState } from "react";
import { Instruct } from "../../actions/Instruct";
import { useAddress, usePage } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Agent, Item, Level, Run } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Pager } from "../../components/Pager";
import { Empty, Section } from "../../components/Section";
import { LevelIcon, Status } from "../../components/Status";
import { Message } from "../../components/Value";
import { count, dollars } from "../../format";
import { ItemPanel } from "./ItemPanel";
import { ofRun, RUN } from "./paths";

const LEVEL_OF: Record<Item["state"], Level> = {
  Failed: "failed",
  AwaitingApproval: "waiting",
  Running: "progressing",
  Unfinished: "inactive",
  Succeeded: "ok",
};

interface Props {
  run: Run;
  agent: Agent;
}

export function AgentPanel({ run, agent }: Props) {
  const figures = [agent.harness, dollars(agent.costUSD), count(agent.inputTokens + agent.outputTokens, "token")];
  const aside = (
    <Group gap="xs">
      <span className="quiet">{figures.filter(Boolean).join(" · ")}</span>
      <Status level={agent.level}>{agent.state}</Status>
      {agent.harness && !run.finishedAt && <Instruct run={run} agent={agent.id} />}
    </Group>
  );
  return (
    <Section title={`Agent ${agent.id}`} aside={aside}>
      {agent.note && (
        <p className="quiet">
          <Message text={agent.note} />
        </p>
      )}
      <Items run={run} agent={agent} />
    </Section>
  );
}

function Items({ run, agent }: Props) {
  const { params, change, changed } = useAddress();
  const page = usePage("itemPage", 15);
  const view = { state: params.state as Item["state"] | undefined, ...page.range };
  const { path, ...tie } = ofRun(run);
  const read = () =>
    api.GET(`${RUN}/agents/{agent}/items`, { params: { path: { ...path, agent: agent.id }, query: view } });
  const query = useRead(["items", path, agent.id], read, { view, ...tie });

  // The list's order changes as items fail, and the open one must not.
  const [first, setFirst] = useState<string>();
  if (first === undefined && query.data?.items[0]) setFirst(query.data.items[0].key);
  const chosen = params.item ?? first;
  const panel = chosen !== undefined && <ItemPanel key={chosen} run={run} agent={agent.id} item={chosen} />;

  return (
    <Loaded query={query}>
      {({ items, total }) => {
        const hasList = total > 1 || agent.total > 1 || view.state !== undefined;
        return (
          <div className={hasList ? "items" : undefined}>
            {hasList && (
              <nav className="item-list" aria-label="Items">
                <NativeSelect
                  size="xs"
                  aria-label="State of the items"
                  value={view.state ?? ""}
                  data={[{ value: "", label: "All items" }, ...Object.keys(LEVEL_OF)]}
                  onChange={({ target }) => change({ state: target.value, itemPage: null })}
                />
                {items.map((item) => (
                  <a
                    key={item.key}
                    href={changed({ agent: agent.id, item: item.key })}
                    aria-current={item.key === chosen || undefined}
                  >
                    <LevelIcon level={LEVEL_OF[item.state]} />
                    {item.title} <span className="quiet">{item.state}</span>
                  </a>
                ))}
                {total === 0 && <Empty>There are none.</Empty>}
                <Pager page={page} total={total} />
              </nav>
            )}
            {panel || <p className="quiet">This agent has done no work.</p>}
          </div>
        );
      }}
    </Loaded>
  );
}
