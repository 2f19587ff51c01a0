import type { Erasure, ListPlace } from "../../durable-objects/contracts.ts";
import { type Runtime, threadAddress } from "../../durable-objects/runtime.ts";
import { quote } from "../base/errors.ts";
import type { OwnerId, TenantId } from "../config/caller.ts";
import type { Config } from "../config/config.ts";
import { misconfigured } from "../config/misconfigured.ts";
import type { ReceiptPage } from "../wire/approvals.ts";
import type { Thread, ThreadSummary } from "../wire/threads.ts";
import { LARGEST_PAGE } from "./services/paging.ts";
import { listReceipts } from "./services/tenant.ts";
import { summaryOf } from "./services/threads.ts";

const PAGE_SIZE = 1000;

/** A thread's entry in the list, and its content. */
export interface ThreadExport extends ThreadSummary, Omit<Thread, "cursor"> {}

/** One owner's data, for the operator's own Worker code. No route leads here. */
export class OwnerData {
  readonly #runtime: Runtime;
  readonly #owner: OwnerId;

  constructor(runtime: Runtime, owner: OwnerId) {
    if (!isName(owner.issuer) || !isName(owner.subject))
      throw misconfigured("relay.owner() needs an issuer and a subject, as strings.");
    requirePossible("relay.owner()", owner, runtime.config);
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

/** One tenant's data, for the operator's own Worker code. */
export class TenantData {
  readonly #runtime: Runtime;
  readonly #tenant: TenantId;

  constructor(runtime: Runtime, tenant: TenantId) {
    if (!isName(tenant.issuer)) throw misconfigured("relay.tenant() needs an issuer, as a string.");
    requirePossible("relay.tenant()", tenant, runtime.config);
    this.#runtime = runtime;
    this.#tenant = tenant;
  }

  /**
   * Every receipt that is kept, or those `after` one's `seq`. Write each page as a line of JSON, and
   * `npx agui-relay verify` can check the file.
   */
  async *receipts({ after }: { after?: number } = {}): AsyncGenerator<ReceiptPage> {
    let page: string | undefined;
    do {
      const found = await listReceipts(this.#runtime, this.#tenant, { limit: LARGEST_PAGE, page }, after);
      yield found;
      page = found.nextPage ?? undefined;
    } while (page);
  }
}

function isName(part: unknown): boolean {
  return typeof part === "string" && part !== "";
}

/** What no token could name has no data, so erasing or exporting it would succeed and do nothing. */
function requirePossible(method: string, { issuer, tenant }: TenantId, { auth }: Config): void {
  const refuse = (problem: string): never => {
    throw misconfigured(`${method} ${problem}.`);
  };
  const hasTenant = tenant !== undefined && tenant !== null;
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
