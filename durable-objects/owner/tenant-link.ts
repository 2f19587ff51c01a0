import { Auditor } from "../../src/audit/auditor.ts";
import { withDeadline } from "../../src/base/deadline.ts";
import { randomHex } from "../../src/base/digest.ts";
import { type OwnerId, ownerOf } from "../../src/config/caller.ts";
import { dayOf } from "../../src/config/limits.ts";
import type { ModelUsage } from "../../src/run/usage.ts";
import type { Runtime } from "../runtime.ts";
import type { Directory } from "./directory.ts";
import type { TenantSpending } from "./quota.ts";
import { afterAnswer, type Statements, unconfirmedTokens, withNews } from "./statements.ts";

/** A run that is held against an older reading of the tenant's total asks for a new one, and does not wait for it. */
const READING_MS = 10_000;
/** Once calls have failed for this long, an alert is raised, and runs that have a tenant's budget are refused. */
const OUTAGE_MS = 300_000;
/** The waits between tries double from the first to the second. */
const RETRY_MS = { first: 1000, longest: 60_000 };

interface Link {
  owner: OwnerId;
  /** Random, and new when an erased Owner comes back. The Tenant counts each sender's statements once. */
  sender: string;
  statements: Statements;
  /** The tenant's total, as the Tenant last gave it. It is stored, since an idle object soon leaves memory. */
  reading?: { at: number; tokens: number };
  outage?: { since: number; triedAt: number } | undefined;
}

export interface TenantLinkParts {
  ctx: DurableObjectState;
  runtime(): Runtime;
  /** A call has ended, so the Owner's alarm may have to move. */
  armAlarm(): Promise<void>;
}

/**
 * Tells the Tenant that this user has threads and what they spend, and learns in return what the whole tenant has
 * spent. All of it happens in the background. Without `TENANTS` it does nothing and stores nothing.
 */
export class TenantLink {
  readonly #parts: TenantLinkParts;
  /** Null if none is stored, and undefined until storage has been asked. */
  #loaded: Link | null | undefined;
  #calling: Promise<void> | undefined;

  constructor(parts: TenantLinkParts) {
    this.#parts = parts;
  }

  /** When the alarm must call the Tenant, in case no call gets through before. Null if it is owed nothing. */
  get dueAt(): number | null {
    const link = this.#link;
    if (link?.outage && !this.#calling) {
      const { since, triedAt } = link.outage;
      return triedAt + Math.min(Math.max(triedAt - since, RETRY_MS.first), RETRY_MS.longest);
    }
    const isOwed = this.#calling || link?.statements.sending;
    return isOwed ? Date.now() + this.#parts.runtime().config.limits.reservationMs : null;
  }

  /** An object is named by a hash, so it learns whose it is from a request. Returns whether that was news. */
  identify(owner: OwnerId): boolean {
    if (this.#link || !this.#parts.runtime().hasTenants) return false;
    this.#parts.ctx.storage.sql.exec("CREATE TABLE tenant_link (id INTEGER PRIMARY KEY, record TEXT NOT NULL)");
    this.#save({ owner: ownerOf(owner), sender: randomHex(16), statements: { issued: 0, since: null } });
    return true;
  }

  /** The Tenant lists a user from their first thread until their last is erased. */
  noteThreads(directory: Directory): void {
    const link = this.#link;
    if (!link || directory.isEmpty === (link.statements.since === null)) return;
    this.#tell(link, withNews(link.statements, directory.oldestAt, [], Date.now()));
  }

  /** Call it with no `await` since the write that marks the run as counted, so that one commit holds both. */
  noteUsage(agent: string, usage: ModelUsage[]): void {
    const link = this.#link;
    if (!link) return;
    const now = Date.now();
    const lines = usage.map((counts) => ({ ...counts, agent, day: dayOf(now) }));
    this.#tell(link, withNews(link.statements, link.statements.since, lines, now));
  }

  /** What is known of the tenant's day. Asking has an old reading renewed, for the next time. */
  spending(now: number): TenantSpending {
    const link = this.#link;
    if (!link) return { tokens: 0, isUnreachable: false };
    const { reading, outage, statements } = link;
    const today = reading && dayOf(reading.at) === dayOf(now) ? reading : undefined;
    if (now - (outage?.triedAt ?? today?.at ?? 0) >= READING_MS) this.call();
    return {
      tokens: (today?.tokens ?? 0) + unconfirmedTokens(statements, dayOf(now)),
      isUnreachable: outage !== undefined && now - outage.since >= OUTAGE_MS,
    };
  }

  /** Resolves once the Tenant has all that it is owed, or a call has failed. */
  call(): Promise<void> {
    if (this.#calling) return this.#calling;
    const calling = this.#callUntilDone();
    this.#calling = calling;
    this.#parts.ctx.waitUntil(calling);
    return calling;
  }

  /** The object's storage has been emptied. */
  forget(): void {
    this.#loaded = null;
  }

  get #link(): Link | null {
    if (!this.#parts.runtime().hasTenants) return null;
    if (this.#loaded !== undefined) return this.#loaded;
    const { sql } = this.#parts.ctx.storage;
    const exists = sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'tenant_link'").toArray().length > 0;
    const row = exists && sql.exec<{ record: string }>("SELECT record FROM tenant_link").one();
    const link: Link | null = row ? JSON.parse(row.record) : null;
    this.#loaded = link;
    return link;
  }

  #save(link: Link): void {
    this.#parts.ctx.storage.sql.exec("INSERT OR REPLACE INTO tenant_link VALUES (0, ?)", JSON.stringify(link));
    this.#loaded = link;
  }

  #tell(link: Link, statements: Statements): void {
    this.#save({ ...link, statements });
    if (!link.outage) this.call();
  }

  async #callUntilDone(): Promise<void> {
    do await this.#callOnce();
    while (this.#link?.statements.sending && !this.#link.outage);
    this.#calling = undefined;
    await this.#parts.armAlarm();
  }

  async #callOnce(): Promise<void> {
    const { ctx } = this.#parts;
    const runtime = this.#parts.runtime();
    const sent = this.#link;
    if (!sent) return;
    const { owner, sender, statements, outage } = sent;
    // The Tenant must not count a statement that a reset could still undo.
    await ctx.storage.sync();
    const at = Date.now();
    let change: (link: Link) => Partial<Link>;
    try {
      const tokens = await withDeadline(
        runtime.tenant(owner).report(owner, sender, statements.sending ?? null, dayOf(at)),
        runtime.config.limits.deliveryMs,
        () => new Error("The Tenant did not answer in time."),
      );
      change = ({ statements: held }) => ({
        statements: statements.sending ? afterAnswer(held) : held,
        reading: { at, tokens },
        outage: undefined,
      });
    } catch (error) {
      const auditor = new Auditor(runtime.config, runtime.background(ctx), owner);
      const failed = { since: outage?.since ?? at, triedAt: Date.now() };
      const isLong = (times?: Link["outage"]): boolean => !!times && times.triedAt - times.since >= OUTAGE_MS;
      auditor.fault("tenant", error);
      if (isLong(failed) && !isLong(outage)) auditor.record({ type: "alert", alert: "tenant_unreachable" });
      change = () => ({ outage: failed });
    }
    // More may have been spent during the call.
    const link = this.#link ?? sent;
    this.#save({ ...link, ...change(link) });
  }
}
