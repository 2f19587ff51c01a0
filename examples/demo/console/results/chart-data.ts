import { asText, isObject } from "../json.ts";

const CENT = 0.01;

interface Bar {
  name: string;
  value: number;
  from: number;
  kind: "total" | "rise" | "fall";
}

export interface ChartData {
  title: string;
  bars: Bar[];
}

/** Reads `chart_type` and named numbers. Any type but a waterfall becomes plain bars. */
export function chartOf(json: unknown): ChartData | undefined {
  if (!isObject(json) || typeof json.chart_type !== "string") return undefined;
  const numbers = Object.entries(json).flatMap(([name, value]) =>
    typeof value === "number" && Number.isFinite(value) ? { name, value } : [],
  );
  if (numbers.length === 0) return undefined;
  let sum = 0;
  const bars = numbers.map(({ name, value }, index): Bar => {
    // A waterfall's last number is its total only if the steps add up to it.
    const isClosing = index === numbers.length - 1 && Math.abs(value - sum) < CENT;
    const from = sum;
    sum += value;
    if (json.chart_type !== "waterfall" || index === 0 || isClosing)
      return { name, value, from: 0, kind: "total" };
    return { name, value, from, kind: value < 0 ? "fall" : "rise" };
  });
  return { title: asText(json.title ?? json.chart_type), bars };
}
