import { waitUntil } from "cloudflare:workers";
import type { RunAgentInput } from "@ag-ui/core";
import type { Erasure, ListPlace } from "../../durable-objects/contracts.ts";
import { type Runtime, threadAddress } from "../../durable-objects/runtime.ts";
import { askForFile } from "../../durable-objects/thread-channel.ts";
import { checkId } from "../admission/input.ts";
import { Auditor } from "../audit/auditor.ts";
import { RelayError } from "../base/errors.ts";
import type { AuditScope } from "../config/audit-record.ts";
import { type OwnerId, ownerOf, type TenantId } from "../config/caller.ts";
import { misconfigured } from "../config/misconfigured.ts";
import type { StoredFile } from "../protocol/files.ts";
import type { ReceiptPage } from "../wire/approvals.ts";
import type { RunAccepted, RunPage, RunState } from "../wire/runs.ts";
import type { TenantState, TenantUser, UsageRow } from "../wire/tenant.ts";
import type { ThreadImport } from "../wire/thread-change.ts";
import type { Thread, ThreadSummary } from "../wire/threads.ts";
import { readJson } from "./body.ts";
import { isName, requirePossible, whyImpossible } from "./roles.ts";
import { readRunInput } from "./run-body.ts";
import { LARGEST_PAGE, type Paging } from "./services/paging.ts";
import { cancelRun, listRuns, submitRun } from "./services/runs.ts";
import { type Session, type ThreadRef, ThreadRefusal } from "./services/session.ts";
import { describeTenant, eraseTenant, listReceipts, listUsers } from "./services/tenant.ts";
import { eraseThread, importThread, readThread, summaryOf } from "./services/threads.ts";
import { readUsage, type UsageFilter } from "./services/usage.ts";

const PAGE_SIZE = 1000;
const WORKER = "worker";

/** A thread's entry in the list, and its content. */
export interface ThreadExport extends ThreadSummary, Omit<Thread, "cursor"> {
  /** Every file that it stores. `file()` gives the bytes. */
  files: StoredFile[];
  /** If asked for: what the agent really said and is sent, unredacted. With `keepOriginals: false` it is what was shown. */
  originals?: Pick<Thread, "messages" | "state">;
}

export interface OwnerOptions {
  /** Who acts, as users, agents and the audit log are told. Default: `"worker"`. */
  actor?: string;
  /** The scopes that hooks and the agent see. Default: those that the agent's own `scopes` asks for. */
  scopes?: string[];
  /**
   * Reaches an owner whom no token can name any more: of an `auth` entry that is gone, or from before its
   * `tenantClaim` changed. A misspelt owner then has no threads, and is no error. Default: `false`.
   */
  retired?: boolean;
}

/**
 * Acts for one user, from the operator's own Worker code, as an operator's token would. A method that is refused
 * throws an error with the `code` that its route would answer.
 */
export class OwnerData {
  readonly #runtime: Runtime;
  readonly #owner: OwnerId;
  readonly #options: OwnerOptions;

  constructor(runtime: Runtime, owner: OwnerId, options: OwnerOptions = {}) {
    if (!isName(owner.issuer) || !isName(owner.subject))
      throw misconfigured("relay.owner() needs an issuer and a subject, as strings.");
    if (!isName(options.actor ?? WORKER))
      throw misconfigured("relay.owner() needs the actor as a string, or left out.");
    requirePossible("relay.owner()", owner, runtime.config, options.retired);
    this.#runtime = runtime;
    this.#owner = { ...ownerOf(owner), tenant: owner.tenant ?? undefined };
    this.#options = options;
  }

