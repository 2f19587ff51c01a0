import { DurableObject } from "cloudflare:workers";
import { Auditor } from "../../src/audit/auditor.ts";
import type { OwnerId } from "../../src/config/caller.ts";
import { type Limits, overrideLimits } from "../../src/config/limits.ts";
import { limitsTokens, type Quotas } from "../../src/config/quotas.ts";
import type { Renaming } from "../../src/run/thread-name.ts";
import { type Spending, usageByModel } from "../../src/run/usage.ts";
import type { Usage } from "../../src/wire/owner.ts";
import type { ThreadChange } from "../../src/wire/thread-change.ts";
import { retryingAlarm, ringBy } from "../alarms.ts";
import type {
  Erasure,
  ErasureCause,
  ListedThread,
  OwnerRpc,
  QuotaRefusal,
  RunReport,
  ThreadAddress,
  ThreadPage,
  ThreadQuery,
} from "../contracts.ts";
import { Format } from "../format.ts";
import type { Runtime } from "../runtime.ts";
import { Directory, summaryOf, type ThreadRow } from "./directory.ts";
import {
  type Counters,
  countersAt,
  countersMatterUntil,
  overBudget,
  overFileBytes,
  refusalOf,
  type Used,
  uploadRefusalOf,
} from "./quota.ts";
import { OWNER_MIGRATIONS } from "./schema.ts";
import { TenantLink } from "./tenant-link.ts";
import { WaitingThreads } from "./waiting-threads.ts";

/** Threads asked in one go, well inside a request's subrequest limit. */
const BATCH = 40;
/** How long after its answer a reservation is written, so that the answer does not wait for the commit. */
const WRITE_BEHIND_MS = 50;
const ERASING: QuotaRefusal = { limit: "erasing", retryAfterSeconds: 1 };

/**
 * One object per user: their thread list and quotas. It and a Thread cannot share a transaction, so each
 * reservation and erasure is noted here first, with a time at which the alarm asks the thread how it went.
 */
