import type { ReactNode } from "react";
import type { ChartData } from "./chart-data.ts";

/** Horizontal, with real text for labels, so that it suits a phone and a screen reader. */
export function Chart({ chart: { title, bars } }: { chart: ChartData }): ReactNode {
  const low = bars.reduce((least, { from, value }) => Math.min(least, from + value), 0);
  const high = bars.reduce((most, { from, value }) => Math.max(most, from + value), 0);
  const percent = (length: number): string => `${(100 * length) / (high - low || 1)}%`;
  return (
    <figure className="chart">
      <figcaption>{title}</figcaption>
      {bars.map(({ name, value, from, kind }) => (
        <div key={name} className="bar">
          <span>{name.replaceAll("_", " ")}</span>
          <svg aria-hidden="true">
            <rect
              className={kind}
              x={percent(Math.min(from, from + value) - low)}
              width={percent(Math.abs(value))}
              height="100%"
              rx={3}
            />
          </svg>
          <span className="number">
            {value.toLocaleString(undefined, { signDisplay: kind === "total" ? "auto" : "always" })}
          </span>
        </div>
      ))}
    </figure>
  );
}
