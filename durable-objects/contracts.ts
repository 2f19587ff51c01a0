import type { Caller, OwnerId, TenantId } from "../src/config/caller.ts";
import type { RelayEvent } from "../src/config/events.ts";
import type { Quotas } from "../src/config/quotas.ts";
import type { UnchainedReceipt } from "../src/protocol/receipts.ts";
import type { Renaming } from "../src/run/thread-name.ts";
import type { ModelUsage, Spending } from "../src/run/usage.ts";
import type { TraceHeaders } from "../src/upstream/trace.ts";
import type { Approval, Ballot } from "../src/wire/approvals.ts";
import type { Usage } from "../src/wire/owner.ts";
import type { RunStatus } from "../src/wire/run-status.ts";
import type { RunSummary } from "../src/wire/runs.ts";
import type { TenantState, TenantUser, UsageCounts } from "../src/wire/tenant.ts";
import type { ThreadChange } from "../src/wire/thread-change.ts";
import type { ThreadSummary } from "../src/wire/threads.ts";

/** Which thread. `name` is its object's: a hash of the other three. */
export interface ThreadAddress {
  name: string;
  owner: OwnerId;
  agent: string;
  threadId: string;
}

export type ThreadAction =
  /** `runId` is its body's, which may have to wait unread. An edge on older code leaves it out. */
  | ({ action: "run"; runId?: string; cursor: string | null; respondAsync?: boolean } & TraceHeaders)
  | {
      action: "events";
      cursor: string | null;
      follow: boolean;
      runId?: string | undefined;
      overSocket?: boolean;
      /** Goes on through the runs that are queued now, where it would end with the live one. */
      throughQueue?: boolean;
    }
  /** With no run id, whichever run is in progress. */
  | { action: "cancel"; runId: string | null }
  | { action: "read"; optional?: boolean }
  /** Answered with `judgedResults`, which is empty for an absent thread. */
  | { action: "judged" }
  /** Answered with `StoredRuns`. `before` is the `next` of an earlier answer. */
  | { action: "runs"; limit: number; before: number | null }
  /** Its body is a `ResumeEntry`. */
  | ({ action: "answer" } & TraceHeaders)
  /** Its body is an `Imported`. */
  | { action: "import" }
  /** Its body is the file. */
  | ({ action: "upload" } & Upload)
  | { action: "file"; id: string }
  | { action: "interrupts" | "erase" };

/** What a request says of the file that it brings. */
export interface Upload {
  mimeType: string;
  bytes: number | undefined;
  /** Set if the edge holds the bytes, and has counted them against the isolate's memory. */
  isCounted?: boolean;
  /** That of the run which brought the file, if it is posted again. */
  cursor?: string | null;
}

/** A page of a thread's runs, newest first. */
export interface StoredRuns {
  runs: RunSummary[];
  /** A whole number, not negative. Null on the last page. */
  next: number | null;
}

/** What the edge asks of a Thread. During a deploy it may reach an older object, so only ever add to it. */
export type ThreadCommand = ThreadAction & {
  address: ThreadAddress;
  caller: Caller;
  /** Where the request reached the relay. */
  origin?: string | undefined;
};

export type ErasureCause = "owner" | "operator" | "retention";

export interface Erasure {
  agent: string;
  threadId: string;
  /** The latest id under which the agent may keep its own copy. */
  upstreamThreadId: string;
  /** All such ids, oldest first. Each rewind moves the thread to a new one. */
  upstreamThreadIds: string[];
}

/** How a thread's latest run stands. */
export interface RunReport extends Spending {
  /** Its upstream id, which is unique across the lives of a thread. */
  run: string;
  running: boolean;
  /** A thread on a3a7673's code leaves these two out. Each of a thread's runs has a later `startedAt`. */
  status?: RunStatus;
  startedAt?: number;
  /** The run was given up after its reservation, which is all that there is to undo. */
  neverStarted?: true;
  /** The run that this one ended, after its own reservation. That run's own report may be lost or overtaken. */
  interrupted?: RunReport | undefined;
}

/** An Owner on older code leaves out `status`. */
export type ListedThread = Omit<ThreadSummary, "status"> & Partial<Pick<ThreadSummary, "status">>;

export interface ThreadQuery {
  agent?: string | undefined;
  archived?: boolean | undefined;
  /** An Owner on older code ignores it. */
  status?: RunStatus | undefined;
  limit: number;
  after?: ListPlace | undefined;
}

export interface ListPlace {
  updatedAt: number;
  objectName: string;
}

export interface ThreadPage {
  threads: ListedThread[];
  next: ListPlace | null;
}

export interface QuotaRefusal {
  limit: keyof Quotas | "erasing" | "tenantUnreachable";
  retryAfterSeconds: number;
}

export interface ThreadRpc extends Rpc.DurableObjectBranded {
  /** Null if the thread has had no run. */
  report(): Promise<RunReport | null>;
  /** What its files come to, or null if it stores nothing. */
  fileBytes(): Promise<number | null>;
  /** Withdraws the runs that wait for memory, and carries out an erasure if the Owner has noted one. */
  finishErasure(): Promise<Erasure | null>;
  /**
   * The body of `GET T`, or null. With `originals`, it has the agent's transcript under that key too. It comes as a
   * response, which is streamed, since Cloudflare caps an RPC message at 32 MiB. An edge on a3a7673 gives no argument,
   * and gets a string.
   */
  export(originals?: boolean): Promise<string | Response | null>;
  /** Answers an approver, who is not the thread's owner. With no ballot it only reads the request. */
  approval(id: string, caller: Caller, ballot: Ballot | null): Promise<Response>;
  /** Delivers an event that no thread's transaction holds. */
  announce(event: RelayEvent): Promise<void>;
}

