import { type Event, EventType } from "@ag-ui/core";
import type { Attempt } from "./attempt.ts";
import { RelayClientError } from "./error.ts";

/** Events that stand or fall together, and the position after them. A run that ended in the queue has none. */
export interface Batch {
  cursor?: string | undefined;
  events: Event[];
}

/** Returns true once it wants no more. */
export type Take = (batch: Batch) => boolean;

/** Room for the largest catch-up that the relay's limits allow. */
const MAX_HELD_CHARS = 64 * 1024 * 1024;

/** Hands on events only up to the last `id:`, since there is no resuming from the middle of a catch-up. */
export async function readSse(attempt: Attempt, response: Response, take: Take): Promise<void> {
  const reader = response.body?.getReader();
  if (!reader || !response.headers.get("Content-Type")?.includes("text/event-stream")) {
    const message = 'The answer is not an event stream. Check `url`, or set transport: "websocket".';
    throw new RelayClientError({ code: "bad_response", message }, { status: response.status });
  }
  const decoder = new TextDecoder();
  let events: Event[] = [];
  let cursor: string | undefined;
  let unfinished = "";
  let heldChars = 0;
  while (heldChars <= MAX_HELD_CHARS) {
    const { done, value } = await reader.read();
    attempt.heard();
    if (done) return;
    const text = decoder.decode(value, { stream: true });
    heldChars += text.length;
    // Only the new text is split, or a large frame would be scanned once per chunk.
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("id:")) cursor = line.slice(3).trim();
      else if (line.startsWith("data:")) events.push(JSON.parse(line.slice(5)));
      else if (!line && (cursor || endedInQueue(events))) {
        if (take({ cursor, events })) return;
        events = [];
        cursor = undefined;
      }
      if (events.length === 0) heldChars = unfinished.length;
    }
  }
  throw new RelayClientError({ code: "bad_response", message: "The stream went on without a cursor." });
}

/** Whether this is the whole stream of a run that never started. It is the one that may come with no cursor. */
export function endedInQueue([start, end]: Event[]): boolean {
  if (start?.type !== EventType.RUN_STARTED || start.input) return false;
  return end?.type === EventType.RUN_FINISHED
    ? end.outcome?.type === "cancelled"
    : end?.type === EventType.RUN_ERROR;
}
