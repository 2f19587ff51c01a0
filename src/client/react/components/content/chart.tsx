import type { ReactNode } from "react";
import { type ExactJson, ExactNumber, parseExact } from "../json.ts";
import type { RendererProps } from "../scope.ts";

const MAX_BARS = 1000;
/** What a sum may be off by, as a share of its terms, and still be the total. */
const ROUNDING = 1e-6;

interface Bar {
  name: string;
  /** The number as it was sent. */
  text: string;
  from: number;
  to: number;
  kind: "total" | "rise" | "fall";
}

/** A bar for each named number. Horizontal, with real text for labels, so that it suits a phone and a screen reader. */
export function Chart({ text, fallback }: RendererProps): ReactNode {
  const chart = parseExact(text);
  if (!(chart instanceof Map)) return fallback;
  const title = chart.get("title") ?? chart.get("chart_type");
  const bars = barsOf(chart);
  if (typeof title !== "string" || bars.length === 0 || bars.length > MAX_BARS) return fallback;
  const low = Math.min(0, ...bars.map(({ to }) => to));
  const high = Math.max(0, ...bars.map(({ to }) => to));
  const percent = (length: number): string => `${100 * (length / (high - low || 1))}%`;
  return (
    <figure className="relay-chart">
      <figcaption>{title}</figcaption>
      {bars.map(({ name, text, from, to, kind }) => (
        <div key={name} className="relay-bar" data-kind={kind}>
          <span>{name.replaceAll("_", " ")}</span>
          <svg aria-hidden="true">
            <rect
              x={percent(Math.min(from, to) - low)}
              width={percent(Math.abs(to - from))}
              height="100%"
              rx={3}
            />
          </svg>
          <span className="relay-number">{kind === "rise" ? `+${text}` : text}</span>
        </div>
      ))}
    </figure>
  );
}

function barsOf(chart: Map<string, ExactJson>): Bar[] {
  const numbers = [...chart].flatMap(([name, member]) =>
    member instanceof ExactNumber && Number.isFinite(Number(member.text)) ? { name, text: member.text } : [],
  );
  const slack = ROUNDING * numbers.reduce((size, { text }) => size + Math.abs(Number(text)), 0);
  let sum = 0;
  return numbers.map(({ name, text }, index) => {
    const value = Number(text);
    // A waterfall's last number is its total only if the steps add up to it.
    const isClosing = index === numbers.length - 1 && Math.abs(value - sum) <= slack;
    const from = sum;
    sum += value;
    if (chart.get("chart_type") !== "waterfall" || index === 0 || isClosing)
      return { name, text, from: 0, to: value, kind: "total" };
    return { name, text, from, to: sum, kind: text.startsWith("-") ? "fall" : "rise" };
  });
}