/** An edge or a thread on older code leaves out the optional arguments. */
export interface OwnerRpc extends Rpc.DurableObjectBranded {
  /** Lists the thread and counts the run, or says why not. `previous` settles a run whose release was lost. */
  reserve(
    address: ThreadAddress,
    run: string,
    previous: RunReport | null,
    renaming?: Renaming,
    quotas?: Quotas,
  ): Promise<QuotaRefusal | null>;
  release(objectName: string, report: RunReport): Promise<void>;
  /** Counts a request for suggestions, which has no thread, or says why not. */
  countSuggestion(owner?: OwnerId, quotas?: Quotas): Promise<QuotaRefusal | null>;
  /** Counts a run that is to be queued, or says why not. It is counted again, by `reserve`, when it starts. */
  countQueued(owner?: OwnerId, quotas?: Quotas): Promise<QuotaRefusal | null>;
  /** Counts an upload and lists its thread, or says why not. `growth` is what it expects to add to `bytes`. */
  beginUpload(
    address: ThreadAddress,
    bytes: number,
    growth: number,
    quotas?: Quotas,
  ): Promise<QuotaRefusal | null>;
  /** Lets a listed thread's files come to `bytes`, or says why not. */
  reserveFileBytes(address: ThreadAddress, bytes: number, quotas?: Quotas): Promise<QuotaRefusal | null>;
  noteFileBytes(objectName: string, bytes: number): Promise<void>;
  /** Counts what a request for suggestions has spent. */
  countTokens(tokens: number, agent?: string, details?: Omit<Spending, "tokens">): Promise<void>;
  list(query: ThreadQuery, owner?: OwnerId): Promise<ThreadPage>;
  update(objectName: string, change: ThreadChange): Promise<ListedThread | null>;
  usage(owner?: OwnerId): Promise<Usage>;
  /** Notes that the thread is to be erased, so that the Owner sees it through after a crash. */
  noteErasure(objectName: string, cause: ErasureCause): Promise<void>;
  notedErasure(objectName: string): Promise<ErasureCause | null>;
  unlist(objectName: string): Promise<void>;
  /** Lets `eraseAll` find a thread that is not listed, until the promise from `ended` settles. */
  noteWaiting(objectName: string, ended: () => Promise<void>): Promise<void>;
  /** Erases a batch of threads at once and leaves the rest to the alarm. */
  eraseAll(cause: ErasureCause): Promise<{ erased: Erasure[]; pending: number }>;
  /** As `eraseAll`, for the Tenant. Resolves to when the oldest thread that is left began, or null. */
  eraseBegunBy(time: number): Promise<number | null>;
}

export type Approver = Pick<Caller, "subject" | "scopes">;

/** In these two pages, `next` is the `after` of the following one, or null. */
export interface InboxPage {
  approvals: Approval[];
  next: number | null;
}

export interface StoredReceipts {
  receipts: string[];
  head: string;
  next: number | null;
}

/** `day` is in days since the epoch, in UTC, here and below. */
export interface UsageLine extends ModelUsage {
  day: number;
  agent: string;
}

/** What has happened at an Owner since its previous statement. */
export interface Statement {
  /** Counts up from 1. */
  number: number;
  /** When the first thing in it happened. */
  begunAt: number;
  /** No later than when the user's oldest thread began. Null if they have none. */
  since: number | null;
  lines: UsageLine[];
}

type UsageKey = { user: string; day: number; agent: string; provider: string; model: string };

export interface UsageQuery {
  /** What to group and sort by. `user` can only come first. */
  columns: (keyof UsageKey)[];
  /** The first day and the last. */
  from: number;
  to: number;
  user: string | undefined;
  /** The `columns` of the previous page's last row. */
  after: (string | number)[] | undefined;
  limit: number;
}

export type StoredUsage = Partial<UsageKey> & Pick<UsageCounts, keyof UsageCounts>;
export type StoredTenant = Pick<TenantState, "users" | "erasure">;

export interface StoredUsers {
  users: TenantUser[];
  next: number | null;
}

export interface TenantRpc extends Rpc.DurableObjectBranded {
  /**
   * Signs and chains one thread's receipts, each once however often it is sent. `open` is all that thread's
   * requests as they are now, and a request that a new receipt names and `open` lacks leaves the inbox.
   */
  record(tenant: TenantId, receipts: UnchainedReceipt[], open: Approval[]): Promise<void>;
  inbox(approver: Approver, after: number, limit: number): Promise<InboxPage>;
  receipts(tenant: TenantId, after: number, limit: number): Promise<StoredReceipts>;
  /** Counts an Owner's statement, once however often it is sent. Resolves to the tenant's tokens on that day. */
  report(owner: OwnerId, sender: string, statement: Statement | null, day: number): Promise<number>;
  usage(query: UsageQuery): Promise<StoredUsage[]>;
  users(after: number, limit: number): Promise<StoredUsers>;
  state(): Promise<StoredTenant>;
  /** Has the alarm erase every user's threads. */
  erase(tenant: TenantId): Promise<StoredTenant>;
}
