// Eager delivery sends each token as an event with a cursor of its own. Stored as such, a token would take twenty
// times its size. So the log keeps the merged delta, behind the lengths of its pieces: `~3,5,2 {"type":…}`.
import type { DeltaEvent } from "./events.ts";

const MARK = "~";

export function joinPieces(json: string, lengths: readonly number[]): string {
  return lengths.length > 1 ? `${MARK}${lengths.join()} ${json}` : json;
}

/** The line as one event. */
export function merged(line: string): string {
  return line.startsWith(MARK) ? line.slice(line.indexOf(" ") + 1) : line;
}

export function countPieces(line: string): number {
  return line.startsWith(MARK) ? line.slice(0, line.indexOf(" ")).split(",").length : 1;
}

/** The line as the events that clients were sent. */
export function piecesOf(line: string): string | string[] {
  if (!line.startsWith(MARK)) return line;
  const event: DeltaEvent = JSON.parse(merged(line));
  let end = 0;
  return line
    .slice(MARK.length, line.indexOf(" "))
    .split(",")
    .map((length) => {
      const start = end;
      end += Number(length);
      return JSON.stringify({ ...event, delta: event.delta.slice(start, end) });
    });
}
