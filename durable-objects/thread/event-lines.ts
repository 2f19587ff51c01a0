import { joinLines, merged, piecesOf } from "../../src/protocol/delta-pieces.ts";

/** What clients were shown and what the agent said, as lines of JSON. */
export interface EventLines {
  shown: string[];
  original: string[];
}

/** The same lines. If the two sides agree, as they mostly do, one list stands for both, pieces and all. */
export function unified(lines: EventLines): EventLines {
  const { shown, original } = lines;
  if (original === shown || original.length !== shown.length) return lines;
  return shown.every((line, index) => merged(line) === original[index]) ? { shown, original: shown } : lines;
}

/**
 * The shown lines, then, only if the originals differ, a blank line and the originals. An original that
 * equals a shown line is stored as `=` and that line's index.
 */
export function encodeLines(lines: EventLines): string {
  const { shown, original } = unified(lines);
  const text = shown.join("\n");
  if (original === shown) return text;
  const indexes = new Map(shown.map((line, index) => [merged(line), `=${index}`]));
  return `${text}\n\n${original.map((line) => indexes.get(line) ?? line).join("\n")}`;
}

/** Two batches as one, if on either side the later goes on with a delta that the earlier ends in. */
export function joinBatches(earlier: EventLines, later: EventLines): EventLines | undefined {
  const shown = joinAtDelta(earlier.shown, later.shown);
  if (earlier.original === earlier.shown && later.original === later.shown)
    return shown && { shown, original: shown };
  const original = joinAtDelta(earlier.original, later.original);
  if (!shown && !original) return undefined;
  return unified({
    shown: shown ?? [...earlier.shown, ...later.shown],
    // Originals have no positions, and so no pieces.
    original: (original ?? [...earlier.original, ...later.original]).map(merged),
  });
}

function joinAtDelta(earlier: string[], [first, ...rest]: string[]): string[] | undefined {
  const last = earlier.at(-1);
  const joined = last && first && joinLines(last, first);
  return joined ? [...earlier.slice(0, -1), joined, ...rest] : undefined;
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
