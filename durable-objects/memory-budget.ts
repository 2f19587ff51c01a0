// An isolate has 128 MB for all of its requests and objects, and running out ends every run in it. So whatever is
// about to hold much claims it here first.
//
// The claims are module state, which those requests and objects share. It is only plain data, since Cloudflare lets
// none of them touch another's promises or I/O: a claim that waits polls on a timer of its own, and is never woken.
// A claim is also renewed by a timer of its own. That timer dies with its request or object, so the claim of one
// that was cancelled or reset lapses.
import { RelayError } from "../src/base/errors.ts";
import { citeLimit, type Limits } from "../src/config/limits.ts";

/**
 * Each pool's share of `limits.memoryBytes`. A request may hold `bodies` while it waits for `threads`. It must never
 * wait in a pool in which it holds a claim already, or a crowd of such requests would wait for each other.
 */
const POOLS = { bodies: 1 / 3, threads: 2 / 3 };

/** One character outside Latin-1 makes V8 keep two bytes for each character of its string. */
export const BYTES_PER_CHAR = 2;

/** A claim up to this size waits behind no larger one, and only such claims get the last part of a pool. */
const SMALL_BYTES = 256 * 1024;
const LARGE_CLAIMS_SHARE = 7 / 8;
const MOST_WAITING = 256;
const POLL_MS = 20;
const RENEW_MS = 5000;
const LEASE_MS = 3 * RENEW_MS;
const RETRY_AFTER_SECONDS = 5;

interface Entry {
  pool: keyof typeof POOLS;
  owner: string;
  bytes: number;
  waitsForLarge: boolean;
  renewedAt: number;
}

/** Oldest first. */
const entries = new Set<Entry>();

/**
 * A share of the isolate's memory. Release it in a `finally`, in the request or object that made it.
 *
 * @example
 * const claim = new MemoryClaim("bodies", ownerKey(caller), limits);
 * try {
 *   await claim.reserve(bytes);
 *   return await work();
 * } finally {
 *   claim.release();
 * }
 */
export class MemoryClaim {
  readonly #entry: Entry;
  readonly #limits: Limits;
  #renewal: ReturnType<typeof setInterval> | undefined;
  #isReleased = false;

  /** `owner` is the key of the user whom the memory is for. */
  constructor(pool: Entry["pool"], owner: string, limits: Limits) {
    this.#entry = { pool, owner, bytes: 0, waitsForLarge: false, renewedAt: 0 };
    this.#limits = limits;
  }

  /** Waits in line for room, and takes it. Rejects with `unavailable` if there is none within `waitMs`. */
  async reserve(bytes: number, waitMs = this.#limits.memoryWaitMs): Promise<void> {
    const deadline = Date.now() + waitMs;
    try {
      while (!this.#isReleased && !this.#fits(bytes)) {
        if (Date.now() >= deadline || (!this.#entry.waitsForLarge && isLineFull()))
          throw outOfMemory(this.#limits);
        this.#entry.waitsForLarge = bytes > SMALL_BYTES;
        this.resize(0);
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
    } finally {
      this.#entry.waitsForLarge = false;
    }
    if (this.#isReleased) throw outOfMemory(this.#limits);
    this.resize(bytes);
  }

  /** Takes this much at once, whether there is room or not. It is for work that has begun and must go on. */
  resize(bytes: number): void {
    if (this.#isReleased) return;
    this.#entry.bytes = bytes;
    if (this.#renewal !== undefined) return;
    this.#renew();
    this.#renewal = setInterval(() => this.#renew(), RENEW_MS);
  }

  /** It also ends a wait, and cannot be undone. */
  release(): void {
    this.#isReleased = true;
    entries.delete(this.#entry);
    if (this.#renewal !== undefined) clearInterval(this.#renewal);
  }

  #renew(): void {
    this.#entry.renewedAt = Date.now();
    entries.add(this.#entry);
  }

  #fits(bytes: number): boolean {
    const own = this.#entry;
    const room = POOLS[own.pool] * this.#limits.memoryBytes;
    const pool = entriesIn(own.pool);
    const heldBy = new Map<string, number>();
    let held = 0;
    for (const entry of pool) {
      heldBy.set(entry.owner, (heldBy.get(entry.owner) ?? 0) + entry.bytes);
      held += entry.bytes;
    }
    if (bytes <= SMALL_BYTES) return held + Math.min(bytes, room) <= room;
    // A user who holds half of the pool gets no more of it, and keeps nobody behind them waiting.
    const hasTurn = ({ owner }: Entry): boolean => (heldBy.get(owner) ?? 0) < room / 2;
    const next = pool.find((entry) => entry.waitsForLarge && hasTurn(entry)) ?? own;
    // Counted as half of the pool at most, so that even a claim that is larger than the pool gets its turn.
    return hasTurn(own) && next === own && held + Math.min(bytes, room / 2) <= LARGE_CLAIMS_SHARE * room;
  }
}

/** Whether an error is the refusal of a claim. */
export function isOutOfMemory({ extras }: RelayError): boolean {
  return extras.details?.limit === "memoryBytes";
}

function entriesIn(pool: Entry["pool"]): Entry[] {
  const now = Date.now();
  for (const entry of entries) if (Math.abs(now - entry.renewedAt) >= LEASE_MS) entries.delete(entry);
  return [...entries].filter((entry) => entry.pool === pool);
}

function isLineFull(): boolean {
  return [...entries].filter(({ waitsForLarge }) => waitsForLarge).length >= MOST_WAITING;
}

export function outOfMemory(limits: Limits): RelayError {
  const message = `The relay is busy: other requests hold its ${citeLimit(limits, "memoryBytes")}. Try again.`;
  return new RelayError("unavailable", message, {
    details: { limit: "memoryBytes" },
    headers: { "Retry-After": String(RETRY_AFTER_SECONDS) },
  });
}
