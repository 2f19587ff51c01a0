// Each delta that clients were sent has a cursor of its own. Stored as an event, a token would take twenty times its
// size. So the log keeps one merged delta behind a list of its pieces, as in `~ce+50b,30 {"type":…}`:
//
//   c     a piece's length, from 1 to 26
//   ,30   any length. Format 3 has only these, and no comma before the first
//   +50   the next piece's timestamp is this much later. The event has that of the last piece
import type { Event } from "@ag-ui/core";
import { type JsonObject, measureJson, sameJsonText } from "../base/json.ts";
import { type DeltaEvent, isDelta } from "./events.ts";

/** Every piece that is read back repeats its metadata, so a line with more could grow a thousandfold. */
const MERGED_METADATA_CHARS = 512;
const MARK = "~";
const LETTERS = "abcdefghijklmnopqrstuvwxyz";
const PIECE = /([+-]\d+)?,?([a-z]|\d+)/g;

export function joinPieces(json: string, lengths: readonly number[]): string {
  return lengths.length > 1 ? `${MARK}${lengths.map(writeLength).join("")} ${json}` : json;
}

/** Two lines as one, if they are deltas that differ only in text and time. `piecesOf` gives the same events as before. */
export function joinLines(earlier: string, later: string): string | undefined {
  const second = deltaIn(later);
  const first = second && deltaIn(earlier);
  if (!first || !haveOneEnvelope(first, second) || !hasUsualTime(first) || !hasUsualTime(second))
    return undefined;
  const list = listOf(later);
  const step = (second.timestamp ?? 0) - (first.timestamp ?? 0) - timeSpanOf(list);
  const before = listOf(earlier) || writeLength(first.delta.length);
  const after = list || writeLength(second.delta.length);
  second.delta = first.delta + second.delta;
  return `${MARK}${before}${step > 0 ? "+" : ""}${step || ""}${after} ${JSON.stringify(second)}`;
}

/** The line as one event. */
export function merged(line: string): string {
  return line.startsWith(MARK) ? line.slice(line.indexOf(" ") + 1) : line;
}

export function countPieces(line: string): number {
  return line.startsWith(MARK) ? (listOf(line).match(PIECE)?.length ?? 0) : 1;
}

/** The line as the events that clients were sent. */
export function piecesOf(line: string): string | string[] {
  if (!line.startsWith(MARK)) return line;
  const list = listOf(line);
  const event: DeltaEvent = JSON.parse(merged(line));
  let timestamp = event.timestamp === undefined ? undefined : event.timestamp - timeSpanOf(list);
  let end = 0;
  return Array.from(list.matchAll(PIECE), ([, step = 0, length = ""]) => {
    const start = end;
    end += LETTERS.indexOf(length) + 1 || Number(length);
    if (timestamp !== undefined) timestamp += Number(step);
    return JSON.stringify({ ...event, delta: event.delta.slice(start, end), timestamp });
  });
}

function writeLength(length: number): string {
  return LETTERS[length - 1] ?? `,${length}`;
}

/** Empty if the line is one event. */
function listOf(line: string): string {
  return line.startsWith(MARK) ? line.slice(MARK.length, line.indexOf(" ")) : "";
}

function timeSpanOf(list: string): number {
  const steps = list === "" ? null : list.match(/[+-]\d+/g);
  return steps?.reduce((sum, step) => sum + Number(step), 0) ?? 0;
}

/** Between such times, every step and every sum of steps is exact. */
function hasUsualTime({ timestamp = 0 }: DeltaEvent): boolean {
  return Number.isSafeInteger(timestamp) && timestamp >= 0;
}

/** Undefined unless the line is a delta that may be merged. A snapshot's line need not be JSON. */
function deltaIn(line: string): DeltaEvent | undefined {
  const json = merged(line);
  const event: Event | undefined = json.startsWith("{") ? JSON.parse(json) : undefined;
  return event && isMergeable(event) ? event : undefined;
}

/** Whether it may be merged with deltas that differ from it only in text and time. */
export function isMergeable(event: Event): event is DeltaEvent {
  if (!isDelta(event) || event.rawEvent !== undefined) return false;
  return !event.metadata || (event.delta !== "" && measureJson(event.metadata).chars <= MERGED_METADATA_CHARS);
}

/** The order of keys counts too, since a piece must come back as the very text that it was. */
function haveOneEnvelope(first: JsonObject, second: JsonObject): boolean {
  const [keys, others] = [Object.keys(first), Object.keys(second)];
  const isShared = (key: string): boolean =>
    key === "delta" || key === "timestamp" || sameJsonText(first[key], second[key]);
  return keys.length === others.length && keys.every((key, index) => key === others[index] && isShared(key));
}
