import type { Event } from "@ag-ui/core";
import { isObject, type JsonObject, sameJsonText } from "../base/json.ts";
import type { DeltaEvent } from "../protocol/events.ts";

/** A valid event from the agent, and the delta that was passed on for it. */
export interface CheckedDelta {
  given: Event;
  passed: DeltaEvent;
}

/**
 * The delta for a value that differs from the previous event only in its text and timestamp. Nearly all of a
 * stream is like that. The checks that the previous event passed cannot fail for this one, so they are skipped.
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
    // A delta's `rawEvent` is always dropped, so it may differ. A null one counts as a repair, and takes the
    // full path.
    if (key === "rawEvent" && later.rawEvent !== null) continue;
    if (key === "delta" || key === "timestamp" ? !(key in earlier) : !sameJsonText(later[key], earlier[key]))
      return false;
  }
  return true;
}
