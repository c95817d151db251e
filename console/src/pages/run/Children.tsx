import { Paper } from "@mantine/core";
import { usePage } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Run } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Pager } from "../../components/Pager";
import { RowTable } from "../../components/RowTable";
import { ofRun, RUN } from "./paths";

export function Children({ run }: { run: Run }) {
  const page = usePage("childPage", 25);
  const { path } = ofRun(run);
  const read = () => api.GET(`${RUN}/children`, { params: { path, query: page.range } });
  const query = useRead(["children", path], read, { view: page.range });
  return (
    <Loaded query={query}>
      {({ items, total }) => (
        <Paper className="section" withBorder>
          <RowTable rows={items} />
          <Pager page={page} total={total} />
        </Paper>
      )}
    </Loaded>
  );
}
