import type { ObjectDetail } from "../../api/types";
import { Diff } from "../../components/Diff";
import { Facts } from "../../components/Facts";
import { Section } from "../../components/Section";
import { dollars } from "../../format";

interface Report {
  changes?: { field: string; before?: string; after?: string }[];
  gain?: number;
  confidence?: number;
  costUSD?: number;
}

export function MutationReport({ mutation }: { mutation: ObjectDetail }) {
  const report = mutation.status.report as Report | undefined;
  const rationale = mutation.spec.rationale as string | undefined;
  if (!report) return null;
  return (
    <Section title="Changes">
      <Facts
        facts={{
          Gain: report.gain?.toString() ?? "Not measured",
          Confidence: report.confidence?.toString(),
          "Cost of the trials": dollars(report.costUSD ?? 0),
        }}
      />
      {rationale && <blockquote>{rationale}</blockquote>}
      {report.changes?.map(({ field, before = "", after = "" }) => (
        <Diff key={field} title={field} before={before} after={after} by="word" />
      ))}
    </Section>
  );
}
