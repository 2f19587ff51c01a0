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
  if (shown.length === original.length && shown.every((line, index) => line === original[index])) return text;
  const indexes = new Map(shown.map((line, index) => [line, `=${index}`]));
  return `${text}\n\n${original.map((line) => indexes.get(line) ?? line).join("\n")}`;
}

export function decodeShownLines(text: string): string[] {
  const divide = text.indexOf("\n\n");
  return linesOf(divide === -1 ? text : text.slice(0, divide));
}

export function decodeLines(text: string): EventLines {
  const shown = decodeShownLines(text);
  const divide = text.indexOf("\n\n");
  if (divide === -1) return { shown, original: shown };
  const resolve = (line: string): string => (line.startsWith("=") && shown[Number(line.slice(1))]) || line;
  return { shown, original: linesOf(text.slice(divide + 2)).map(resolve) };
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.split("\n");
}
