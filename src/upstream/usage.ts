import { aggregateTokenUsage, type TokenUsage } from "@ag-ui/core";

/** Sums usage by model. A sum stops at the largest count that AG-UI allows, or clients would refuse the event. */
export function sumUsage(entries: TokenUsage[]): TokenUsage[] {
  const capped = ([field, value]: [string, unknown]): [string, unknown] => [
    field,
    typeof value === "number" ? Math.min(value, Number.MAX_SAFE_INTEGER) : value,
  ];
  return aggregateTokenUsage(entries).map((sum) => Object.fromEntries(Object.entries(sum).map(capped)));
}
