import { PauseScope, ResumeScope } from "../../actions/Pause";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Level, Overview } from "../../api/types";
import { Allowances } from "../../components/Allowances";
import { Notice } from "../../components/Notice";
import { PageHeader } from "../../components/PageHeader";
import { RowTable } from "../../components/RowTable";
import { Empty, Section } from "../../components/Section";
import { Refresh, Snapshot } from "../../components/Snapshot";
import { Message } from "../../components/Value";
import { KINDS } from "../../kinds";
import { useNamespace } from "../../shell/scope";
import { Failures } from "./Failures";
import { Problems } from "./Problems";
import { Waits } from "./Waits";

export function OverviewPage() {
  const namespace = useNamespace();
  const read = () => api.GET("/api/v1/console/overview", { params: { query: { namespace, limit: 20 } } });
  const query = useRead(["overview", namespace], read);
  const isPaused = query.data?.pauses.some((pause) => (pause.namespace ?? "") === namespace);
  return (
    <>
      <PageHeader title="Overview">
        <Refresh query={query} />
        {!isPaused && <PauseScope namespace={namespace} />}
      </PageHeader>
      <Snapshot query={query}>{(overview) => <Contents overview={overview} />}</Snapshot>
    </>
  );
}

function Contents({ overview }: { overview: Overview }) {
  const { waiting, failures, problems, allowances, running, pauses, unreadable } = overview;
  const unwell = problems.total + allowances.length;
  return (
    <>
      {pauses.map((pause) => (
        <Notice key={pause.namespace} level="warning" title={`${pause.namespace ?? "The cluster"} is paused`}>
          <Message text={pause.message} /> <ResumeScope namespace={pause.namespace ?? ""} />
        </Notice>
      ))}
      <div className="tiles">
        <Tile target="waiting" level="waiting" number={waiting.total} title="Waiting for an answer" />
        <Tile target="failed" level="failed" number={failures.total} title="Failed runs" />
        <Tile target="unwell" level="warning" number={unwell} title="Need attention" />
        <Tile target="running" level="progressing" number={running.total} title="Running" />
      </div>
      {waiting.total + failures.total + unwell + pauses.length === 0 && (
        <Notice level={unreadable.length > 0 ? "inactive" : "ok"}>Nothing waits for you, and no run has failed.</Notice>
      )}
      {waiting.total > 0 && (
        <div id="waiting">
          <Waits />
        </div>
      )}
      {failures.total > 0 && (
        <div id="failed">
          <Failures />
        </div>
      )}
      {unwell > 0 && (
        <div id="unwell" className="stack">
          {problems.total > 0 && <Problems problems={problems} />}
          {allowances.length > 0 && (
            <Section title="Low or spent budgets" aside={<a href="#/spend">All spend</a>} flush>
              <Allowances allowances={allowances} />
            </Section>
          )}
        </div>
      )}
      <div id="running">
        <Section title="Running" aside={<a href="#/runs">All runs</a>} flush>
          {running.total > 0 ? <RowTable rows={running.items} /> : <Empty>No run is under way.</Empty>}
        </Section>
      </div>
      {unreadable.length > 0 && (
        <p className="quiet">
          You may not read these, so this page says nothing of them:{" "}
          {unreadable.map((kind) => KINDS[kind].title).join(", ")}.
        </p>
      )}
    </>
  );
}

function Tile({ target, level, number, title }: { target: string; level: Level; number: number; title: string }) {
  const show = () => document.getElementById(target)?.scrollIntoView();
  return (
    <button className="tile" data-level={number > 0 ? level : "inactive"} onClick={show}>
      <strong>{number.toLocaleString("en-US")}</strong> {title}
    </button>
  );
}