  /** The thread as its user sees it, or null. */
  read(thread: ThreadRef): Promise<Thread | null> {
    return this.#act("read", thread, async (session) =>
      (await readThread(session, thread, { optional: true })).json(),
    );
  }

  runs(thread: ThreadRef, paging: Paging = {}): Promise<RunPage> {
    return this.#act("runs", thread, (session) => listRuns(session, thread, paging));
  }

  /** A stored file's bytes, by its id in an export, or null. */
  file(thread: ThreadRef, id: string): Promise<ReadableStream<Uint8Array> | null> {
    return this.#act("file", thread, async ({ runtime }) => {
      const { name } = threadAddress(this.#owner, thread.agent, thread.threadId);
      const response = await askForFile(runtime, { thread: name, file: id }, new Request("https://relay/"));
      if (response.ok || response.status === 404) return response.ok ? response.body : null;
      throw new ThreadRefusal(response);
    });
  }

  /** Starts or queues a run, and resolves once it is stored. The same `runId` again starts nothing. */
  run(thread: ThreadRef, input: Partial<Omit<RunAgentInput, "threadId">>): Promise<RunAccepted> {
    return this.#act("run", thread, async (session) => {
      this.#refuseIfRetired("run");
      const body = {
        messages: [],
        ...input,
        runId: input.runId ?? crypto.randomUUID(),
        threadId: thread.threadId,
      };
      const parsed = await readRunInput(asRequest(body), this.#runtime.config.limits);
      const options = { cursor: null, traceparent: null, respondAsync: true };
      return (await submitRun(session, thread.agent, parsed, options)).json();
    });
  }

  cancel(thread: ThreadRef, runId: string): Promise<RunState> {
    return this.#act("cancel", thread, (session) => cancelRun(session, thread, checkId("runId", runId)));
  }

  /** Makes a thread of a conversation from elsewhere. The same import again is harmless. */
  import(thread: ThreadRef, conversation: ThreadImport): Promise<ThreadSummary> {
    return this.#act("import", thread, async (session) => {
      this.#refuseIfRetired("import");
      return importThread(
        session,
        thread,
        await readJson(asRequest(conversation), this.#runtime.config.limits),
      );
    });
  }

  async eraseThread(thread: ThreadRef): Promise<void> {
    await this.#act("eraseThread", thread, (session) => eraseThread(session, thread));
  }

  /** Every thread, with every agent, newest first. */
  list(): Promise<ThreadSummary[]> {
    this.#audit("list");
    return this.#list();
  }

  async #list(): Promise<ThreadSummary[]> {
    const owner = this.#runtime.owner(this.#owner);
    const threads: ThreadSummary[] = [];
    let after: ListPlace | undefined;
    do {
      const page = await owner.list({ limit: PAGE_SIZE, after }, this.#owner);
      threads.push(...page.threads.map(summaryOf));
      after = page.next ?? undefined;
    } while (after);
    return threads;
  }

  /** Each thread as its owner sees it, one at a time. */
  async *export({ originals = false } = {}): AsyncGenerator<ThreadExport> {
    this.#audit(originals ? "export with originals" : "export");
    for (const summary of await this.#list()) {
      const { name } = threadAddress(this.#owner, summary.agent, summary.threadId);
      const view = await this.#runtime.thread(name).export(originals);
      if (view)
        yield { ...summary, files: [], ...JSON.parse(typeof view === "string" ? view : await view.text()) };
    }
  }

  /** `pending` counts threads that are still being erased; their records reach the audit log when they are. */
  async erase(): Promise<{ erased: Erasure[]; pending: number }> {
    this.#audit("erase");
    const owner = this.#runtime.owner(this.#owner);
    const erased: Erasure[] = [];
    for (;;) {
      const batch = await owner.eraseAll("operator");
      erased.push(...batch.erased);
      if (batch.pending === 0 || batch.erased.length === 0) return { erased, pending: batch.pending };
    }
  }

  async #act<Result>(
    method: string,
    thread: ThreadRef,
    service: (session: Session) => Promise<Result>,
  ): Promise<Result> {
    const runtime = this.#runtime;
    const { agents, issuer } = runtime.config;
    const { actor = WORKER, scopes = agents.get(thread.agent)?.scopes ?? [] } = this.#options;
    const caller = { ...this.#owner, scopes, expiresAt: 0, claims: {}, actor: { issuer, subject: actor } };
    this.#audit(method, { agent: thread.agent, threadId: checkId("threadId", thread.threadId) });
    try {
      return await service({ runtime, caller, audit: {} });
    } catch (error) {
      if (!(error instanceof ThreadRefusal)) throw error;
      const { code, message, ...details } = await error.read();
      throw new RelayError(code, message, { details });
    }
  }

  /** No user could ever read what it would store. */
  #refuseIfRetired(method: string): void {
    if (whyImpossible(this.#owner, this.#runtime.config))
      throw new RelayError("forbidden", `No token can name this retired owner, so ${method}() is refused.`);
  }

  #audit(method: string, thread?: ThreadRef): void {
    const { actor = WORKER } = this.#options;
    audit(this.#runtime, { ...this.#owner, actor, ...thread }, `owner.${method}`);
  }
}

export interface TenantOptions {
  /** Who acts, as the audit log is told. Default: `"worker"`. */
  actor?: string;
  /** Reaches a tenant that no token can name any more, as for `relay.owner()`. Default: `false`. */
  retired?: boolean;
}

/** One tenant's data, for the operator's own Worker code. It needs `TENANTS`. */
export class TenantData {
  readonly #runtime: Runtime;
  readonly #tenant: TenantId;
  readonly #actor: string;

  constructor(runtime: Runtime, { issuer, tenant }: TenantId, { actor = WORKER, retired }: TenantOptions = {}) {
    if (!isName(issuer)) throw misconfigured("relay.tenant() needs an issuer, as a string.");
    if (!isName(actor)) throw misconfigured("relay.tenant() needs the actor as a string, or left out.");
    requirePossible("relay.tenant()", { issuer, tenant }, runtime.config, retired);
    this.#runtime = runtime;
    this.#tenant = { issuer, tenant: tenant ?? undefined };
    this.#actor = actor;
  }

  /**
   * Every receipt that is kept, or those `after` one's `seq`. Write each page as a line of JSON, and
   * `npx agui-relay verify` can check the file.
   */
  async *receipts({ after }: { after?: number } = {}): AsyncGenerator<ReceiptPage> {
    this.#audit("receipts");
    yield* pages((paging) => listReceipts(this.#runtime, this.#tenant, paging, after));
  }

  /** Runs and tokens, one row for each group. */
  async *usage(filter: UsageFilter = {}): AsyncGenerator<UsageRow> {
    this.#audit("usage");
    for await (const { usage } of pages((paging) => readUsage(this.#runtime, this.#tenant, filter, paging)))
      yield* usage;
  }

  /** The users who have a thread. */
  async *users(): AsyncGenerator<TenantUser> {
    this.#audit("users");
    for await (const { users } of pages((paging) => listUsers(this.#runtime, this.#tenant, paging)))
      yield* users;
  }

  /** How many users there are, and how far an erasure has got. */
  read(): Promise<TenantState> {
    this.#audit("read");
    return describeTenant(this.#runtime, this.#tenant);
  }

  /** Begins to erase every user's threads. It goes on by itself, and `read()` says when it has finished. */
  erase(): Promise<TenantState> {
    this.#audit("erase");
    return eraseTenant(this.#runtime, this.#tenant);
  }

  #audit(method: string): void {
    audit(this.#runtime, { ...this.#tenant, actor: this.#actor }, `tenant.${method}`);
  }
}

async function* pages<Page extends { nextPage: string | null }>(
  read: (paging: Paging) => Promise<Page>,
): AsyncGenerator<Page> {
  let page: string | undefined;
  do {
    const found = await read({ limit: LARGEST_PAGE, page });
    yield found;
    page = found.nextPage ?? undefined;
  } while (page);
}

function audit({ config }: Runtime, scope: AuditScope & TenantId, route: string): void {
  new Auditor(config, { waitUntil }, scope).record({ type: "operator", actsFor: scope.issuer, route });
}

/** So that the limits on a request's size and depth hold here too. */
function asRequest(body: object): Request {
  return new Request("https://relay/", { method: "POST", body: JSON.stringify(body) });
}
