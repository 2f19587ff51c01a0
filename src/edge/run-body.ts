import type { RunAgentInput } from "@ag-ui/core";
import { BYTES_PER_CHAR, MemoryClaim } from "../../durable-objects/memory-budget.ts";
import { parseRunInput } from "../admission/input.ts";
import { unread } from "../admission/unread.ts";
import { isObject, type JsonObject } from "../base/json.ts";
import { ownerKey } from "../config/caller.ts";
import { type Limits, RESENT_FACTOR } from "../config/limits.ts";
import { readJson, tooLarge } from "./body.ts";
import { EVICTED, EvictingText } from "./evicting-text.ts";
import type { Session } from "./services/session.ts";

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
  const { value, hasEvicted } = await readEvicting(request, limits, claim, 1);
  return parseRunInput(hasEvicted ? withoutEvicted(value, limits) : value);
}

/** The same for a JSON object that may hold a run's input under `body`, which is left to be parsed. */
export async function readWrappedRun(request: Request, limits: Limits, claim: MemoryClaim): Promise<unknown> {
  const { value, hasEvicted } = await readEvicting(request, limits, claim, 2);
  return hasEvicted && isObject(value) ? { ...value, body: withoutEvicted(value.body, limits) } : value;
}

/** Counts a run's body against the isolate's memory until `work` has answered. */
export async function withBodyClaim(
  { caller, runtime }: Session,
  work: (claim: MemoryClaim) => Promise<Response>,
): Promise<Response> {
  const claim = new MemoryClaim("bodies", ownerKey(caller), runtime.config.limits);
  try {
    return await work(claim);
  } finally {
    claim.release();
  }
}

async function readEvicting(
  request: Request,
  limits: Limits,
  claim: MemoryClaim | undefined,
  inputDepth: number,
): Promise<{ value: unknown; hasEvicted: boolean }> {
  const text = new EvictingText(inputDepth);
  const makeRoom = claim && roomFor(request, limits, claim);
  const value = await readJson(request, limits, {
    text,
    maxBytes: RESENT_FACTOR * limits.requestBytes,
    makeRoom,
  });
  return { value, hasEvicted: text.evictedChars > 0 };
}

function withoutEvicted(body: unknown, limits: Limits): JsonObject {
  const lostText = (value: unknown): boolean => JSON.stringify(value ?? null).includes(EVICTED);
  if (!isObject(body) || !Array.isArray(body.messages)) throw tooLarge(limits, "requestBytes");
  const { messages, ...rest } = body;
  if (lostText(messages.at(-1))) throw tooLarge(limits, "requestBytes");
  const readable = messages.map((message) =>
    lostText(message) ? unread(message, "relay-oversized") : message,
  );
  return { ...rest, messages: readable };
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
