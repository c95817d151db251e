import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Command, Run } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Section } from "../../components/Section";
import { TextBlock } from "../../components/TextBlock";
import { duration } from "../../format";
import { ofRun, RUN } from "./paths";

export function CommandOutput({ command }: { command: Command }) {
  const withoutStatus = command.isError ? "Failed" : "Ended";
  const ending = command.exitStatus === null ? withoutStatus : `Exit status ${command.exitStatus}`;
  return (
    <>
      <TextBlock title="Command" text={command.command} />
      <TextBlock
        title={`Output · ${ending} after ${duration(command.seconds)}`}
        text={command.output.text}
        isCut={command.output.isCut}
      />
    </>
  );
}

export function Setup({ run }: { run: Run }) {
  const { path, ...tie } = ofRun(run);
  const query = useRead(["setup", path], () => api.GET(`${RUN}/setup`, { params: { path } }), tie);
  return (
    <Loaded query={query}>
      {(commands) =>
        commands.length > 0 && (
          <Section title="Set-up of the workspace">
            {commands.map((command) => (
              <CommandOutput key={command.name + command.startedAt} command={command} />
            ))}
          </Section>
        )
      }
    </Loaded>
  );
}
