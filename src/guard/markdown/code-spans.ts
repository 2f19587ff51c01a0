import { HoldExceeded, type Reading } from "./lookahead.ts";
import { keep, type Scene, type Verdict } from "./verdict.ts";

/** A pipe ends a table cell even inside backticks, and any line may turn out to be a table's header. */
const CELL_BORDER = /(?<!\\)\||\\\\\|/;

export function* readBackticks({ input, context }: Scene): Reading<Verdict> {
  const length = yield* input.find(/[^`]/, 0);
  if (context.openBackticks === length) context.openBackticks = 0;
  else if (context.openBackticks === 0) {
    // URLs and reference labels take backticks for ordinary characters.
    if (context.isInUrl || context.isInReference || context.lastCharacter === "`") context.doubtCodeSpans();
    else context.openBackticks = length;
  }
  return keep(length);
}

/**
 * Backticks are not code until they are closed, so markup inside them waits for that. Undefined if no
 * span is open, or if it is not certain to close on this line.
 */
export function* readRestOfSpan(scene: Scene): Reading<Verdict | undefined> {
  const { input, context } = scene;
  if (!context.isInTrustedSpan) return undefined;
  const end = yield* findSpanEnd(scene);
  const code = input.slice(0, end ?? 0);
  // Definitions are parsed before code spans are.
  if (end === undefined || CELL_BORDER.test(code) || (context.isInLabel && code.includes("]:"))) {
    context.doubtCodeSpans();
    return undefined;
  }
  context.openBackticks = 0;
  return keep(end);
}

function* findSpanEnd({ input, context }: Scene): Reading<number | undefined> {
  try {
    for (let end = 0; ; ) {
      const start = yield* input.find(/[`\r\n]/, end);
      end = yield* input.find(/[^`]/, start);
      if (end === start) return undefined;
      if (end - start === context.openBackticks) return end;
    }
  } catch (error) {
    if (error instanceof HoldExceeded) return undefined;
    throw error;
  }
}
