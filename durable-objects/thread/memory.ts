// What a thread claims of its isolate's memory.
import { type OwnerId, ownerKey } from "../../src/config/caller.ts";
import type { Limits } from "../../src/config/limits.ts";
import type { RunPipeline } from "../../src/run/pipeline.ts";
import { BYTES_PER_CHAR, MemoryClaim } from "../memory-budget.ts";
import type { ThreadStore } from "./store.ts";

/** A run's parser, guard and connections. */
const RUN_BYTES = 64 * 1024;
/** A body is held as bytes, and then parsed. */
const BYTES_PER_BODY_BYTE = 1 + BYTES_PER_CHAR;
/** A small request to a thread with a live run adds next to nothing, and may be that run's client coming back. */
const UNCOUNTED_BODY_BYTES = 64 * 1024;
/** Few events are longer, and a few that are can fill an isolate between them. */
const LARGE_EVENT_CHARS = 256 * 1024;

/** The claim of each thread's latest run. */
const runClaims = new WeakMap<ThreadStore, MemoryClaim>();

interface Need {
  owner: OwnerId;
  store: ThreadStore | undefined;
  limits: Limits;
  bodyBytes?: number;
  waitMs?: number;
  /** Ends the wait. */
  signal?: AbortSignal | undefined;
  /** Called if there is no room at once. `ended` resolves when the work is done or given up. */
  onWait?(ended: Promise<void>): void;
}

/** Does `work`, which may start a run, once the isolate has room for that run. Rejects with `unavailable` if not. */
export async function withRoomForRun<Result>(
  { owner, store, limits, bodyBytes = 0, waitMs, signal, onWait }: Need,
  work: () => Promise<Result>,
): Promise<Result> {
  const isLive = store?.latestRun?.status === "running";
  if (isLive && bodyBytes <= UNCOUNTED_BODY_BYTES) return work();
  const claim = new MemoryClaim("threads", ownerKey(owner), limits);
  let onEnd: (() => void) | undefined;
  signal?.addEventListener("abort", () => claim.release());
  try {
    const parsing = BYTES_PER_BODY_BYTE * bodyBytes;
    const live = isLive && runClaims.get(store);
    const reserved = live
      ? claim.reserveBeside(live, parsing, waitMs)
      : claim.reserve(Math.max(conversationBytes(store) + parsing, runBytes(store)), waitMs);
    if (claim.hasWaited)
      onWait?.(
        new Promise((resolve) => {
          onEnd = resolve;
        }),
      );
    await reserved;
    return await work();
  } finally {
    claim.release();
    onEnd?.();
  }
}

/** A live run's share. It grows with the run and is never refused, so it is new runs that give way. */
export class RunMemory {
  readonly #claim: MemoryClaim;
  readonly #store: ThreadStore;
  readonly #bytesAtStart: number;
  readonly #openingChars: number;
  #bytes = 0;
  #isEventLarge = false;
  #waitLeftMs: number;

  constructor(store: ThreadStore, limits: Limits) {
    this.#claim = new MemoryClaim("threads", ownerKey(store.header.owner), limits);
    this.#store = store;
    this.#bytesAtStart = runBytes(store);
    this.#openingChars = store.addedChars;
    this.#waitLeftMs = limits.memoryWaitMs;
    runClaims.set(store, this.#claim);
    this.update({ heldChars: 0, arrivingChars: 0 });
  }

  /** Told how large the conversation is, and how much has come of the agent's next event. */
  update({ heldChars, arrivingChars }: Pick<RunPipeline, "heldChars" | "arrivingChars">): void {
    const { conversationChars } = this.#store;
    const growth = Math.max(this.#openingChars, heldChars - conversationChars);
    // The room for a snapshot is claimed already.
    const unclaimed = Math.max(0, arrivingChars - conversationChars);
    this.#isEventLarge = unclaimed > LARGE_EVENT_CHARS;
    this.#bytes = this.#bytesAtStart + BYTES_PER_CHAR * (growth + unclaimed);
    this.#claim.resize(this.#bytes);
  }

  /**
   * In a full pool, large events that arrive together take turns. The rest of each stays with its agent meanwhile.
   * A run waits for `memoryWaitMs` in all, and then goes on regardless.
   */
  async waitForRoom(): Promise<void> {
    if (!this.#isEventLarge) return;
    const start = Date.now();
    await this.#claim.grow(this.#bytes, this.#waitLeftMs).catch(() => {});
    this.#waitLeftMs -= Date.now() - start;
  }

  release(): void {
    this.#claim.release();
  }
}

function conversationBytes(store: ThreadStore | undefined): number {
  return RUN_BYTES + BYTES_PER_CHAR * (store?.conversationChars ?? 0);
}

/** A run holds the conversation, and its agent may send all of that again in a snapshot. */
function runBytes(store: ThreadStore | undefined): number {
  return conversationBytes(store) + BYTES_PER_CHAR * (store?.conversationChars ?? 0);
}
