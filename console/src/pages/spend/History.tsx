import { Group, NativeSelect } from "@mantine/core";
import { useAddress, usePage } from "../../address";
import { DataTable } from "../../components/DataTable";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { Pager } from "../../components/Pager";
import { Empty, Section } from "../../components/Section";
import { dollars } from "../../format";
import { useNamespace } from "../../shell/scope";
import { Chart, type Series } from "./Chart";
import { type Dimension, lastDays, sum, useSpending } from "./spending";

const SPANS = ["7", "30", "90"];
const DIMENSIONS: Dimension[] = ["swarm", "model", "key", "namespace"];
const COLOURS = 6;

const colourOf = (rank: number) => `--series-${Math.min(rank + 1, COLOURS)}`;

export function History() {
  const { params, change } = useAddress();
  const span = SPANS.find((each) => each === params.days) ?? "30";
  const by = DIMENSIONS.find((each) => each === params.by) ?? "swarm";
  const page = usePage("spendPage", 8);
  const query = useSpending(useNamespace(), by, lastDays(Number(span)));
  const controls = (
    <Group gap="xs">
      <NativeSelect
        size="xs"
        aria-label="Time"
        value={span}
        data={SPANS.map((value) => ({ value, label: `Last ${value} days` }))}
        onChange={({ target }) => change({ days: target.value })}
      />
      <NativeSelect
        size="xs"
        aria-label="Group"
        value={by}
        data={DIMENSIONS.map((value) => ({ value, label: `By ${value}` }))}
        onChange={({ target }) => change({ by: target.value, spendPage: null })}
      />
    </Group>
  );
  return (
    <Section title="Spend by day" aside={controls} flush>
      <Loaded query={query}>
        {({ days, lines, leftOut }) => {
          const gaps = Object.entries(leftOut).map(([namespace, why]) => (
            <Notice key={namespace} level="warning" title={`${namespace} is left out`}>
              {why}
            </Notice>
          ));
          if (lines.length + gaps.length === 0) return <Empty>Nothing was spent in these days.</Empty>;
          const total = dollars(sum(lines.map((line) => line.usd)));
          // Each bar includes those below it, and the last has all the rest.
          const stacked = lines.slice(0, COLOURS).map((_, rank): Series => {
            const below = rank === COLOURS - 1 ? lines : lines.slice(0, rank + 1);
            return {
              shape: "bars",
              colour: colourOf(rank),
              values: days.map((_, day) => sum(below.map((line) => line.daily[day] ?? 0))),
            };
          });
          return (
            <div>
              <div className="section-body">
                {gaps}
                <p>
                  <strong>{total}</strong> in {days.length} days, which begin at midnight UTC.
                </p>
                <Chart label={`Spend by day, ${total} in all`} days={days} series={stacked.reverse()} />
              </div>
              <DataTable
                rows={lines.slice(page.range.offset, page.range.offset + page.range.limit)}
                keyOf={(line) => line.name}
                columns={{
                  Name: (line) => (
                    <>
                      <span className="swatch" style={{ background: `var(${colourOf(lines.indexOf(line))})` }} />
                      {line.name}
                    </>
                  ),
                  Today: (line) => dollars(line.daily.at(-1) ?? 0),
                  Yesterday: (line) => dollars(line.daily.at(-2) ?? 0),
                  "In all": (line) => <strong>{dollars(line.usd)}</strong>,
                  Calls: (line) => line.calls.toLocaleString("en-US"),
                }}
              />
              <Pager page={page} total={lines.length} />
            </div>
          );
        }}
      </Loaded>
    </Section>
  );
}
