import { Group, NativeSelect, Paper } from "@mantine/core";
import { useAddress, usePage } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Kind, Level } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { PageHeader } from "../../components/PageHeader";
import { Pager } from "../../components/Pager";
import { RowTable } from "../../components/RowTable";
import { SearchBox } from "../../components/SearchBox";
import { Empty } from "../../components/Section";
import { Refresh, Snapshot } from "../../components/Snapshot";
import { LEVELS } from "../../components/Status";
import { KINDS } from "../../kinds";
import { useNamespace } from "../../shell/scope";

export function ListPage({ kind }: { kind: Kind }) {
  const namespace = useNamespace();
  const { params, change } = useAddress();
  const page = usePage("page", 25);
  const view = { q: params.q ?? "", level: params.level as Level | undefined, ...page.range };
  const read = () =>
    api.GET("/api/v1/console/objects/{kind}", { params: { path: { kind }, query: { namespace, ...view } } });
  const query = useRead(["list", kind, namespace], read, { view });
  const levels = Object.entries(LEVELS).map(([value, { title }]) => ({
    value,
    label: `${title} (${query.data?.levels[value] ?? 0})`,
  }));
  const noun = KINDS[kind].title.toLowerCase();
  const Frame = kind === "SwarmRun" ? Loaded : Snapshot;
  return (
    <>
      <PageHeader title={KINDS[kind].title}>{kind !== "SwarmRun" && <Refresh query={query} />}</PageHeader>
      <Group gap="xs">
        <SearchBox label={`Search ${noun}`} value={view.q} onChange={(q) => change({ q, page: null })} />
        <NativeSelect
          aria-label="State"
          value={view.level ?? ""}
          data={[{ value: "", label: "Any state" }, ...levels]}
          onChange={({ target }) => change({ level: target.value, page: null })}
        />
      </Group>
      <Frame query={query}>
        {({ items, total, source }) =>
          source === "forbidden" ? (
            <Notice level="inactive" title="Not allowed">
              You may not list {noun}.
            </Notice>
          ) : (
            <>
              <Paper className="section" withBorder>
                {total > 0 && <RowTable rows={items} />}
                {total === 0 && <Empty>{view.q || view.level ? `No ${noun} match.` : `There are no ${noun}.`}</Empty>}
                <Pager page={page} total={total} />
              </Paper>
              {source === "report" && <p className="quiet">This is what the operator reports to {namespace}.</p>}
            </>
          )
        }
      </Frame>
    </>
  );
}
