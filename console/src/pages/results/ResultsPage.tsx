import { Checkbox, Group, NativeSelect } from "@mantine/core";
import { useAddress, usePage } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Results } from "../../api/types";
import { Notice } from "../../components/Notice";
import { PageHeader } from "../../components/PageHeader";
import { Pager } from "../../components/Pager";
import { Empty, Section } from "../../components/Section";
import { Refresh, Snapshot } from "../../components/Snapshot";
import { useNamespace } from "../../shell/scope";
import { type Dimension, ResultTable, TITLES } from "./ResultTable";

const DIMENSIONS = Object.keys(TITLES) as Dimension[];
const SPANS = [
  ...["7", "30", "90"].map((value) => ({ value, label: `Last ${value} days` })),
  { value: "all", label: "All time" },
];
const NOTES = {
  unreviewed: "Nobody has judged unreviewed work, so there accepted only means that it was finished.",
  reviewing: "Reviewing is a reviewer's own work, and there accepted means that it gave a verdict.",
  delegated: "What delegated work takes is in the rows of the child swarm's agents.",
};

export function ResultsPage() {
  const namespace = useNamespace();
  const { params, change } = useAddress();
  const page = usePage("page", 25);
  const span = SPANS.find((each) => each.value === params.days)?.value ?? "30";
  const asked = DIMENSIONS.filter((each) => params.by?.split(",").includes(each));
  const by: Dimension[] = asked.length > 0 ? asked : ["swarm"];
  const view = { by, days: span === "all" ? undefined : Number(span), ...page.range };
  const read = () => api.GET("/api/v1/console/results", { params: { query: { namespace, ...view } } });
  // Summing every run is too dear to repeat at each change of one.
  const query = useRead(["results", namespace], read, { view, isFixed: true });
  return (
    <>
      <PageHeader title="Results">
        <Refresh query={query} />
      </PageHeader>
      <Group justify="space-between">
        <Checkbox.Group value={by} onChange={(chosen) => change({ by: chosen.join(","), page: null })} label="Group by">
          <Group mt={6}>
            {DIMENSIONS.map((each) => (
              <Checkbox key={each} value={each} label={TITLES[each]} />
            ))}
          </Group>
        </Checkbox.Group>
        <NativeSelect
          size="xs"
          aria-label="Time"
          value={span}
          data={SPANS}
          onChange={({ target }) => change({ days: target.value, page: null })}
        />
      </Group>
      <Snapshot query={query}>{(results) => <Figures results={results} page={page} />}</Snapshot>
    </>
  );
}

function Figures({ results, page }: { results: Results; page: ReturnType<typeof usePage> }) {
  const { names, rows, total, leftOut } = results;
  const notes = Object.entries(NOTES).filter(([work]) => rows.some((row) => row.work === work));
  return (
    <>
      {Object.entries(leftOut).map(([namespace, why]) => (
        <Notice key={namespace} level="warning" title={`${namespace} is left out`}>
          {why}
        </Notice>
      ))}
      <Section title={names.join() === "swarm" ? "Accepted runs" : "Accepted tasks"} flush>
        {total === 0 ? <Empty>No run has ended in this time.</Empty> : <ResultTable names={names} rows={rows} />}
        <Pager page={page} total={total} />
      </Section>
      <p className="quiet">
        Below each figure is its 95% interval, which is wide after few runs. All that was spent counts towards the
        accepted results. Stopped work was cut short by a cancel, an outage or the like, and is not in the share.{" "}
        {notes.map(([, note]) => note).join(" ")}
      </p>
    </>
  );
}
