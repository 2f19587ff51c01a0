import { duration, type Finding, ok, warn } from "../report.ts";

/** Deltas closer than this came in one burst. */
const PAUSE_MS = 5;
/** A buffered answer can arrive in a few bursts too, so it takes this many pauses, or this long. */
const STREAM_PAUSES = 3;
const STREAM_MS = 500;
/** An answer that is whole by now had no time to show a difference. */
const INSTANT_MS = 200;

export const UNBUFFER =
  'If it lasts, flush each event, turn compression off for text/event-stream, and turn buffering off in any proxy (for nginx, send "X-Accel-Buffering: no").';

/** Whether text streams, from the time between the request and each delta's arrival. */
export function judgePace(arrivals: readonly number[], ifBuffered: string): Finding {
  const [first, last] = [arrivals[0], arrivals.at(-1)];
  const longer = "Give a --prompt that gets a long answer in text.";
  if (first === undefined || last === undefined)
    return warn("Streaming", "The answer had no text to time.", longer);
  const pauses = arrivals.filter((at, index) => at - (arrivals[index - 1] ?? at) >= PAUSE_MS).length;
  if (pauses >= STREAM_PAUSES || last - first >= STREAM_MS) {
    const found = `Streams: the first token after ${duration(first)}, then ${arrivals.length - 1} more over ${duration(last - first)}.`;
    return ok("Streaming", found);
  }
  if (last < INSTANT_MS)
    return warn(
      "Streaming",
      `The first token came after ${duration(first)}, and the answer was too quick to judge.`,
      longer,
    );
  return arrivals.length === 1
    ? warn(
        "Streaming",
        `The text came as one delta, after ${duration(first)}.`,
        "Turn streaming on in the agent's call to its model.",
      )
    : warn(
        "Streaming",
        `Buffers: all ${arrivals.length} deltas came together, after ${duration(first)}.`,
        `Run doctor again, since an agent that has just started can stall once. ${ifBuffered}`,
      );
}

export function isToken(eventType: unknown): boolean {
  return eventType === "TEXT_MESSAGE_CONTENT" || eventType === "REASONING_MESSAGE_CONTENT";
}
