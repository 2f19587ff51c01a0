import { withDeadline } from "../base/deadline.ts";
import type { RejoinClaims } from "../protocol/assertion.ts";
import { ResumableRun, type RunSettings, type SharedMemory } from "./resumable-run.ts";
import { type Run, userOf } from "./runs.ts";

const UNWIND_MS = 2000;

export interface KeptRunsSettings extends RunSettings {
  maxTotalBytes: number;
  maxRuns: number;
}

type Thread = Pick<Run, "user" | "threadId">;

const keyOf = ({ user, threadId }: Thread): string => JSON.stringify([user, threadId]);

/** The runs that can be rejoined, one for each user's thread, within the limits that they share. */
export class KeptRuns implements SharedMemory {
  readonly #settings: KeptRunsSettings;
  readonly #runs = new Map<string, ResumableRun>();
  /** In the order in which they ended. */
  readonly #ended = new Set<ResumableRun>();
  readonly #unwinding = new Map<string, Promise<void>>();
  #bytes = 0;

  constructor(settings: KeptRunsSettings) {
    this.#settings = settings;
  }

  /** Gives nothing if `maxRuns` are in progress. */
  add(run: Run, abort: AbortController): ResumableRun | undefined {
    const { maxRuns, log } = this.#settings;
    if (this.#runs.size >= maxRuns && !this.#evictEnded()) {
      log(`Run ${JSON.stringify(run.runId)} cannot be rejoined: maxRuns (${maxRuns}) are in progress.`);
      return undefined;
    }
    const kept = new ResumableRun(run, abort, this.#settings, this);
    this.#runs.set(keyOf(run), kept);
    return kept;
  }

  find(claims: RejoinClaims): ResumableRun | undefined {
    const kept = this.#runs.get(keyOf({ user: userOf(claims), threadId: claims.thread }));
    return kept?.run.runId === claims.run && kept.hasAnswered ? kept : undefined;
  }

  /** The relay runs one at a time on a thread, so it has given up on any that is still here. */
  stopEarlier(thread: Thread): void {
    this.#runs.get(keyOf(thread))?.stop();
  }

  /** Pending while the thread's stopped run cleans up. Some frameworks refuse a thread that is busy. */
  unwound(thread: Thread): Promise<void> | undefined {
    return this.#unwinding.get(keyOf(thread));
  }

  unwinds(run: Run, cleanUp: Promise<unknown>): void {
    const key = keyOf(run);
    const done = (): void => {
      if (this.#unwinding.get(key) === unwound) this.#unwinding.delete(key);
    };
    // A stream that has failed rejects its cancel, and has stopped already.
    const unwound = withDeadline(cleanUp, UNWIND_MS, () => new Error("late")).then(done, done);
    this.#unwinding.set(key, unwound);
  }

  hasRoom(): boolean {
    return this.#bytes <= this.#settings.maxTotalBytes;
  }

  resized(byBytes: number): void {
    this.#bytes += byBytes;
    if (byBytes > 0) this.#makeRoom();
  }

  ended(kept: ResumableRun): void {
    this.#ended.add(kept);
  }

  forget(kept: ResumableRun): void {
    const key = keyOf(kept.run);
    if (this.#runs.get(key) === kept) this.#runs.delete(key);
    this.#ended.delete(kept);
  }

  #makeRoom(): void {
    const { maxTotalBytes } = this.#settings;
    while (!this.hasRoom() && this.#evictEnded());
    // Runs above an even share give first, so that one large run does not cost the others their replay.
    for (const floor of [maxTotalBytes / this.#runs.size, 0]) {
      for (const kept of this.#runs.values()) {
        if (this.hasRoom()) return;
        kept.trimTo(Math.max(floor, kept.bytes - (this.#bytes - maxTotalBytes)));
      }
    }
  }

  /** Forgets the oldest ended run that nobody is reading, if possible one that was read to its end. */
  #evictEnded(): boolean {
    let choice: ResumableRun | undefined;
    for (const kept of this.#ended) {
      if (kept.hasReader) continue;
      if (!choice || kept.isDelivered) choice = kept;
      if (kept.isDelivered) break;
    }
    choice?.stop();
    return choice !== undefined;
  }
}
