import type { Lookahead, Reading } from "./lookahead.ts";

const NOT_SPACE = /[^ \t]/;
const DESTINATION_SYNTAX = /[^!-\uffff]|[\x7f\\()\]]/;
const MAX_PARENTHESES = 3;

const TITLE_STOPS = new Map([
  ['"', /["\\\]\r\n]/],
  ["'", /['\\\]\r\n]/],
  ["(", /[()\\\]\r\n]/],
]);

/** The `(destination "title")` of an inline link or image. */
export interface Tail {
  url: string;
  urlStart: number;
  isAngled: boolean;
  /** With its quotes, or empty. */
  title: string;
  end: number;
}

/** Reads the tail whose parenthesis is at `start`. It must be on one line: the next may begin with anything. */
export function* readTail(input: Lookahead, start: number): Reading<Tail | undefined> {
  const first = yield* input.find(NOT_SPACE, start + 1);
  const isAngled = (yield* input.at(first)) === "<";
  const urlStart = isAngled ? first + 1 : first;
  const urlEnd = isAngled ? yield* input.find(/[<>\r\n]/, urlStart) : yield* findUrlEnd(input, urlStart);
  if (urlEnd === undefined || (isAngled && (yield* input.at(urlEnd)) !== ">")) return undefined;

  const gapStart = isAngled ? urlEnd + 1 : urlEnd;
  const titleStart = yield* input.find(NOT_SPACE, gapStart);
  const titleEnd = titleStart > gapStart ? yield* findTitleEnd(input, titleStart) : titleStart;
  const last = yield* input.find(NOT_SPACE, titleEnd);
  if ((yield* input.at(last)) !== ")") return undefined;
  const url = input.slice(urlStart, urlEnd);
  return { url, urlStart, isAngled, title: input.slice(titleStart, titleEnd), end: last + 1 };
}

function* findUrlEnd(input: Lookahead, start: number): Reading<number | undefined> {
  let depth = 0;
  for (let offset = start; ; offset++) {
    offset = yield* input.find(DESTINATION_SYNTAX, offset);
    const character = yield* input.at(offset);
    if (character === "\\") {
      if (/[\\()]/.test(yield* input.at(offset + 1))) offset++;
    } else if (character === "]") {
      if (yield* opensAnotherTail(input, offset)) return undefined;
    } else if (character === "(") {
      if (++depth > MAX_PARENTHESES) return undefined;
    } else if (character === ")" && depth > 0) depth--;
    else return depth === 0 ? offset : undefined;
  }
}

/** The offset after the title at `start`, or `start` itself if there is none. */
function* findTitleEnd(input: Lookahead, start: number): Reading<number> {
  const stop = TITLE_STOPS.get(yield* input.at(start));
  if (!stop) return start;
  for (let offset = start + 1; ; offset++) {
    offset = yield* input.find(stop, offset);
    const character = yield* input.at(offset);
    if (character === "\\") {
      if (/[\\"'()]/.test(yield* input.at(offset + 1))) offset++;
    } else if (character !== "]") return /["')]/.test(character) ? offset + 1 : start;
    else if (yield* opensAnotherTail(input, offset)) return start;
  }
}

/** Stopping here keeps the work linear: no stretch of text is searched for more than one link. */
function* opensAnotherTail(input: Lookahead, bracket: number): Reading<boolean> {
  return (yield* input.at(bracket + 1)) === "(";
}
