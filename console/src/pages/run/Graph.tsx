import { Paper } from "@mantine/core";
import { useMediaQuery } from "@mantine/hooks";
import { useMemo } from "react";
import { useAddress } from "../../address";
import type { Agent, Run } from "../../api/types";
import { LevelIcon } from "../../components/Status";
import { dollars } from "../../format";
import { layOut, NODE } from "./graphLayout";

function progress({ state, done, total, failed }: Agent): string {
  if (total <= 1) return state;
  return state === "Failed" && failed > 0 ? `${failed} of ${total} failed` : `${state} ${done}/${total}`;
}

/** On a phone it is a list, in which each agent names those that it waits for. */
export function Graph({ run, chosen }: { run: Run; chosen?: string }) {
  const { changed } = useAddress();
  const isNarrow = useMediaQuery("(width <= 800px)", false, { getInitialValueInEffect: false });
  const shape = JSON.stringify(run.agents.map((agent) => [agent.id, agent.deps]));
  const { size, corner, edges } = useMemo(() => layOut(JSON.parse(shape)), [shape]);
  const agents = new Map(run.agents.map((agent) => [agent.id, agent]));
  return (
    <Paper component="section" className="section" aria-label="Agents" withBorder>
      <div className="graph-frame">
        <div className="graph" style={isNarrow ? undefined : size}>
          <svg className="wide-only" {...size} aria-hidden>
            {edges.map(({ from, to, path }) => (
              <path
                key={`${from} ${to}`}
                d={path}
                data-critical={(agents.get(from)?.critical && agents.get(to)?.critical) || undefined}
                data-conditional={agents.get(to)?.state === "Skipped" || undefined}
              />
            ))}
          </svg>
          {run.agents.map((agent) => (
            <a
              key={agent.id}
              className="node"
              href={changed({ agent: agent.id, item: null, itemPage: null, state: null })}
              style={isNarrow ? undefined : { ...NODE, ...corner(agent.id) }}
              title={[agent.id, agent.deps.length > 0 && `after ${agent.deps.join(", ")}`, agent.note]
                .filter(Boolean)
                .join("\n")}
              data-level={agent.level}
              data-state={agent.state}
              aria-current={agent.id === chosen || undefined}
            >
              <strong>
                <LevelIcon level={agent.level} />
                <span>{agent.id}</span>
              </strong>
              <span className="node-state">{progress(agent)}</span>
              {isNarrow && agent.deps.length > 0 && <span>after {agent.deps.join(", ")}</span>}
              <span className="quiet">{agent.note || (agent.costUSD > 0 && dollars(agent.costUSD))}</span>
            </a>
          ))}
        </div>
      </div>
    </Paper>
  );
}
