import { Group } from "@mantine/core";
import { Answer } from "../../actions/Answer";
import { Reply } from "../../actions/Reply";
import { runAddress } from "../../address";
import type { Waiting } from "../../api/types";
import { Notice } from "../../components/Notice";
import { ObjectLink } from "../../components/ObjectLink";
import { Status } from "../../components/Status";
import { TextBlock } from "../../components/TextBlock";
import { Time } from "../../components/Time";

const KINDS = { signOff: "Sign-off", toolCall: "Tool call", question: "Question" };

export function WaitingList({ waiting }: { waiting: Waiting[] }) {
  return (
    <ul className="entries">
      {waiting.map((each) => (
        <li key={`${each.namespace}/${each.run}/${each.id}`}>
          <Group justify="space-between" gap="xs">
            <Group gap="xs">
              <ObjectLink kind="SwarmRun" namespace={each.namespace} name={each.run} />
              <Status level="waiting">{KINDS[each.kind]}</Status>
              <span className="quiet">
                <a href={runAddress(each.namespace, each.run, { agent: each.agent })}>{each.agent}</a> asks ·{" "}
                <code>{each.id}</code>
                {each.expiresAt && (
                  <>
                    {" "}
                    · expires <Time at={each.expiresAt} />
                  </>
                )}
              </span>
            </Group>
            {each.kind === "question" ? <Reply waiting={each} /> : <Answer waiting={each} />}
          </Group>
          {each.message && <blockquote>{each.message}</blockquote>}
          {each.tool && <TextBlock title={each.tool} text={each.arguments ?? ""} />}
          {each.objection && <Notice level="warning">{each.objection}</Notice>}
        </li>
      ))}
    </ul>
  );
}
