import type { Allowance } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { dollars } from "../../format";
import { Chart } from "./Chart";
import { lastDays, sum, useSpending } from "./spending";

/** What had been spent of the current period's limit at the end of each day. */
export function Burn({ allowance: { kind, namespace, name, usd, spentUSD, remainingUSD } }: { allowance: Allowance }) {
  const query = useSpending(namespace, "key", lastDays(31));
  const summary = `${dollars(spentUSD)} is spent in this period, and ${dollars(remainingUSD)} is left.`;
  return (
    <Loaded query={query}>
      {({ days, lines }) => {
        const own = lines.filter((line) => kind === "quota" || line.name === `${namespace}/${name}`);
        // Counted back from the ledger's figure, so it reaches zero where the period began.
        const spentBy = (day: number) => Math.max(0, spentUSD - sum(own.flatMap((line) => line.daily.slice(day + 1))));
        return (
          <>
            <p>
              {summary} {usd !== null && `The dashed line is the ${kind} of ${dollars(usd)}.`}
            </p>
            <Chart
              label={`Spend against the ${kind}. ${summary}`}
              days={days}
              series={[
                { shape: "bars", colour: "--series-1", values: days.map((_, day) => spentBy(day)) },
                { shape: "limit", colour: "--failed", values: days.map(() => usd) },
              ]}
            />
          </>
        );
      }}
    </Loaded>
  );
}
