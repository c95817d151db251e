import type { Estimate, ResultRow, Results } from "../../api/types";
import { DataTable } from "../../components/DataTable";
import { count, dollars, duration, percent } from "../../format";

export type Dimension = Results["names"][number];

export const TITLES: Record<Dimension, string> = {
  swarm: "Swarm",
  agent: "Agent",
  harness: "Harness",
  route: "Route",
  model: "Model",
};

const OTHERS = ["rejected", "failed", "escalated", "stopped"] as const;

export function ResultTable({ names, rows }: { names: Dimension[]; rows: ResultRow[] }) {
  return (
    <DataTable
      rows={rows}
      keyOf={(row) => JSON.stringify([...names.map((name) => row[name]), row.work])}
      columns={{
        ...Object.fromEntries(names.map((name) => [TITLES[name], (row: ResultRow) => row[name] ?? "None"])),
        Work: (row) => row.work,
        Accepted: (row) => <Counts row={row} />,
        Share: (row) => <Figure estimate={row.acceptedShare} format={percent} />,
        "Cost for each": (row) => <Figure estimate={row.perAcceptedUSD} format={dollars} />,
        "Time for each": (row) => <Figure estimate={row.perAcceptedSeconds} format={duration} />,
        Spent: (row) => (row.work === "delegated" ? "–" : dollars(row.spentUSD)),
      }}
    />
  );
}

function Counts({ row }: { row: ResultRow }) {
  const number = (value: number) => value.toLocaleString("en-US");
  const others = OTHERS.filter((name) => row[name] > 0).map((name) => `${number(row[name])} ${name}`);
  const fates = (["merged", "closed"] as const).filter((name) => row[name] > 0);
  const details = [...others, ...fates.map((name) => `${count(row[name], "pull request")} ${name}`)];
  if (row.tries > row.results + row.stopped) details.push(`${number(row.tries)} tries`);
  return (
    <>
      {number(row.accepted)} of {number(row.results)}
      <small className="below">{details.join(", ")}</small>
    </>
  );
}

function Figure({ estimate, format }: { estimate: Estimate | null; format: (value: number) => string }) {
  if (!estimate) return "–";
  const { value, low, high } = estimate;
  return (
    <>
      <strong>{format(value)}</strong>
      {high !== 0 && (
        <small className="below">
          {low === null || high === null ? "too few runs" : `${format(low)} to ${format(high)}`}
        </small>
      )}
    </>
  );
}
