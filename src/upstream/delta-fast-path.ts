import type { Event } from "@ag-ui/core";
import { isObject, type JsonObject } from "../base/json.ts";
import type { DeltaEvent } from "../protocol/events.ts";

/** A valid event from the agent, and the one delta that it came to. */
export interface CheckedDelta {
  given: Event;
  passed: DeltaEvent;
}

/**
 * The delta for a value that repeats the event before it but for its text and time. Nearly all of a
 * stream does, and checks that passed that event cannot fail this one, so it is spared them.
 */
export function fastPathDelta({ given, passed }: CheckedDelta, value: unknown): DeltaEvent | undefined {
  if (!isObject(value) || !differsOnlyInTextAndTime(given, value)) return undefined;
  const { delta, timestamp } = value;
  if (typeof delta !== "string" || delta === "") return undefined;
  if (timestamp === undefined) return { ...passed, delta };
  if (typeof timestamp !== "number" || !Number.isSafeInteger(timestamp)) return undefined;
  return passed.timestamp === undefined ? { ...passed, delta } : { ...passed, delta, timestamp };
}

function differsOnlyInTextAndTime(earlier: JsonObject, later: JsonObject): boolean {
  for (const key in earlier) if (!(key in later)) return false;
  for (const key in later) {
    // Beside a delta it is always dropped, whatever it holds. A null may take a repair instead.
    if (key === "rawEvent" && later.rawEvent !== null) continue;
    if (key === "delta" || key === "timestamp" ? !(key in earlier) : later[key] !== earlier[key]) return false;
  }
  return true;
}
