import type { Event } from "@ag-ui/core";
import { type Cursor, formatCursor } from "./cursor.ts";

export const SSE_HEADERS = {
  "Content-Type": "text/event-stream",
  "Cache-Control": "no-cache, no-store, no-transform",
  "X-Content-Type-Options": "nosniff",
};

export const HEARTBEAT = ":\n\n";

/** Frames serialised events whose positions count up from `first`. */
export function logFrames(lines: readonly string[], first: Cursor): string {
  let frames = "";
  for (const [offset, line] of lines.entries()) {
    frames += frame(line, { incarnation: first.incarnation, position: first.position + offset });
  }
  return frames;
}

/** Events that are valid only as a whole, such as a catch-up. Only the last can have an id to resume from. */
export function wholeFrames(events: readonly Event[], head?: Cursor): string {
  return events
    .map((event, index) => frame(JSON.stringify(event), index === events.length - 1 ? head : undefined))
    .join("");
}

/** A WebSocket message: serialised events, and the position that they lead to, if they are in the log. */
export function socketMessage(lines: readonly string[], cursor: Cursor | undefined): string {
  return `{${cursor ? `"cursor":"${formatCursor(cursor)}",` : ""}"events":[${lines.join()}]}`;
}

function frame(json: string, cursor: Cursor | undefined): string {
  return cursor ? `id: ${formatCursor(cursor)}\ndata: ${json}\n\n` : `data: ${json}\n\n`;
}
