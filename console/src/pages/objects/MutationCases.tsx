import { useAddress, usePage } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { ObjectDetail, TrialAnswer } from "../../api/types";
import { DataTable } from "../../components/DataTable";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { Pager } from "../../components/Pager";
import { Empty, Section } from "../../components/Section";
import { TextBlock } from "../../components/TextBlock";
import { Message } from "../../components/Value";
import { dollars, duration } from "../../format";

export interface Case {
  swarm: string;
  case: number;
  name?: string;
  heldOut: boolean;
  incumbent: number;
  candidate: number;
}

const VARIANTS = { incumbent: "Without the change", candidate: "With the change" };

const keyOf = (each: Case) => `${each.swarm}/${each.case}`;
const titleOf = (each: Case) => each.name ?? `Case ${each.case}`;

export function MutationCases({ mutation, cases }: { mutation: ObjectDetail; cases: Case[] }) {
  const { params, changed } = useAddress();
  const page = usePage("casePage", 10);
  const chosen = cases.find((each) => keyOf(each) === params.case);
  return (
    <>
      <Section title="Cases" flush>
        <DataTable
          rows={cases.slice(page.range.offset, page.range.offset + page.range.limit)}
          keyOf={keyOf}
          columns={{
            Case: (each) => (
              <a href={changed({ case: keyOf(each) })} aria-current={each === chosen || undefined}>
                {titleOf(each)}
              </a>
            ),
            Swarm: (each) => each.swarm,
            "Held out": (each) => (each.heldOut ? "Yes" : "No"),
            [VARIANTS.incumbent]: (each) => each.incumbent,
            [VARIANTS.candidate]: (each) => each.candidate,
          }}
        />
        <Pager page={page} total={cases.length} />
      </Section>
      {chosen && <Answers key={keyOf(chosen)} mutation={mutation} of={chosen} />}
    </>
  );
}

function Answers({ mutation: { namespace, name }, of }: { mutation: ObjectDetail; of: Case }) {
  const params = { path: { namespace, name, swarm: of.swarm, case: of.case } };
  const read = () =>
    api.GET("/api/v1/console/namespaces/{namespace}/mutations/{name}/answers/{swarm}/{case}", { params });
  const query = useRead(["answers", params], read, { isFixed: true });
  return (
    <Section title={`Answers to ${titleOf(of)}`}>
      <Loaded query={query}>
        {(answers) => (
          <div className="columns">
            {answers.length === 0 && <Empty>They are no longer kept.</Empty>}
            {answers.map((answer) => (
              <Answer key={answer.variant} answer={answer} />
            ))}
          </div>
        )}
      </Loaded>
    </Section>
  );
}

function Answer({ answer }: { answer: TrialAnswer }) {
  const { variant, score, costUSD, seconds, failure, output, patch, check } = answer;
  return (
    <article className="stack">
      <h3>{VARIANTS[variant]}</h3>
      <span className="quiet">
        {score === null ? "No score" : `Score ${score}`} · {dollars(costUSD)} · {duration(seconds)}
      </span>
      {failure && (
        <Notice level="failed">
          <Message text={failure} />
        </Notice>
      )}
      {Object.entries({ Output: output, Edits: patch, Check: check }).map(
        ([title, text]) => text && <TextBlock key={title} title={title} text={text} />,
      )}
    </article>
  );
}
