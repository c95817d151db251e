import { api } from "../../api/client";
import { useRead } from "../../api/queries";

export type Dimension = "swarm" | "model" | "key" | "namespace";

const DAY_MS = 86_400_000;

/** In UTC, as budgets are, and oldest first. */
export function lastDays(number: number): string[] {
  return Array.from({ length: number }, (_, index) =>
    new Date(Date.now() - (number - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
}

/** What was spent on each of the days under each name, most first. */
export function useSpending(namespace: string, dimension: Dimension, days: string[]) {
  const query = { by: ["day" as const, dimension], since: `${days[0]}T00:00:00Z` };

  async function read() {
    const { data } = await (namespace
      ? api.GET("/api/v1/namespaces/{namespace}/spend/history", { params: { path: { namespace }, query } })
      : api.GET("/api/v1/spend/history", { params: { query } }));
    const groups = Map.groupBy(data?.rows ?? [], (row) => row[dimension] ?? "Outside swarms");
    const lines = [...groups].map(([name, rows]) => ({
      name,
      calls: sum(rows.map((row) => row.calls)),
      usd: sum(rows.map((row) => row.spentUSD)),
      daily: days.map((day) => rows.find((row) => row.day === day)?.spentUSD ?? 0),
    }));
    return { data: { days, lines: lines.sort((a, b) => b.usd - a.usd), leftOut: data?.leftOut ?? {} } };
  }

  // Summing the trail is too dear to repeat at each change of a run.
  return useRead(["spend", namespace], read, { view: query, isFixed: true });
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}
