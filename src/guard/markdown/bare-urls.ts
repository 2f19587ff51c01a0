import { readCharacter } from "./escapes.ts";
import { isAllowedAsWritten } from "./literal-url.ts";
import type { Lookahead, Reading } from "./lookahead.ts";
import { keep, remove, type Scene, type Verdict } from "./verdict.ts";

const OPENERS = ["http://", "https://", "www."];
const NOT_HOST = /[^a-z0-9.:-]/i;
const NOT_USER = /[^\w.:%~+‹›-]/;
const NOT_SENTENCE_END = /[^.,:;!)]/;

/** Leaves out brackets, quotes and the like: removing one would change the parse of what surrounds a URL. */
const NOT_URL = /[^\w.~:/?#@$&+,;=%*‹›-]/;

/** Matches wherever a bare URL could begin in text that has no entities or escapes. */
export const URL_OPENER = /:\/\/|www\./i;

/** The offset after the `http://`, `https://` or `www.` at `start`, however it is escaped. */
export function* findOpenerEnd(input: Lookahead, start: number): Reading<number | undefined> {
  let seen = "";
  let offset = start;
  while (!OPENERS.includes(seen)) {
    const { value, end } = yield* readCharacter(input, offset);
    seen += value.toLowerCase();
    offset = end;
    if (value === "" || !OPENERS.some((opener) => opener.startsWith(seen))) return undefined;
  }
  return offset;
}

/** Judges the bare URL whose opener ends at `hostStart`. The verdict covers the text from offset 0. */
export function* readBareUrl(scene: Scene, start: number, hostStart: number): Reading<Verdict> {
  const { input, context, policy } = scene;
  // The URL that this one is part of has searched the same text already.
  if (!policy.links && context.isInHost) return { length: hostStart, endsIn: "host" };
  const hasUser = (yield* input.at(yield* input.find(NOT_USER, hostStart))) === "@";
  if (hasUser) return yield* removeUrl(input, hostStart);
  // If every https host is allowed, a visible http address adds no risk, and ordinary text has many.
  if (!policy.links) return { length: hostStart, endsIn: "host" };
  if (yield* isMereMention(scene, hostStart)) return { length: hostStart, endsIn: "host" };

  const hostEnd = trimEnd(input, hostStart, yield* input.find(NOT_HOST, hostStart), ".:");
  const origin = input.slice(start, hostEnd);
  if (!isAllowedAsWritten(origin, "link", policy)) return yield* removeUrl(input, hostStart);
  if (yield* isHostClosed(input, hostEnd)) return { length: hostEnd, endsIn: "host" };
  // Renderers disagree on where such a URL stops. After a slash it no longer matters.
  return { length: hostEnd, text: `${input.slice(0, hostEnd)}/`, endsIn: "path" };
}

/** A late `@` would turn the host already released into a user name, unless a space ends the URL first. */
export function readAtSign({ input, context }: Scene, length: number): Verdict {
  return context.isInHost ? { length, text: ` ${input.slice(0, length)}` } : keep(length);
}

/** Such as "starts with https://, not" and "awww...". */
function* isMereMention({ input, context }: Scene, hostStart: number): Reading<boolean> {
  const next = yield* input.at(hostStart);
  if (/^[ \t\r\n]?$/.test(next)) return true;
  if (input.slice(hostStart - 1, hostStart) === "/") return /[,)"'*`<\]]/.test(next);
  return /^[a-z]www\.[.!?,]$/i.test(context.lastCharacter + input.slice(0, hostStart + 1));
}

function* isHostClosed(input: Lookahead, hostEnd: number): Reading<boolean> {
  if (/[/?#]/.test(yield* input.at(hostEnd))) return true;
  return /^[ \t\r\n]?$/.test(yield* input.at(yield* input.find(NOT_SENTENCE_END, hostEnd)));
}

function* removeUrl(input: Lookahead, hostStart: number): Reading<Verdict> {
  return remove(trimEnd(input, hostStart, yield* input.find(NOT_URL, hostStart), ".,:;?*_~"), "link");
}

function trimEnd(input: Lookahead, start: number, end: number, characters: string): number {
  let offset = end;
  while (offset > start && characters.includes(input.slice(offset - 1, offset))) offset--;
  return offset;
}
