import type { Event } from "@ag-ui/core";
import { createParser } from "eventsource-parser";
import type { Attempt } from "./attempt.ts";
import { RelayClientError } from "./error.ts";
import { EventType } from "./event-type.ts";

/** Events that stand or fall together, and the position after them. A run that ended in the queue has none. */
export interface Batch {
  cursor?: string | undefined;
  events: Event[];
}

/** Returns true once it wants no more. */
export type Take = (batch: Batch) => boolean;

/** Room for the largest catch-up that the relay's limits allow, at three bytes to a character. */
const MAX_HELD_BYTES = 200_000_000;

/** Hands on events only up to the last `id:`, since there is no resuming from the middle of a catch-up. */
export async function readSse(attempt: Attempt, response: Response, take: Take): Promise<void> {
  const reader = response.body?.getReader();
  if (!reader || !response.headers.get("Content-Type")?.includes("text/event-stream")) {
    const message = 'The answer is not an event stream. Check `url`, or set transport: "websocket".';
    throw new RelayClientError({ code: "bad_response", message }, { status: response.status });
  }
  const decoder = new TextDecoder();
  let events: Event[] = [];
  let hasEnough = false;
  // This bounds the parser's buffer too, so it needs no `maxBufferSize`.
  let heldBytes = 0;
  const parser = createParser({
    onEvent({ id: cursor, data }) {
      events.push(JSON.parse(data));
      if (hasEnough || !(cursor || endedInQueue(events))) return;
      hasEnough = take({ cursor, events });
      events = [];
      heldBytes = 0;
    },
  });
  while (heldBytes <= MAX_HELD_BYTES) {
    const { done, value } = await reader.read();
    attempt.touch();
    if (done) return;
    heldBytes += value.length;
    parser.feed(decoder.decode(value, { stream: true }));
    if (hasEnough) return;
  }
  throw new RelayClientError({ code: "bad_response", message: "The stream has no cursor." });
}

/** Whether this is the whole stream of a run that never started. It is the one that may come with no cursor. */
export function endedInQueue([start, end]: Event[]): boolean {
  if (start?.type !== EventType.RUN_STARTED || start.input) return false;
  return end?.type === EventType.RUN_FINISHED
    ? end.outcome?.type === "cancelled"
    : end?.type === EventType.RUN_ERROR;
}
