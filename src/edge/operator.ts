import type { Erasure, ListPlace } from "../../durable-objects/contracts.ts";
import { type Runtime, threadAddress } from "../../durable-objects/runtime.ts";
import { quote } from "../base/errors.ts";
import type { OwnerId } from "../config/caller.ts";
import type { Config } from "../config/config.ts";
import { misconfigured } from "../config/misconfigured.ts";
import type { Thread, ThreadSummary } from "../wire/threads.ts";
import { summaryOf } from "./services/threads.ts";

const PAGE_SIZE = 1000;

/** A thread's entry in the list, and its content. */
export interface ThreadExport extends ThreadSummary, Omit<Thread, "cursor"> {}

/** One owner's data, for the operator's own Worker code. No route leads here. */
export class OwnerData {
  readonly #runtime: Runtime;
  readonly #owner: OwnerId;

  constructor(runtime: Runtime, owner: OwnerId) {
    requirePossible(owner, runtime.config);
    this.#runtime = runtime;
    this.#owner = owner;
  }

  /** Every thread, with every agent, newest first. */
  async list(): Promise<ThreadSummary[]> {
    const owner = this.#runtime.owner(this.#owner);
    const threads: ThreadSummary[] = [];
    let after: ListPlace | undefined;
    do {
      const page = await owner.list({ limit: PAGE_SIZE, after });
      threads.push(...page.threads.map(summaryOf));
      after = page.next ?? undefined;
    } while (after);
    return threads;
  }

  /** Each thread as its owner sees it, one at a time. */
  async *export(): AsyncGenerator<ThreadExport> {
    for (const summary of await this.list()) {
      const { name } = threadAddress(this.#owner, summary.agent, summary.threadId);
      const view = await this.#runtime.thread(name).export();
      if (view) yield { ...summary, ...JSON.parse(view) };
    }
  }

  /** `pending` counts threads that are still being erased; their records reach the audit log when they are. */
  async erase(): Promise<{ erased: Erasure[]; pending: number }> {
    const owner = this.#runtime.owner(this.#owner);
    const erased: Erasure[] = [];
    for (;;) {
      const batch = await owner.eraseAll("operator");
      erased.push(...batch.erased);
      if (batch.pending === 0 || batch.erased.length === 0) return { erased, pending: batch.pending };
    }
  }
}

/** An owner that no token could name has no threads, so erasing them would succeed and do nothing. */
function requirePossible({ issuer, tenant, subject }: OwnerId, { auth }: Config): void {
  const refuse = (problem: string): never => {
    throw misconfigured(`relay.owner() ${problem}.`);
  };
  const isName = (part: unknown): boolean => typeof part === "string" && part !== "";
  const hasTenant = tenant !== undefined && tenant !== null;
  if (!isName(issuer) || !isName(subject)) refuse("needs an issuer and a subject, as strings");
  if (hasTenant && !isName(tenant)) refuse("needs the tenant as a string that is not empty, or left out");
  const entries = auth.filter(({ id }) => id === issuer);
  if (entries.length === 0) {
    const ids = [...new Set(auth.map(({ id }) => quote(id)))].join(", ");
    refuse(`was given the issuer ${quote(issuer)}, but the ids of the auth entries are ${ids}`);
  }
  if (!hasTenant && entries.every(({ tenantClaim }) => tenantClaim))
    refuse("needs a tenant, since this issuer's auth entry has a tenantClaim");
  if (hasTenant && !entries.some(({ tenantClaim, identify }) => tenantClaim ?? identify))
    refuse("was given a tenant, but this issuer's auth entry has no tenantClaim or identify to name one");
}
