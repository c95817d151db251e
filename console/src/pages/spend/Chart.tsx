import "uplot/dist/uPlot.min.css";

import { useComputedColorScheme } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { useEffect, useRef } from "react";
import uPlot from "uplot";
import { dollars } from "../../format";

const HEIGHT = 240;
const DAY_SECONDS = 86_400;

export interface Series {
  values: (number | null)[];
  colour: string;
  shape: "bars" | "limit";
}

const dayOf = (seconds: number) =>
  new Date(seconds * 1000).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

/** Later series are drawn over earlier ones. */
export function Chart({ label, days, series }: { label: string; days: string[]; series: Series[] }) {
  const { ref: frame, width } = useElementSize();
  const target = useRef<HTMLDivElement>(null);
  const scheme = useComputedColorScheme();
  const content = JSON.stringify([days, series]);

  useEffect(() => {
    if (!width) return;
    const style = getComputedStyle(document.documentElement);
    const colour = (name: string) => style.getPropertyValue(name);
    const axis = { stroke: colour("--inactive"), ticks: { show: false }, font: "12px system-ui, sans-serif" };
    const times = days.map((day) => Date.parse(day) / 1000);
    const bars = uPlot.paths.bars!({ size: [0.7, 48] });
    const options: uPlot.Options = {
      width,
      height: HEIGHT,
      legend: { show: false },
      cursor: { show: false },
      padding: [10, 16, 0, 0],
      scales: {
        x: { time: false, range: (_, first, last) => [first - DAY_SECONDS / 2, last + DAY_SECONDS / 2] },
        y: { range: (_, __, most) => [0, (most || 1) * 1.08] },
      },
      axes: [
        {
          ...axis,
          grid: { show: false },
          size: 30,
          space: 60,
          incrs: [1, 2, 7, 14, 28].map((n) => n * DAY_SECONDS),
          values: (_, ticks) => ticks.map(dayOf),
        },
        { ...axis, grid: { stroke: colour("--line"), width: 1 }, size: 72, values: (_, ticks) => ticks.map(dollars) },
      ],
      series: [
        {},
        ...series.map((each) => ({
          points: { show: false },
          ...(each.shape === "bars"
            ? { paths: bars, fill: colour(each.colour), width: 0 }
            : { stroke: colour(each.colour), width: 2, dash: [6, 4] }),
        })),
      ],
    };
    const plot = new uPlot(options, [times, ...series.map((each) => each.values)], target.current!);
    return () => plot.destroy();
  }, [content, width, scheme]);

  return (
    <div ref={frame} className="chart" role="img" aria-label={label}>
      <div ref={target} />
    </div>
  );
}
