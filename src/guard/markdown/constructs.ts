import { findOpenerEnd, readAtSign, readBareUrl } from "./bare-urls.ts";
import { readBackticks, readRestOfSpan } from "./code-spans.ts";
import { readCharacter } from "./escapes.ts";
import { readImage } from "./images.ts";
import { readDefinition, readInlineLink } from "./links.ts";
import type { Reading } from "./lookahead.ts";
import { readAngle } from "./tags.ts";
import { keep, rewrite, type Scene, type Verdict } from "./verdict.ts";

/** Where something may begin that needs a verdict. All other text is released as it arrives. */
export const CONSTRUCT_START = /[`<\]!\\&@|]|h(?=[t&]|$)|w(?=[w&]|$)/i;

/** Judges whatever begins at the first character, which `CONSTRUCT_START` matched. */
export function* readConstruct(scene: Scene): Reading<Verdict> {
  const { input, context } = scene;
  switch (yield* input.at(0)) {
    case "`":
      return yield* readBackticks(scene);
    case "|":
      if (context.openBackticks > 0) context.doubtCodeSpans();
      return keep(1);
    case "<":
      return yield* unlessCode(scene, readAngle(scene));
    case "!":
      return (yield* input.at(1)) === "[" ? yield* unlessCode(scene, readImage(scene)) : keep(1);
    case "]": {
      const next = yield* input.at(1);
      if (next === "(") return yield* unlessCode(scene, readInlineLink(scene));
      return next === ":" && context.isInLabel ? yield* unlessCode(scene, readDefinition(scene)) : keep(1);
    }
    default:
      return yield* readText(scene);
  }
}

function* unlessCode(scene: Scene, reading: Reading<Verdict>): Reading<Verdict> {
  return (yield* readRestOfSpan(scene)) ?? (yield* reading);
}

function* readText(scene: Scene): Reading<Verdict> {
  const { input, context } = scene;
  const hostStart = yield* findOpenerEnd(input, 0);
  if (hostStart !== undefined) return yield* unlessCode(scene, readBareUrl(scene, 0, hostStart));
  const { value, end } = yield* readCharacter(input, 0);
  if (value === "@") return readAtSign(scene, end);

  // A backslash escapes nothing inside code, raw HTML or a bare URL.
  const written = input.slice(0, end);
  if (written === "\\`" && (context.openBackticks > 0 || context.isInUrl)) return keep(1);
  if (written === "\\<" && (context.mayBeHtml || context.isInUrl)) {
    return (yield* readRestOfSpan(scene)) ?? rewrite(end, "&lt;");
  }
  return keep(end);
}
