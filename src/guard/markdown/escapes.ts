import type { Lookahead, Reading } from "./lookahead.ts";

const ASCII_PUNCTUATION = /[!-/:-@[-`{-~]/;
const LONGEST_ENTITY = "&#x000000;".length;

/** The only named entities that stand for a character by which a bare URL is recognised. */
const NAMED = new Map([
  ["colon", ":"],
  ["sol", "/"],
  ["period", "."],
  ["commat", "@"],
]);

export interface Character {
  value: string;
  end: number;
}

/** Reads one character as it will be displayed. Some renderers look for bare URLs only after decoding. */
export function* readCharacter(input: Lookahead, offset: number): Reading<Character> {
  const value = yield* input.at(offset);
  if (value === "\\") {
    const escaped = yield* input.at(offset + 1);
    if (ASCII_PUNCTUATION.test(escaped)) return { value: escaped, end: offset + 2 };
  } else if (value === "&") {
    let end = offset + 1;
    while (end < offset + LONGEST_ENTITY && /[#a-z0-9]/i.test(yield* input.at(end))) end++;
    const decoded = (yield* input.at(end)) === ";" && decodeEntity(input.slice(offset + 1, end));
    if (decoded) return { value: decoded, end: end + 1 };
  }
  return { value, end: offset + 1 };
}

function decodeEntity(name: string): string | undefined {
  if (!/^#(?:\d+|x[\da-f]+)$/i.test(name)) return NAMED.get(name);
  const code = Number(`0${name.slice(1)}`);
  return code < 0x80 ? String.fromCharCode(code) : undefined;
}
