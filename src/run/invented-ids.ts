import type { Conversation } from "../protocol/conversation.ts";

/**
 * The ids that the relay makes up during a run. They are derived from the run's seed, so a replay of the
 * run yields the same ones. The seed shows in each id: it must be random, and must serve as no secret.
 */
export class InventedIds {
  readonly #stem: string;
  #count = 0;

  /** Each stage counts by itself, since a replay does not repeat the opening. */
  constructor(seed: string, stage: "opening" | "closing") {
    this.#stem = `${seed}-${stage.charAt(0)}`;
  }

  next(kind: "relay" | "approval" | "legacy"): string {
    return `${kind}-${this.#stem}${++this.#count}`;
  }

  /** An agent can guess the next id from an earlier one, so ids that the thread knows are skipped. */
  nextMessageId(conversation: Conversation): string {
    let id = this.next("relay");
    while (conversation.knowsMessage(id)) id = this.next("relay");
    return id;
  }
}
