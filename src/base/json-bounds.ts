import { parseJson } from "./json.ts";

export interface JsonBounds {
  jsonDepth: number;
  jsonValues: number;
}

/**
 * Names the bound that JSON text breaks, without parsing it: a few megabytes of `[` or `{},` would
 * fill the isolate's memory before any check of the parsed value could run.
 */
export function brokenJsonBound(text: string, bounds: JsonBounds): keyof JsonBounds | undefined {
  // Valid JSON takes two characters for each level, and one for each value.
  if (text.length <= Math.min(2 * bounds.jsonDepth, bounds.jsonValues)) return undefined;
  let depth = 0;
  let values = 0;
  for (let index = 0; index < text.length; index++) {
    const char = text[index];
    if (char === '"') index = closingQuote(text, index);
    else if (char === "}" || char === "]") depth--;
    else if (char === "{" || char === "[" || char === ",") {
      if (char !== "," && ++depth > bounds.jsonDepth) return "jsonDepth";
      if (++values > bounds.jsonValues) return "jsonValues";
    }
  }
  return undefined;
}

/** Whether valid JSON text gives a key twice in one object. Parsers differ on which of the values counts. */
export function hasRepeatedKey(text: string, normalise = (key: string): string => key): boolean {
  const objects: Set<string>[] = [];
  let lastString = "";
  for (let index = 0; index < text.length; index++) {
    const char = text[index];
    if (char === '"') {
      const end = closingQuote(text, index);
      lastString = text.slice(index, end + 1);
      index = end;
    } else if (char === "{") objects.push(new Set());
    else if (char === "}") objects.pop();
    else if (char === ":") {
      const [keys, key] = [objects.at(-1), normalise(String(parseJson(lastString)))];
      if (keys?.has(key)) return true;
      keys?.add(key);
    }
  }
  return false;
}

/** Where the JSON string that opens at `opening` closes, or the text's length if it does not. */
export function closingQuote(text: string, opening: number): number {
  for (let quote = text.indexOf('"', opening + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote;
  }
  return text.length;
}

const EMBEDDED_BOUNDS: JsonBounds = { jsonDepth: 64, jsonValues: 10_000 };

/** The object or array that a string holds as JSON text. Any other value, or one too large, stays as it is. */
export function decodeEmbedded(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value) || brokenJsonBound(value, EMBEDDED_BOUNDS))
    return value;
  return parseJson(value) ?? value;
}
