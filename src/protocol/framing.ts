import type { Event } from "@ag-ui/core";
import { encodePieces, type Write, writeJson } from "../base/json-text.ts";
import { type Cursor, formatCursor } from "./cursor.ts";

export const SSE_HEADERS = {
  "Content-Type": "text/event-stream",
  "Cache-Control": "no-cache, no-store, no-transform",
  "X-Content-Type-Options": "nosniff",
};

export const HEARTBEAT = ":\n\n";

/** Writes one frame, around the event that `writeEvent` writes. */
export function writeFrame(write: Write, cursor: Cursor | undefined, writeEvent: () => void): void {
  write(cursor ? `id: ${formatCursor(cursor)}\ndata: ` : "data: ");
  writeEvent();
  write("\n\n");
}

/** Events that are valid only as a whole, such as a catch-up. Only the last can have an id to resume from. */
export function wholeFrames(events: readonly Event[], head?: Cursor): Uint8Array {
  return encodePieces((write) => {
    for (const [index, event] of events.entries())
      writeFrame(write, index === events.length - 1 ? head : undefined, () => writeJson(event, 2, write));
  });
}

/** A WebSocket message: serialised events, and the position that they lead to, if they are in the log. */
export function socketMessage(lines: readonly string[], cursor: Cursor | undefined): string {
  return `{${cursor ? `"cursor":"${formatCursor(cursor)}",` : ""}"events":[${lines.join()}]}`;
}
