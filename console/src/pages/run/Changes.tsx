import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Run } from "../../api/types";
import { Patch } from "../../components/Diff";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { Empty, Section } from "../../components/Section";
import { ExternalLink } from "../../components/Value";
import { ofRun, RUN } from "./paths";

export function Changes({ run }: { run: Run }) {
  const { path, ...tie } = ofRun(run);
  const query = useRead(["changes", path], () => api.GET(`${RUN}/changes`, { params: { path } }), tie);
  const none = run.finishedAt
    ? "This run has edited no files."
    : "They are here once the run has ended. Until then, each agent has its own.";
  return (
    <Section title="Edits to the workspace" aside={run.pullRequest && <ExternalLink url={run.pullRequest} />}>
      <Loaded query={query}>
        {({ patch, notes }) => (
          <>
            {notes.map((note) => (
              <Notice key={note} level="warning">
                {note}
              </Notice>
            ))}
            {patch ? <Patch patch={patch} /> : <Empty>{none}</Empty>}
          </>
        )}
      </Loaded>
    </Section>
  );
}
