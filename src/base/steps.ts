/** Work that pauses now and then, so that whoever drives it can let others have the thread. It reads no clock. */
export type Steps<Result = void> = Generator<void, Result, void>;

/** The guard reads this much in a few milliseconds. */
export const STEP_CHARS = 64 * 1024;

/** Does all the work at once. */
export function complete<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** Lets the isolate's other requests have the thread between steps. */
export async function completeInTurns(steps: Steps): Promise<void> {
  while (!steps.next().done) await new Promise((resolve) => setTimeout(resolve, 0));
}

/** Cuts a text into pieces of a step each, between characters. */
export function* piecesOf(text: string): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const splitsPair = (text.codePointAt(start + STEP_CHARS - 1) ?? 0) > 0xffff;
    const end = start + STEP_CHARS + (splitsPair ? 1 : 0);
    yield text.slice(start, end);
    start = end;
  }
}

/** Passes a whole text through a stream whose result does not depend on how the text is cut. */
export function* streamInSteps(
  stream: { push(text: string): string; finish(): string },
  text: string,
): Steps<string> {
  if (text.length <= STEP_CHARS) return stream.push(text) + stream.finish();
  let output = "";
  for (const piece of piecesOf(text)) {
    output += stream.push(piece);
    yield;
  }
  output += stream.finish();
  // Equal texts are then one string in memory.
  return output === text ? text : output;
}
