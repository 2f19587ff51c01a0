import { joinLines, merged, piecesOf } from "../../src/protocol/delta-pieces.ts";

/** What clients were shown and what the agent said, as lines of JSON. */
export interface EventLines {
  shown: string[];
  original: string[];
}

/**
 * The shown lines, then, only if the originals differ, a blank line and the originals. An original that
 * equals a shown line is stored as `=` and that line's index.
 */
export function encodeLines({ shown, original }: EventLines): string {
  const text = shown.join("\n");
  // A run that keeps no originals gives the shown lines for both, pieces and all.
  if (original === shown) return text;
  if (shown.length === original.length && shown.every((line, index) => merged(line) === original[index]))
    return text;
  const indexes = new Map(shown.map((line, index) => [merged(line), `=${index}`]));
  return `${text}\n\n${original.map((line) => indexes.get(line) ?? line).join("\n")}`;
}

/** Two batches as one, if the later goes on with a delta that the earlier ends in. */
export function joinBatches(earlier: EventLines, later: EventLines): EventLines | undefined {
  const shown = joinAtDelta(earlier.shown, later.shown);
  if (later.original === later.shown) return shown && { shown, original: shown };
  // Originals have no positions, and so no pieces.
  const original = joinAtDelta(earlier.original, later.original)?.map(merged);
  if (!shown && !original) return undefined;
  return {
    shown: shown ?? [...earlier.shown, ...later.shown],
    original: original ?? [...earlier.original, ...later.original],
  };
}

function joinAtDelta(earlier: string[], [first, ...rest]: string[]): string[] | undefined {
  const last = earlier.at(-1);
  const joined = last && first && joinLines(last, first);
  return joined ? [...earlier.slice(0, -1), joined, ...rest] : undefined;
}

/** Whether encoded lines hold originals beside the shown ones. */
export function holdsOriginals(text: string): boolean {
  return text.includes("\n\n");
}

/** One line for each position, as clients were sent them. */
export function decodeShownLines(text: string): string[] {
  return shownLinesOf(text).flatMap(piecesOf);
}

/** For folding, to which the pieces of a delta are one. */
export function decodeLines(text: string): EventLines {
  const shown = shownLinesOf(text).map(merged);
  const divide = text.indexOf("\n\n");
  if (divide === -1) return { shown, original: shown };
  const resolve = (line: string): string => (line.startsWith("=") && shown[Number(line.slice(1))]) || line;
  return { shown, original: linesOf(text.slice(divide + 2)).map(resolve) };
}

function shownLinesOf(text: string): string[] {
  const divide = text.indexOf("\n\n");
  return linesOf(divide === -1 ? text : text.slice(0, divide));
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.split("\n");
}
