import type { Condition } from "../api/types";
import { DataTable } from "./DataTable";
import { Section } from "./Section";
import { Time } from "./Time";
import { Message } from "./Value";

export function Conditions({ conditions }: { conditions: Condition[] }) {
  if (conditions.length === 0) return null;
  return (
    <Section title="Conditions" flush>
      <DataTable
        rows={conditions}
        keyOf={(each) => each.type}
        columns={{
          Type: (each) => <strong>{each.type}</strong>,
          Status: (each) => each.status,
          Reason: (each) => each.reason,
          Message: (each) => <Message text={each.message} />,
          Since: (each) => <Time at={each.lastTransitionTime} />,
        }}
      />
    </Section>
  );
}
