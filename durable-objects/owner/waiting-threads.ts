import type { Runtime } from "../runtime.ts";

const MOST_WAITING = 256;

/**
 * The user's threads whose first run is waiting for memory. They are not listed yet, so erasing all threads would miss
 * them. Nothing is stored: each thread's call stays open while it waits, which keeps this object in memory.
 */
export class WaitingThreads {
  readonly #waiting = new Set<{ objectName: string }>();

  async note(objectName: string, ended: () => Promise<void>): Promise<void> {
    if (this.#waiting.size >= MOST_WAITING) return;
    const entry = { objectName };
    this.#waiting.add(entry);
    try {
      await ended();
    } finally {
      this.#waiting.delete(entry);
    }
  }

  /** Afterwards each of those runs is withdrawn, or has had its thread listed. A thread that fails has lost its run. */
  async withdraw(runtime: () => Runtime): Promise<void> {
    await Promise.allSettled(
      [...this.#waiting].map(({ objectName }) => runtime().thread(objectName).finishErasure()),
    );
  }
}
