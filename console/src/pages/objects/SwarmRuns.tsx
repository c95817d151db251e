import { type Named, usePage } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import { Loaded } from "../../components/Loaded";
import { Pager } from "../../components/Pager";
import { RowTable } from "../../components/RowTable";
import { Empty, Section } from "../../components/Section";

export function SwarmRuns({ swarm: { namespace, name } }: { swarm: Named }) {
  const page = usePage("page", 10);
  const params = { path: { kind: "SwarmRun" as const }, query: { namespace, swarm: name, ...page.range } };
  const read = () => api.GET("/api/v1/console/objects/{kind}", { params });
  const query = useRead(["runs", namespace, name], read, { view: page.range });
  return (
    <Section title="Runs" flush>
      <Loaded query={query}>
        {({ items, total }) => (
          <div>
            {total > 0 ? <RowTable rows={items} /> : <Empty>It has no runs.</Empty>}
            <Pager page={page} total={total} />
          </div>
        )}
      </Loaded>
    </Section>
  );
}
