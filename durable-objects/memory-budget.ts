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
 * wait in a pool in which it holds a claim already, but by `grow`, or a crowd of such requests would wait for each other.
 */
const POOLS = { bodies: 1 / 3, threads: 2 / 3 };

/** One character outside Latin-1 makes V8 keep two bytes for each character of its string. */
export const BYTES_PER_CHAR = 2;

/** A claim up to this size waits behind no larger one, and only such claims get the last eighth of a pool. */
const SMALL_BYTES = 256 * 1024;
const LARGE_CLAIMS_SHARE = 7 / 8;
/** A user who holds less than this share of a pool waits only if the pool is full, never for fairness to others. */
const MODEST_SHARE = 1 / 16;
const MOST_WAITING = 256;
const POLL_MS = 20;
const RENEW_MS = 5000;
const LEASE_MS = 3 * RENEW_MS;
const RETRY_AFTER_SECONDS = 5;

interface Entry {
  pool: keyof typeof POOLS;
  owner: string;
  bytes: number;
  /** What it waits in line for, if that is large. Otherwise 0. */
  wanted: number;
  /** Whether it has grown past the pool's room. */
  isOverdrawn: boolean;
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
  #hasWaited = false;

  /** `owner` is the key of the user whom the memory is for. */
  constructor(pool: Entry["pool"], owner: string, limits: Limits) {
    this.#entry = { pool, owner, bytes: 0, wanted: 0, isOverdrawn: false, renewedAt: 0 };
    this.#limits = limits;
  }

  /** Whether it found no room at first. That is known as soon as `reserve` has been called. */
  get hasWaited(): boolean {
    return this.#hasWaited;
  }

  /** Waits in line for room, and takes it. Rejects with `unavailable` if there is none within `waitMs`. */
  reserve(bytes: number, waitMs = this.#limits.memoryWaitMs): Promise<void> {
    const wanted = bytes > SMALL_BYTES ? bytes : 0;
    return this.#take(bytes, waitMs, wanted, () =>
      wanted > 0 ? this.#fitsLarge(bytes) : this.#fitsSmall(bytes),
    );
  }

  /**
   * For a request that rejoins or ends the work which `held` is for. That claim does not count against it, and it stands
   * in no line, since those in line may be waiting for just that work to end.
   */
  reserveBeside(held: MemoryClaim, bytes: number, waitMs = this.#limits.memoryWaitMs): Promise<void> {
    return this.#take(bytes, waitMs, 0, () => {
      const others = this.#others().filter((entry) => entry !== held.#entry);
      return sum(others) + Math.min(bytes, this.#room / 2) <= this.#room || this.#fitsSmall(bytes);
    });
  }

  /** Waits for more, and keeps what it has. One such claim at a time may overdraw the pool, so that one can always finish. */
  grow(bytes: number, waitMs = this.#limits.memoryWaitMs): Promise<void> {
    const own = this.#entry;
    return this.#take(bytes, waitMs, 0, () => {
      const others = this.#others();
      const hasRoom = sum(others) + bytes <= LARGE_CLAIMS_SHARE * this.#room;
      if (hasRoom && this.#isWithinShare(others, own.owner, bytes)) return true;
      own.isOverdrawn ||= !others.some(({ isOverdrawn }) => isOverdrawn);
      return own.isOverdrawn;
    });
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

  async #take(bytes: number, waitMs: number, wanted: number, fits: () => boolean): Promise<void> {
    const own = this.#entry;
    const deadline = Date.now() + waitMs;
    try {
      while (!this.#isReleased && !fits()) {
        if (Date.now() >= deadline || (own.wanted === 0 && isLineFull())) throw outOfMemory(this.#limits);
        own.wanted = wanted;
        this.#hasWaited = true;
        this.resize(own.bytes);
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
    } finally {
      own.wanted = 0;
    }
    if (this.#isReleased) throw outOfMemory(this.#limits);
    this.resize(bytes);
  }

  #fitsSmall(bytes: number): boolean {
    if (bytes > SMALL_BYTES) return false;
    const [room, others, { owner }] = [this.#room, this.#others(), this.#entry];
    const ownSmall = others.filter((entry) => entry.owner === owner && entry.bytes <= SMALL_BYTES);
    if (sum(ownSmall) >= MODEST_SHARE * room)
      return this.#isWithinShare(others, owner, bytes) && sum(others) + bytes <= LARGE_CLAIMS_SHARE * room;
    // Each user counts for half of the pool at most, so that no claim of theirs, however it grows, takes the last eighth.
    const users = [...Map.groupBy(others, (entry) => entry.owner).values()];
    const held = users.reduce((total, claims) => total + Math.min(sum(claims), room / 2), 0);
    return held + Math.min(bytes, room) <= room;
  }

  #fitsLarge(bytes: number): boolean {
    const [room, own, pool] = [this.#room, this.#entry, entriesIn(this.#entry.pool)];
    // Claims are served oldest first, passing over those whose user has their share already.
    const next =
      pool.find(({ owner, wanted }) => wanted > 0 && this.#isWithinShare(pool, owner, wanted)) ?? own;
    if (next !== own || !this.#isWithinShare(pool, own.owner, bytes)) return false;
    // Counted as half of the pool at most, so that even a claim that is larger than the pool gets its turn.
    return sum(pool) + Math.min(bytes, room / 2) <= LARGE_CLAIMS_SHARE * room;
  }

  /** A user gets no more than half of the pool, unless it is in one claim. */
  #isWithinShare(pool: Entry[], owner: string, bytes: number): boolean {
    const held = sum(pool.filter((entry) => entry.owner === owner));
    return held < MODEST_SHARE * this.#room || held + bytes <= this.#room / 2;
  }

  #others(): Entry[] {
    return entriesIn(this.#entry.pool).filter((entry) => entry !== this.#entry);
  }

  get #room(): number {
    return POOLS[this.#entry.pool] * this.#limits.memoryBytes;
  }
}

function sum(claims: Entry[]): number {
  return claims.reduce((total, { bytes }) => total + bytes, 0);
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
  return [...entries].filter(({ wanted }) => wanted > 0).length >= MOST_WAITING;
}

export function outOfMemory(limits: Limits): RelayError {
  const message = `The relay is busy: other requests hold its ${citeLimit(limits, "memoryBytes")}. Try again.`;
  return new RelayError("unavailable", message, {
    details: { limit: "memoryBytes" },
    headers: { "Retry-After": String(RETRY_AFTER_SECONDS) },
  });
}
