import { Progress } from "@mantine/core";
import type { Allowance } from "../api/types";
import { dollars } from "../format";
import { DataTable } from "./DataTable";
import { HealthCell } from "./Health";
import { ObjectLink } from "./ObjectLink";
import { Time } from "./Time";

export function Allowances({ allowances }: { allowances: Allowance[] }) {
  return (
    <DataTable
      rows={allowances}
      keyOf={(each) => `${each.kind}/${each.namespace}/${each.name}`}
      columns={{
        Limit: (each) =>
          each.kind === "quota" ? (
            <strong>Quota of {each.namespace}</strong>
          ) : (
            <ObjectLink kind="VirtualKey" namespace={each.namespace} name={each.name} />
          ),
        State: (each) => <HealthCell health={each.health} />,
        Spent: (each) => <Meter allowance={each} />,
        Left: (each) => <strong>{dollars(each.remainingUSD)}</strong>,
        Resets: (each) => (each.resetsAt ? <Time at={each.resetsAt} /> : "Never"),
      }}
    />
  );
}

function Meter({ allowance: { usd, spentUSD, health, name } }: { allowance: Allowance }) {
  if (usd === null) return dollars(spentUSD);
  return (
    <div className="meter" data-level={health.level}>
      {dollars(spentUSD)} of {dollars(usd)}
      <Progress size={6} value={usd > spentUSD ? (100 * spentUSD) / usd : 100} aria-label={`Spent by ${name}`} />
    </div>
  );
}
