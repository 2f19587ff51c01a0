import type { Interrupt, Message } from "@ag-ui/core";
import type { Erasure, ListPlace, ThreadSummary } from "../../durable-objects/contracts.ts";
import { type Runtime, threadAddress } from "../../durable-objects/runtime.ts";
import type { OwnerId } from "../config/caller.ts";
import { misconfigured } from "../config/config.ts";
import type { RunStatus } from "../protocol/events.ts";

const PAGE_SIZE = 1000;

export interface ThreadExport extends ThreadSummary {
  messages: Message[];
  state: unknown;
  run: { runId: string; status: RunStatus };
  interrupts: Interrupt[];
}

/** One owner's data, for the operator's own Worker code. No route leads here. */
export class OwnerData {
  readonly #runtime: Runtime;
  readonly #owner: OwnerId;

  constructor(runtime: Runtime, owner: OwnerId) {
    if (!owner.issuer || !owner.subject) throw misconfigured("relay.owner() needs an issuer and a subject");
    this.#runtime = runtime;
    this.#owner = owner;
  }

  /** Every thread, with every agent, newest first. */
  async list(): Promise<ThreadSummary[]> {
    const owner = await this.#runtime.owner(this.#owner);
    const threads: ThreadSummary[] = [];
    let after: ListPlace | undefined;
    do {
      const page = await owner.list({ limit: PAGE_SIZE, after });
      threads.push(...page.threads);
      after = page.next ?? undefined;
    } while (after);
    return threads;
  }

  /** Each thread as its owner sees it, one at a time. */
  async *export(): AsyncGenerator<ThreadExport> {
    for (const summary of await this.list()) {
      const { name } = await threadAddress(this.#owner, summary.agent, summary.threadId);
      const view = await this.#runtime.thread(name).export();
      if (view) yield { ...summary, ...JSON.parse(view) };
    }
  }

  /** `pending` counts threads that are still being erased; their records reach the audit log when they are. */
  async erase(): Promise<{ erased: Erasure[]; pending: number }> {
    const owner = await this.#runtime.owner(this.#owner);
    const erased: Erasure[] = [];
    for (;;) {
      const batch = await owner.eraseAll("operator");
      erased.push(...batch.erased);
      if (batch.pending === 0 || batch.erased.length === 0) return { erased, pending: batch.pending };
    }
  }
}
