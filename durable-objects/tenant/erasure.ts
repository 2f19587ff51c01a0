import { Auditor, type Background } from "../../src/audit/auditor.ts";
import { withDeadline } from "../../src/base/deadline.ts";
import type { TenantId } from "../../src/config/caller.ts";
import type { TenantState } from "../../src/wire/tenant.ts";
import type { Runtime } from "../runtime.ts";
import type { UsageTables } from "./usage.ts";
import type { ListedUser, Users } from "./users.ts";

/** Each of these Owners erases a batch of threads, and its own alarm erases the rest. */
const USERS_AT_ONCE = 20;
const ROWS_AT_ONCE = 5000;
/** How soon an Owner that still has threads is asked again. */
const REVISIT_MS = 2000;

interface Progress {
  tenant: TenantId;
  requestedAt: number;
  finishedAt: number | null;
}

/**
 * Erases every thread of a tenant, a step at each alarm. It finishes when no user is listed, so a user who comes back
 * meanwhile is erased again. It stays on record: a user who is first heard of later loses the threads from before its end.
 */
export class TenantErasure {
  readonly #sql: SqlStorage;
  readonly #users: Users;
  readonly #usage: UsageTables;

  constructor(sql: SqlStorage, users: Users, usage: UsageTables) {
    this.#sql = sql;
    this.#users = users;
    this.#usage = usage;
  }

  get state(): TenantState["erasure"] {
    const progress = this.#progress;
    if (!progress) return null;
    const { requestedAt, finishedAt } = progress;
    return {
      requestedAt: new Date(requestedAt).toISOString(),
      finishedAt: finishedAt === null ? null : new Date(finishedAt).toISOString(),
      usersLeft: this.#users.count(reachOf(progress)),
    };
  }

  /** When `step` will have something to do, or null. */
  get nextAt(): number | null {
    const progress = this.#progress;
    if (!progress) return null;
    const now = Date.now();
    return this.#users.nextVisitAt(reachOf(progress), now) ?? (progress.finishedAt === null ? now : null);
  }

  /** Whether what happened at that time is to be erased. */
  covers(time: number): boolean {
    const progress = this.#progress;
    return progress !== undefined && time <= reachOf(progress);
  }

  /** One that is under way carries on. */
  begin(tenant: TenantId): void {
    if (this.#progress?.finishedAt !== null) this.#save({ tenant, requestedAt: Date.now(), finishedAt: null });
  }

  async step(runtime: Runtime, background: Background): Promise<void> {
    const progress = this.#progress;
    if (!progress) return;
    const auditor = new Auditor(runtime.config, background, progress.tenant);
    const due = this.#users.due(reachOf(progress), Date.now(), USERS_AT_ONCE);
    // Postponed first, so that one Owner that always fails holds up no other.
    for (const user of due) this.#users.postpone(user, Date.now() + runtime.config.limits.reservationMs);
    await Promise.all(
      due.map((user) =>
        this.#visit(runtime, progress, user).catch((error) =>
          auditor.within({ subject: user.subject }).fault("erasure", error),
        ),
      ),
    );
    if (progress.finishedAt !== null || this.#users.after(0, 1).length > 0) return;
    if (this.#usage.forgetUsers(ROWS_AT_ONCE)) return;
    this.#save({ ...progress, finishedAt: Date.now() });
    auditor.record({ type: "tenant_erasure", requestedAt: new Date(progress.requestedAt).toISOString() });
  }

  async #visit(runtime: Runtime, progress: Progress, user: ListedUser): Promise<void> {
    const owner = runtime.owner({ ...progress.tenant, subject: user.subject });
    // A call that arrives late must spare what has been begun since.
    const since = await withDeadline(
      owner.eraseBegunBy(progress.finishedAt ?? Date.now()),
      runtime.config.limits.deliveryMs,
      () => new Error("The Owner did not answer in time."),
    );
    this.#users.noteVisit(user, since, Date.now() + REVISIT_MS);
  }

  get #progress(): Progress | undefined {
    const [row] = this.#sql.exec<{ record: string }>("SELECT record FROM erasure").toArray();
    return row && JSON.parse(row.record);
  }

  #save(progress: Progress): void {
    this.#sql.exec("INSERT OR REPLACE INTO erasure VALUES (0, ?)", JSON.stringify(progress));
  }
}

/** The latest time that the erasure covers. */
function reachOf({ finishedAt }: Progress): number {
  return finishedAt ?? Number.MAX_SAFE_INTEGER;
}
