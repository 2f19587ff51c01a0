import type { RunAgentInput } from "@ag-ui/core";
import { BYTES_PER_CHAR, type MemoryClaim } from "../../durable-objects/memory-budget.ts";
import { parseRunInput } from "../admission/input.ts";
import { unread } from "../admission/unread.ts";
import { isObject } from "../base/json.ts";
import { type Limits, RESENT_FACTOR } from "../config/limits.ts";
import { readJson, tooLarge } from "./body.ts";
import { EVICTED, EvictingText } from "./evicting-text.ts";

/** Nearly every body is smaller than this, and is not counted against the isolate's memory. */
const UNCOUNTED_BYTES = 64 * 1024;

/**
 * Stock clients send the whole thread with each turn, and with it every photo, accepted or refused. Where that
 * exceeds `requestBytes`, the large ones among the earlier messages are passed on by id alone.
 */
export async function readRunInput(
  request: Request,
  limits: Limits,
  claim?: MemoryClaim,
): Promise<RunAgentInput> {
  const text = new EvictingText();
  const makeRoom = claim && roomFor(request, limits, claim);
  const body = await readJson(request, limits, {
    text,
    maxBytes: RESENT_FACTOR * limits.requestBytes,
    makeRoom,
  });
  if (text.evictedChars === 0) return parseRunInput(body);

  const lostText = (value: unknown): boolean => JSON.stringify(value ?? null).includes(EVICTED);
  if (!isObject(body) || !Array.isArray(body.messages)) throw tooLarge(limits, "requestBytes");
  const { messages, ...rest } = body;
  if (lostText(messages.at(-1))) throw tooLarge(limits, "requestBytes");
  const readable = messages.map((message) =>
    lostText(message) ? unread(message, "relay-oversized") : message,
  );
  return parseRunInput({ ...rest, messages: readable });
}

/** Waits for room once the body proves to be large. One that does not state its length then takes more as it grows. */
function roomFor(
  request: Request,
  limits: Limits,
  claim: MemoryClaim,
): (bytes: number) => Promise<void> | undefined {
  const stated = Number(request.headers.get("Content-Length")) || limits.requestBytes / 4;
  let hasRoom = false;
  return (bytes) => {
    if (bytes <= UNCOUNTED_BYTES) return undefined;
    const held = BYTES_PER_CHAR * Math.min(Math.max(stated, bytes), limits.requestBytes);
    if (hasRoom) return void claim.resize(held);
    hasRoom = true;
    return claim.reserve(held);
  };
}
