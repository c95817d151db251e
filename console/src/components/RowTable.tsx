import { objectAddress } from "../address";
import type { Kind, Row } from "../api/types";
import { DataTable } from "./DataTable";
import { HealthCell } from "./Health";
import { ObjectLink } from "./ObjectLink";
import { Time } from "./Time";
import { Value } from "./Value";

const LINKED: Record<string, Kind> = { Swarm: "Swarm", "Last run": "SwarmRun" };

/** Objects of one kind, with those of its columns that any of them fills. */
export function RowTable({ rows }: { rows: Row[] }) {
  const valueOf = (row: Row, name: string) => row.facts.find((fact) => fact.name === name)?.value;
  const names = rows[0]?.facts.map((fact) => fact.name).filter((name) => rows.some((row) => valueOf(row, name))) ?? [];
  const fact = (name: string) => (row: Row) => {
    const value = valueOf(row, name);
    if (!value) return null;
    const kind = LINKED[name];
    return kind ? <a href={objectAddress(kind, { ...row, name: value })}>{value}</a> : <Value text={value} />;
  };
  return (
    <DataTable
      rows={rows}
      keyOf={(row) => `${row.namespace}/${row.name}`}
      columns={{
        Name: (row) => <ObjectLink {...row} />,
        State: (row) => <HealthCell health={row.health} />,
        ...Object.fromEntries(names.map((name) => [name, fact(name)])),
        Created: (row) => row.createdAt && <Time at={row.createdAt} />,
      }}
    />
  );
}