export class OwnerObject extends DurableObject<object> implements OwnerRpc {
  readonly #loadRuntime: () => Runtime;
  readonly #format = new Format(this.ctx.storage, OWNER_MIGRATIONS);
  readonly #tenant = new TenantLink({
    ctx: this.ctx,
    runtime: () => this.#loadRuntime(),
    armAlarm: () => this.#armAlarm(),
  });
  readonly #waiting = new WaitingThreads();
  #opened: Directory | undefined;
  /** A reservation that has been granted and is not written yet. */
  #unwritten: (() => void) | undefined;
  #hasArmed = false;

  constructor(ctx: DurableObjectState, env: object, loadRuntime: () => Runtime) {
    super(ctx, env);
    this.#loadRuntime = loadRuntime;
  }

  async reserve(
    address: ThreadAddress,
    run: string,
    previous: RunReport | null,
    renaming?: Renaming,
    quotas?: Quotas,
  ): Promise<QuotaRefusal | null> {
    const { directory, limits, now } = this.#open(address.owner, quotas);
    const row = directory.row(address.name);
    if (row?.erasure) return ERASING;
    if (previous) this.#settle(address.name, previous);

    const { counters, tenant } = this.#used(directory, limits, now);
    const demand = {
      counters,
      tenant,
      otherRuns: directory.runsBesides(address.name),
      threadsBeforeNew: row ? undefined : directory.threadCount,
    };
    const refusal = refusalOf(demand, limits, now);
    if (refusal) {
      await this.#restoreAlarm();
      return refusal;
    }
    const write = (): void => {
      directory.counters = { ...counters, starts: [...counters.starts, now] };
      directory.reserve(address, run, now, now + limits.reservationMs, renaming);
    };
    // If a crash loses this write, the thread's report of the run's end still counts its tokens.
    if (row && row.counted_through !== null) {
      this.#unwritten = write;
      this.ctx.waitUntil(scheduler.wait(WRITE_BEHIND_MS).then(() => this.#armAlarm()));
      return null;
    }
    // A thread must be listed before it stores anything, or erasing all of them could miss it.
    write();
    await this.#armAlarm();
    return null;
  }

  async release(objectName: string, report: RunReport): Promise<void> {
    if (!report.neverStarted) this.#settle(objectName, report);
    else if (this.#directory?.row(objectName)?.run === report.run) this.#directory.free(objectName);
    if (report.running || this.#tenant.dueAt !== null) await this.#armAlarm();
  }

  countSuggestion(owner?: OwnerId, quotas?: Quotas): Promise<QuotaRefusal | null> {
    return this.#count("suggestions", owner, quotas);
  }

  countQueued(owner?: OwnerId, quotas?: Quotas): Promise<QuotaRefusal | null> {
    return this.#count("queued", owner, quotas);
  }

  async beginUpload(
    address: ThreadAddress,
    bytes: number,
    growth: number,
    quotas?: Quotas,
  ): Promise<QuotaRefusal | null> {
    const { directory, limits, now } = this.#open(address.owner, quotas);
    const row = directory.row(address.name);
    if (row?.erasure) return ERASING;
    const counters = countersAt(directory.counters, now);
    const demand = {
      counters,
      fileBytes: growth > 0 ? directory.fileBytesBesides(address.name) + bytes + growth : 0,
      threadsBeforeNew: row ? undefined : directory.threadCount,
    };
    const refusal = uploadRefusalOf(demand, limits, now);
    if (!refusal) {
      directory.counters = { ...counters, uploads: [...counters.uploads, now] };
      directory.listForFiles(address, bytes, now, now + limits.reservationMs);
    }
    await this.#armAlarm();
    return refusal;
  }

  async reserveFileBytes(address: ThreadAddress, bytes: number, quotas?: Quotas): Promise<QuotaRefusal | null> {
    const { directory, limits } = this.#open(address.owner, quotas);
    if (directory.row(address.name)?.erasure !== null) return ERASING;
    const refusal = overFileBytes(directory.fileBytesBesides(address.name) + bytes, limits);
    if (!refusal) directory.noteFileBytes(address.name, bytes);
    return refusal;
  }

  async noteFileBytes(objectName: string, bytes: number): Promise<void> {
    this.#directory?.noteFileBytes(objectName, bytes);
  }

  async countTokens(tokens: number, agent?: string, details?: Omit<Spending, "tokens">): Promise<void> {
    this.#addTokens(tokens);
    if (agent !== undefined) this.#tenant.noteUsage(agent, usageByModel("suggestions", { ...details, tokens }));
    await this.#armAlarm();
  }

  async list(query: ThreadQuery, owner?: OwnerId): Promise<ThreadPage> {
    this.#identify(owner);
    if (this.#directory?.askForMissingStatuses(Date.now())) await this.#armAlarm();
    await this.#restoreAlarm();
    return this.#directory?.page(query) ?? { threads: [], next: null };
  }

  async update(objectName: string, change: ThreadChange): Promise<ListedThread | null> {
    const row = this.#directory?.row(objectName);
    if (!row || row.erasure) return null;
    const { name = row.title, archived = row.archived === 1 } = change;
    this.#directory?.relabel(objectName, name, archived);
    return { ...summaryOf(row), name, archived };
  }

  async usage(owner?: OwnerId): Promise<Usage> {
    this.#identify(owner);
    await this.#restoreAlarm();
    const directory = this.#directory;
    const { starts, tokens } = countersAt(directory?.counters, Date.now());
    return {
      threads: directory?.threadCount ?? 0,
      runsInProgress: directory?.runsBesides("") ?? 0,
      runsLastMinute: starts.length,
      tokensToday: tokens,
    };
  }

  async noteErasure(objectName: string, cause: ErasureCause): Promise<void> {
    this.#directory?.noteErasure(objectName, cause, this.#checkAt());
    await this.#armAlarm();
  }

  async notedErasure(objectName: string): Promise<ErasureCause | null> {
    return this.#directory?.row(objectName)?.erasure ?? null;
  }

  async unlist(objectName: string): Promise<void> {
    // A thread that has begun a new life since is listed without an erasure, and stays.
    if (this.#directory?.row(objectName)?.erasure) this.#directory.remove(objectName);
    await this.#armAlarm();
  }

  noteWaiting(objectName: string, ended: () => Promise<void>): Promise<void> {
    return this.#waiting.note(objectName, ended);
  }

  async eraseAll(cause: ErasureCause): Promise<{ erased: Erasure[]; pending: number }> {
    await this.#waiting.withdraw(this.#loadRuntime);
    this.#directory?.noteErasureOfAll(cause, Date.now());
    const erased = await this.#checkDue();
    return { erased, pending: this.#directory?.erasureCount ?? 0 };
  }

  async eraseBegunBy(time: number): Promise<number | null> {
    this.#directory?.noteErasureOfAll("operator", Date.now(), time);
    await this.#checkDue();
    // The runs that this has cancelled are reported before the Tenant takes the user for erased.
    if (this.#tenant.dueAt !== null) await this.#tenant.call();
    return this.#directory?.oldestAt ?? null;
  }

  override alarm(): Promise<void> {
    return retryingAlarm(this.ctx, this.#loadRuntime, async () => {
      if (this.#tenant.dueAt !== null) this.#tenant.call();
      await this.#checkDue();
      const directory = this.#directory;
      if (directory && (this.#disposableAt(directory) ?? Number.POSITIVE_INFINITY) <= Date.now()) {
        this.#opened = undefined;
        this.#tenant.forget();
        await this.ctx.storage.deleteAll();
      }
    });
  }

  /** Undefined while nothing is stored. It first writes a reservation that is waiting, so that no reader misses one. */
  get #directory(): Directory | undefined {
    const write = this.#unwritten;
    this.#unwritten = undefined;
    write?.();
    this.#opened ??= this.#format.open() ? new Directory(this.ctx.storage.sql) : undefined;
    return this.#opened;
  }

  /** For a request that may use up a quota. */
  #open(owner: OwnerId | undefined, quotas?: Quotas): { directory: Directory; limits: Limits; now: number } {
    const limits = overrideLimits(this.#loadRuntime().config.limits, quotas);
    if (!this.#directory) this.#format.create();
    this.#identify(owner);
    return { directory: new Directory(this.ctx.storage.sql), limits, now: Date.now() };
  }

  /** An Owner that stores nothing has nothing for its Tenant to know. */
  #identify(owner: OwnerId | undefined): void {
    if (owner && this.#directory && this.#tenant.identify(owner)) this.#hasArmed = false;
  }

  #used(directory: Directory, limits: Limits, now: number): Used & { counters: Required<Counters> } {
    const tenant = limits.tenantTokensPerDay === null ? undefined : this.#tenant.spending(now);
    return { counters: countersAt(directory.counters, now), tenant };
  }

  async #count(what: "suggestions" | "queued", owner?: OwnerId, quotas?: Quotas): Promise<QuotaRefusal | null> {
    const { directory, limits, now } = this.#open(owner, quotas);
    const { counters, tenant } = this.#used(directory, limits, now);
    const refusal = overBudget({ counters, tenant }, what, limits, now);
    if (!refusal) directory.counters = { ...counters, [what]: [...counters[what], now] };
    await this.#armAlarm();
    return refusal;
  }

  /** Takes in a thread's report. A run's tokens count once, however often and however late it is reported. */
  #settle(objectName: string, report: RunReport): void {
    if (report.interrupted) this.#settle(objectName, report.interrupted);
    const directory = this.#directory;
    const row = directory?.row(objectName);
    if (!directory || !row) return;
    const { run, running, startedAt, tokens } = report;
    const isUncounted = row.run === run || (startedAt ?? 0) > (row.counted_through ?? Number.POSITIVE_INFINITY);
    if (running) {
      // Its reservation was lost in a crash.
      if (isUncounted && row.run === null && !row.erasure)
        directory.reserve(
          { name: objectName, agent: row.agent, threadId: row.thread_id },
          run,
          Date.now(),
          this.#checkAt(),
        );
      return;
    }
    // First, since it throws if the configuration is broken, and the thread then reports the run again.
    if (isUncounted) this.#tenant.noteUsage(row.agent, usageByModel("runs", report));
    if (isUncounted) this.#addTokens(tokens);
    if (isUncounted || (row.counted_through === null && startedAt !== undefined))
      directory.noteEnd(objectName, report);
  }

  #addTokens(tokens: number): void {
    const directory = this.#directory;
    if (!directory || tokens === 0) return;
    const counters = countersAt(directory.counters, Date.now());
    directory.counters = { ...counters, tokens: counters.tokens + tokens };
  }

  /** When to ask a thread about something that is noted now. */
  #checkAt(): number {
    return Date.now() + this.#loadRuntime().config.limits.reservationMs;
  }

  async #checkDue(): Promise<Erasure[]> {
    const runtime = this.#loadRuntime();
    const due = this.#directory?.due(Date.now(), BATCH) ?? [];
    // Postponed first, so that a failure or a crash below means another try later.
    for (const row of due) this.#directory?.postpone(row.object_name, this.#checkAt());
    await this.#armAlarm();
    const checks = due.map((row) =>
      this.#check(runtime, row).catch((error) => new Auditor(runtime.config, this.ctx).fault("check", error)),
    );
    const erasures = await Promise.all(checks);
    await this.#armAlarm();
    return erasures.flatMap((erasure) => erasure ?? []);
  }

  async #check(runtime: Runtime, row: ThreadRow): Promise<Erasure | null> {
    const { object_name: name, run, erasure } = row;
    if (erasure) {
      const erased = await runtime.thread(name).finishErasure();
      await this.unlist(name);
      if (!erased) return null;
      // A thread that still runs the previous deployment's code names only the one id.
      const { agent, threadId, upstreamThreadId, upstreamThreadIds = [upstreamThreadId] } = erased;
      return { agent, threadId, upstreamThreadId, upstreamThreadIds };
    }
    const report = await runtime.thread(name).report();
    const isDraft = !report && row.file_bytes !== null && (await runtime.thread(name).fileBytes()) !== null;
    const directory = this.#directory;
    const current = directory?.row(name);
    if (!directory || current?.run !== run || current.file_bytes !== row.file_bytes) return null;
    // The thread crashed between its reservation and its write: it has no such run, or nothing at all.
    if (isDraft) directory.free(name);
    else if (!report) directory.remove(name);
    else {
      if (report.run !== run) directory.free(name);
      this.#settle(name, report);
    }
    return null;
  }

  /** A reservation may be written ahead of its alarm. After a crash in between, nothing else would check on it. */
  async #restoreAlarm(): Promise<void> {
    if (!this.#hasArmed) await this.#armAlarm();
  }

  /** Follows every change to the list of threads, so the Tenant is told from here. */
  async #armAlarm(): Promise<void> {
    this.#hasArmed = true;
    const directory = this.#directory;
    if (!directory) return;
    this.#tenant.noteThreads(directory);
    await ringBy(this.ctx.storage, directory.nextCheckAt, this.#tenant.dueAt, this.#disposableAt(directory));
  }

  /** When the object can be emptied. Null while it has a thread, or owes its Tenant a call. */
  #disposableAt(directory: Directory): number | null {
    if (!directory.isEmpty || this.#tenant.dueAt !== null) return null;
    const counters = countersAt(directory.counters, Date.now());
    return countersMatterUntil(counters, limitsTokens(this.#loadRuntime().config));
  }
}
