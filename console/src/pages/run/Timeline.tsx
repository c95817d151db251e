import { Paper } from "@mantine/core";
import { useAddress } from "../../address";
import type { Agent, Run } from "../../api/types";
import { DataTable } from "../../components/DataTable";
import { Status } from "../../components/Status";
import { dollars, duration } from "../../format";

const NOT_BEGUN = ["Ready", "Blocked"];

/** What is only expected is drawn in outline. */
export function Timeline({ run, chosen }: { run: Run; chosen?: string }) {
  const { changed } = useAddress();
  const now = Date.parse(run.now);
  const spanOf = ({ start, end }: Agent) =>
    start ? { from: Date.parse(start), to: end ? Date.parse(end) : now } : null;
  const times = run.agents.flatMap((agent) => Object.values(spanOf(agent) ?? {}));
  const first = Math.min(...times);
  const percent = (length: number) => `${(100 * length) / (Math.max(...times) - first || 1)}%`;
  const place = (from: number, to: number) => ({ left: percent(from - first), width: percent(to - from) });

  function bar(agent: Agent) {
    const span = spanOf(agent);
    if (!span) return null;
    return (
      <div className="timeline" data-level={agent.level}>
        {span.to > now && <span data-expected style={place(span.from, span.to)} />}
        {!NOT_BEGUN.includes(agent.state) && <span style={place(span.from, Math.min(span.to, now))} />}
      </div>
    );
  }

  function taken(agent: Agent) {
    const span = spanOf(agent);
    return span && !NOT_BEGUN.includes(agent.state) && duration((Math.min(span.to, now) - span.from) / 1000);
  }

  return (
    <Paper component="section" className="section" aria-label="Agents" withBorder>
      <DataTable
        rows={run.agents}
        keyOf={(agent) => agent.id}
        columns={{
          Agent: ({ id }) => (
            <a
              className="name"
              href={changed({ agent: id, item: null, itemPage: null, state: null })}
              aria-current={id === chosen || undefined}
            >
              {id}
            </a>
          ),
          State: (agent) => (
            <>
              <Status level={agent.level}>{agent.state}</Status>
              {agent.note && <p className="quiet">{agent.note}</p>}
            </>
          ),
          When: bar,
          Took: taken,
          Usually: (agent) => agent.usualSeconds !== null && duration(agent.usualSeconds),
          Cost: (agent) => dollars(agent.costUSD),
        }}
      />
    </Paper>
  );
}
