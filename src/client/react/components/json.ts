export type JsonObject = Record<string, unknown>;

/** JSON as it was written: a number keeps its digits, and an object the order of its keys. */
export type ExactJson = null | boolean | string | ExactNumber | ExactJson[] | Map<string, ExactJson>;

export class ExactNumber {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

const MAX_INDENT = 12;
/** Longer JSON is shown as it came. The patterns below could run out of stack on it. */
const MAX_CHARS = 1024 * 1024;
const SCALARS = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined if the text is not JSON, or not yet. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Whether it is JSON, and short enough to be taken apart. */
export function isJson(text: string): boolean {
  return text.length <= MAX_CHARS && parseJson(text) !== undefined;
}

/** `layOut`'s text in pieces, with the strings at the odd places. The last may be unfinished. */
export function layOutInPieces(text: string): string[] {
  return text.length > MAX_CHARS ? [text] : layOut(text).split(/("[^"\\]*(?:\\.[^"\\]*)*"?)/);
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
}

/**
 * `JSON.parse` rounds 9007199254740993, and moves keys such as "2024" to the front. So every string and number is
 * first made a string that starts with a letter, which it leaves alone.
 */
export function parseExact(text: string): ExactJson | undefined {
  if (!isJson(text)) return undefined;
  const tagged = text.replace(SCALARS, (token) => (token[0] === '"' ? `"s${token.slice(1)}` : `"n${token}"`));
  return JSON.parse(tagged, (_, value: unknown) => {
    if (typeof value === "string") return value[0] === "n" ? new ExactNumber(value.slice(1)) : value.slice(1);
    return isObject(value)
      ? new Map(Object.entries(value).map(([key, member]) => [key.slice(1), member]))
      : value;
  });
}

/** On one line. */
export function stringifyExact(value: ExactJson): string {
  if (value instanceof ExactNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringifyExact).join(", ")}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  return `{${[...value].map(([key, member]) => `${JSON.stringify(key)}: ${stringifyExact(member)}`).join(", ")}}`;
}

/** Indents JSON token by token, so that no number is rounded and no repeated key hidden. Other text is left as it is. */
export function layOut(text: string): string {
  if (!isJson(text)) return text;
  let depth = 0;
  const newLine = (): string => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  return text.replace(TOKENS, (token) => {
    // Python writes "Müller" as "M\u00fcller".
    if (token[0] === '"') return JSON.stringify(JSON.parse(token));
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") {
      depth--;
      return newLine() + token;
    }
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    return token === ":" ? ": " : token.replace(/\s/g, "");
  });
}
