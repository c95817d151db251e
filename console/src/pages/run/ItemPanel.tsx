import { Group } from "@mantine/core";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Attempt, Level, Run } from "../../api/types";
import { File } from "../../components/Diff";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { ObjectLink } from "../../components/ObjectLink";
import { Status } from "../../components/Status";
import { TextBlock } from "../../components/TextBlock";
import { Message } from "../../components/Value";
import { count, dollars } from "../../format";
import { CommandOutput } from "./Commands";
import { ofRun, RUN } from "./paths";
import { Transcript } from "./Transcript";

const STANDINGS: Record<NonNullable<Attempt["standing"]>, [Level, string]> = {
  Chosen: ["ok", "Chosen"],
  PassedOver: ["inactive", "Passed over"],
  Rejected: ["failed", "Rejected"],
  Failed: ["failed", "Failed"],
};

export function ItemPanel({ run, agent, item }: { run: Run; agent: string; item: string }) {
  const { path: named, ...tie } = ofRun(run);
  const path = { ...named, agent, item };
  const query = useRead(["item", path], () => api.GET(`${RUN}/agents/{agent}/items/{item}`, { params: { path } }), tie);
  return (
    <Loaded query={query}>
      {({ attempts, earlierAttempts, childRun, state }) => (
        <>
          {childRun && (
            <p>
              Child run: <ObjectLink kind="SwarmRun" namespace={run.namespace} name={childRun} />
            </p>
          )}
          {earlierAttempts > 0 && (
            <p className="quiet">omc swarm logs has {count(earlierAttempts, "earlier result")}.</p>
          )}
          {attempts.map((attempt) => (
            <AttemptView key={attempt.title} attempt={attempt} namespace={run.namespace} shownChild={childRun} />
          ))}
          <Transcript path={path} isGrowing={state === "Running" && !run.isPaused} />
        </>
      )}
    </Loaded>
  );
}

interface Props {
  attempt: Attempt;
  namespace: string;
  shownChild: string | null;
}

function AttemptView({ attempt, namespace, shownChild }: Props) {
  const { title, score, failure, feedback, command, unusableReply, childRun, outputs, costUSD } = attempt;
  const { route, standing, scores, chosenAttempt } = attempt;
  const figures = [
    chosenAttempt && `from attempt ${chosenAttempt}`,
    route,
    costUSD > 0 && dollars(costUSD),
    ...Object.entries(scores).map(([reviewer, given]) => `${reviewer} gave ${given}`),
  ].filter(Boolean);
  return (
    <article className="stack">
      <Group gap="xs">
        <h3>{title}</h3>
        {standing && <Status level={STANDINGS[standing][0]}>{STANDINGS[standing][1]}</Status>}
        {figures.length > 0 && <span className="quiet">{figures.join(" · ")}</span>}
        {score !== null && <Verdict score={score} />}
        {childRun && childRun !== shownChild && <ObjectLink kind="SwarmRun" namespace={namespace} name={childRun} />}
      </Group>
      {failure && (
        <Notice level="failed">
          <Message text={failure} />
        </Notice>
      )}
      {feedback && <blockquote>{feedback}</blockquote>}
      {command && <CommandOutput command={command} />}
      {unusableReply && (
        <>
          <TextBlock
            title="The last reply, which could not be used"
            text={unusableReply.reply.text}
            isCut={unusableReply.reply.isCut}
          />
          <blockquote>{unusableReply.complaint}</blockquote>
        </>
      )}
      {outputs
        .filter((file) => !(command && file.name === "output.md" && file.text === command.output.text))
        .map((file) => (
          <File key={file.name} file={file} />
        ))}
    </article>
  );
}

function Verdict({ score }: { score: number }) {
  if (score >= 0.7) return <Status level="ok">Accepted {score}</Status>;
  if (score >= 0.4) return <Status level="warning">Revise {score}</Status>;
  return <Status level="failed">Rejected {score}</Status>;
}
