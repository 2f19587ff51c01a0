import type { RunAgentInput } from "@ag-ui/core";
import { BYTES_PER_CHAR, MemoryClaim } from "../../durable-objects/memory-budget.ts";
import { NOT_STORED } from "../admission/attachments.ts";
import { checkId, parseRunInput } from "../admission/input.ts";
import { unread } from "../admission/unread.ts";
import { isObject, type JsonObject, member } from "../base/json.ts";
import { ownerKey } from "../config/caller.ts";
import { type Limits, RESENT_FACTOR } from "../config/limits.ts";
import { upgradeBinaryParts } from "../protocol/legacy-parts.ts";
import { readJson, tooLarge } from "./body.ts";
import { EVICTED, EvictingText } from "./evicting-text.ts";
import type { Exchange } from "./exchange.ts";
import { fileStorer, type StoreFile } from "./services/files.ts";
import type { Session } from "./services/session.ts";

/** Nearly every body is smaller than this, and is not counted against the isolate's memory. */
const UNCOUNTED_BYTES = 64 * 1024;
/** How long room is kept for the part of a body that has yet to arrive. */
const PROMISED_MS = 1000;
/** After that, how far ahead of its bytes a body claims. */
const STEP_BYTES = 64 * 1024;

/**
 * Stock clients send the whole thread with each turn, and with it every photo, accepted or refused. Where that
 * exceeds `requestBytes`, the large ones among the earlier messages are passed on by id alone. With
 * `storeFile`, the files that follow the agent's last message are uploaded instead, and earlier ones are marked as too large.
 */
export async function readRunInput(
  request: Request,
  limits: Limits,
  claim?: MemoryClaim,
  storeFile?: StoreFile,
): Promise<RunAgentInput> {
  const text = new EvictingText(1, storeFile !== undefined);
  const value = await readEvicting(request, limits, claim, text);
  return parseRunInput(text.evictedChars > 0 ? await withoutEvicted(value, text, limits, storeFile) : value);
}

/** The same for CopilotKit's envelope, which may hold a run's input under `body`. That is left to be parsed. */
export async function readWrappedRun(exchange: Exchange, claim: MemoryClaim): Promise<unknown> {
  const { agents, limits } = exchange.runtime.config;
  const text = new EvictingText(
    2,
    [...agents.values()].some(({ attachments }) => attachments.store),
  );
  const value = await readEvicting(exchange.request, limits, claim, text);
  if (text.evictedChars === 0 || !isObject(value)) return value;
  const agent = value.method === "agent/run" && member(value.params, "agentId");
  const storeFile = typeof agent === "string" ? fileStorer(exchange, agent, exchange.cursor()) : undefined;
  return { ...value, body: await withoutEvicted(value.body, text, limits, storeFile) };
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

function readEvicting(
  request: Request,
  limits: Limits,
  claim: MemoryClaim | undefined,
  text: EvictingText,
): Promise<unknown> {
  const makeRoom = claim && roomFor(request, limits, claim, text.files !== undefined);
  return readJson(request, limits, { text, maxBytes: RESENT_FACTOR * limits.requestBytes, makeRoom });
}

async function withoutEvicted(
  body: unknown,
  text: EvictingText,
  limits: Limits,
  storeFile: StoreFile | undefined,
): Promise<JsonObject> {
  const lostText = (value: unknown): boolean => JSON.stringify(value ?? null).includes(EVICTED);
  if (!isObject(body) || !Array.isArray(body.messages)) throw tooLarge(limits, "requestBytes");
  const { messages: sent, ...rest } = body;
  const messages = storeFile ? await withFilesStored(rest.threadId, sent, text, storeFile) : sent;
  if (lostText(messages.at(-1))) throw tooLarge(limits, "requestBytes");
  const readable = messages.map((message) =>
    lostText(message) ? unread(message, "relay-oversized") : message,
  );
  return { ...rest, messages: readable };
}

async function withFilesStored(
  threadId: unknown,
  sent: unknown[],
  { files }: EvictingText,
  storeFile: StoreFile,
): Promise<unknown[]> {
  const messages = listOf(upgradeBinaryParts({ messages: sent }).messages);
  const answered = messages.findLastIndex((message) => member(message, "role") === "assistant");
  for (const [index, message] of messages.entries()) {
    const role = member(message, "role");
    const mayBeNew = index > answered && (role === "user" || role === "tool");
    for (const part of listOf(member(message, "content"))) {
      const source = member(part, "source");
      const bytes = files?.get(String(member(source, "value")));
      if (!bytes || !isObject(source) || source.type !== "data") continue;
      source.type = "url";
      source.value =
        mayBeNew && typeof threadId === "string"
          ? await storeFile(checkId("threadId", threadId), String(source.mimeType ?? ""), bytes)
          : NOT_STORED.oversized;
    }
  }
  return messages;
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** Waits for room once the body proves to be large. One that is slow, or longer than expected, claims more as it comes. */
function roomFor(
  request: Request,
  limits: Limits,
  claim: MemoryClaim,
  keepsFiles: boolean,
): (bytes: number) => Promise<void> | undefined {
  const stated = Number(request.headers.get("Content-Length")) || limits.requestBytes / 4;
  const heldFor = (size: number): number => {
    const asText = Math.min(size, limits.requestBytes);
    return BYTES_PER_CHAR * asText + (keepsFiles ? size - asText : 0);
  };
  let arrived = 0;
  let claimed = 0;
  const reserve = async (): Promise<void> => {
    await claim.reserve(heldFor(claimed));
    setTimeout(() => {
      claimed = Math.min(claimed, arrived);
      claim.resize(heldFor(claimed));
    }, PROMISED_MS);
  };
  return (bytes) => {
    arrived = bytes;
    if (bytes <= Math.max(claimed, UNCOUNTED_BYTES)) return undefined;
    const isFirst = claimed === 0;
    claimed = isFirst ? Math.max(stated, bytes) : bytes + STEP_BYTES;
    return isFirst ? reserve() : claim.grow(heldFor(claimed));
  };
}
