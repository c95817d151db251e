import { Group } from "@mantine/core";
import type { ObjectDetail } from "../../api/types";
import { Diff } from "../../components/Diff";
import { Facts } from "../../components/Facts";
import { ObjectLink } from "../../components/ObjectLink";
import { Section } from "../../components/Section";
import { dollars } from "../../format";
import { type Case, MutationCases } from "./MutationCases";

interface Report {
  changes?: { field: string; before?: string; after?: string }[];
  cases?: Case[];
  rivals?: string[];
  beatenBy?: string;
  gain?: number;
  confidence?: number;
  costUSD?: number;
}

export function MutationReport({ mutation }: { mutation: ObjectDetail }) {
  const report = mutation.status.report as Report | undefined;
  const rationale = mutation.spec.rationale as string | undefined;
  if (!report) return null;
  const link = (name: string) => <ObjectLink key={name} kind="Mutation" namespace={mutation.namespace} name={name} />;
  const rivals = [...new Set(report.rivals)];
  return (
    <>
      <Section title="Changes">
        <Facts
          facts={{
            Gain: report.gain?.toString() ?? "Not measured",
            Confidence: report.confidence?.toString(),
            "Measured with": rivals.length > 0 && <Group gap="xs">{rivals.map(link)}</Group>,
            "Beaten by": report.beatenBy && link(report.beatenBy),
            "Cost of the trials": dollars(report.costUSD ?? 0),
          }}
        />
        {rationale && <blockquote>{rationale}</blockquote>}
        {report.changes?.map(({ field, before = "", after = "" }) => (
          <Diff key={field} title={field} before={before} after={after} by="word" />
        ))}
      </Section>
      {report.cases?.length ? <MutationCases mutation={mutation} cases={report.cases} /> : null}
    </>
  );
}
