import { isAllowedAutolink } from "./autolinks.ts";
import { findOpenerEnd, readBareUrl, URL_OPENER } from "./bare-urls.ts";
import { readTail } from "./link-tail.ts";
import { isAllowedAsWritten } from "./literal-url.ts";
import type { Lookahead, Reading } from "./lookahead.ts";
import { keep, remove, rewrite, type Scene, type Verdict } from "./verdict.ts";

// Both display as they were written. `\(` would too, but many chat clients take it for mathematics.
const BROKEN_TAIL = rewrite(2, "]&#40;");
export const BROKEN_DEFINITION = rewrite(2, "]\\:");

/** Markup whose check assumes that no link begins or ends inside it. */
const NESTED_MARKUP = /<|!\[|\]:/;
const INLINE_SYNTAX = /[`<[\]!\\&@]/;
const ABSOLUTE = /^<?(?:[a-z][a-z0-9+.-]*:.|\/\/|www\.)/i;
const MAY_BE_ABSOLUTE = /^(?:[^!-\uffff]|[/<]|[a-z0-9+.-]*[:&\\])/i;

/** Judges a `](`, whether or not a `[` came before. Images never get here. */
export function* readInlineLink(scene: Scene): Reading<Verdict> {
  const { input, context, policy } = scene;
  if (yield* staysOnPage(scene)) return keep(2);
  const tail = yield* readTail(input, 1);
  if (!tail) return yield* readNonLink(input);
  const { url, urlStart, title, end } = tail;
  if (!isAllowedAsWritten(url, "link", policy)) {
    // A parser reads "handlers[i](event)" and "ops[k](std::move(x))" as links, though they are meant as code.
    return /[:/\\]|www\./i.test(url.replace(/\b::\b/g, "")) ? remove(end, "link", "] ") : BROKEN_TAIL;
  }
  if (NESTED_MARKUP.test(url + title)) return BROKEN_TAIL;
  if (tail.isAngled && !isAllowedAutolink(url, scene)) return BROKEN_TAIL;
  if (`${url}${title}`.includes("`")) context.doubtCodeSpans();
  return tail.isAngled ? keep(2) : yield* keepDestination(scene, urlStart);
}

/** Judges the `]:` of what may be a definition. Reference images are disarmed, so only links can use it. */
export function* readDefinition(scene: Scene): Reading<Verdict> {
  const { input, context, policy } = scene;
  if (yield* staysOnPage(scene)) return keep(2);
  const lineEnd = yield* input.find(/[^ \t]/, 2);
  const start = yield* input.find(/[^ \t]/, yield* input.skipLineEnding(lineEnd));
  const end = yield* input.find(/[ \t\r\n]/, start);
  const word = input.slice(start, end);
  if (word === "") return keep(start);
  // It may be the marker of a block quote, with the destination after it.
  if (word.startsWith(">")) return BROKEN_DEFINITION;
  if (context.isInFootnoteLabel && !MAY_BE_ABSOLUTE.test(word)) return keep(2);
  if (isAllowedAsWritten(word, "link", policy)) return yield* keepDestination(scene, start);
  if (/^<.*>$/.test(word) && isAllowedAutolink(word.slice(1, -1), scene)) return keep(2);

  const next = yield* input.find(/[^ \t]/, end);
  const isSentence = /[^\s"'(]/.test(yield* input.at(next));
  if (!isSentence) return ABSOLUTE.test(word) ? remove(end, "link", "]\\: ") : BROKEN_DEFINITION;
  // One word alone would be read as a destination, so it is held until the second word has begun.
  const lead = input.slice(start, next + 1);
  const isPlain = !INLINE_SYNTAX.test(lead) && !URL_OPENER.test(lead) && !lead.includes("|");
  return isPlain && (yield* findOpenerEnd(input, next)) === undefined ? keep(next + 1) : BROKEN_DEFINITION;
}

/** Whether, in data, a `](` or `]:` could at most begin a relative link, as in "handlers[name](event)". */
function* staysOnPage({ input, context, medium }: Scene): Reading<boolean> {
  if (medium !== "data") return false;
  // On another line, the destination may follow the markers of a block quote.
  const start = yield* input.find(/[^\s>]/, 2);
  const end = yield* input.find(/[^a-z0-9+.-]/i, start);
  const next = (yield* input.at(end)) + (yield* input.at(end + 1));
  // In "fns[i](a: 1)", what follows the space is no title, so there is no link.
  const isNamedArgument = next === ": " && /\w/.test(yield* input.at(end + 2));
  if (
    (!isNamedArgument && /^(?:[:\\]|&[#a-z])/i.test(next)) ||
    (end === start && /^(?:[^!-\uffff]|<|\/[/\\&])/.test(next))
  )
    return false;
  // If it is a link, a backtick in it opens nothing.
  context.doubtCodeSpans();
  return true;
}

/** What looks like a destination may be parsed as prose after all, so it must also pass as a bare URL. */
function* keepDestination(scene: Scene, start: number): Reading<Verdict> {
  const hostStart = yield* findOpenerEnd(scene.input, start);
  return hostStart === undefined ? keep(2) : yield* readBareUrl(scene, start, hostStart);
}

/** Spares "calls[i](a, b)", which no parser takes for a link. */
function* readNonLink(input: Lookahead): Reading<Verdict> {
  const end = yield* input.find(/[^\w .,+*=-]/, 2);
  const inside = input.slice(2, end);
  const isPlain = (yield* input.at(end)) === ")" && inside.trim().includes(" ") && !URL_OPENER.test(inside);
  return isPlain ? keep(end + 1) : BROKEN_TAIL;
}
