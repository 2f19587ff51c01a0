import type { Auditor } from "../../src/audit/auditor.ts";
import { type DeliveryFailure, sendWebhook } from "../../src/audit/webhook.ts";
import { withDeadline } from "../../src/base/deadline.ts";
import { digest, randomHex } from "../../src/base/digest.ts";
import { unavailable } from "../../src/base/errors.ts";
import type { AuditScope } from "../../src/config/audit-record.ts";
import type { TenantId } from "../../src/config/caller.ts";
import type { RelayEvent } from "../../src/config/events.ts";
import { tryHook } from "../../src/config/hooks.ts";
import { citeLimit, DAY } from "../../src/config/limits.ts";
import type { Webhook } from "../../src/config/webhooks.ts";
import type { UnchainedReceipt } from "../../src/protocol/receipts.ts";
import { openApprovals } from "../../src/run/approval-views.ts";
import type { Runtime } from "../runtime.ts";
import type { Alarm } from "./alarm.ts";
import { type OutboxEntry, OutboxTable } from "./outbox-table.ts";
import type { Transactions } from "./transactions.ts";

const TENANT = "tenant";
const HOOK = "onEvent";
/** The waits that Standard Webhooks suggests, in seconds. They add up to a little over three days. */
const EVENT_WAITS = [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
const LONGEST_PAUSE_MS = DAY;
/** Pauses hold a whole backlog up, so counting attempts alone would not end it in any stated time. */
const OLDEST_EVENT_MS = 4 * DAY;
/** A receipt is never given up. Its waits double from a second this many times, and then an alert is raised. */
const TENANT_DOUBLINGS = 8;
const RECEIPTS_AT_ONCE = 50;
/** Cloudflare lets an object wait on six connections. The others are for the collector, `onAudit` and the run. */
const EVENTS_AT_ONCE = 3;

interface ReceiptEntry {
  tenant: TenantId;
  receipt: UnchainedReceipt;
}

export interface OutboxParts {
  sql: SqlStorage;
  runtime: Runtime;
  storage: Transactions;
  auditorIn(scope: AuditScope): Auditor;
  alarm: Alarm;
  waitUntil(work: Promise<unknown>): void;
  /** Something was delivered or failed, so the thread's alarm may have to move. */
  advance(): void;
}

/**
 * What a thread has to tell its Tenant, the webhooks and `onEvent`. An entry is committed with its cause and removed
 * only once it is delivered, so it may be delivered twice. Each destination gets one attempt at a time.
 */
export class Outbox {
  readonly #parts: OutboxParts;
  readonly #table: OutboxTable;
  readonly #sending = new Set<string>();
  #sendsSoon = false;

  constructor(parts: OutboxParts) {
    this.#parts = parts;
    this.#table = new OutboxTable(parts.sql);
  }

  get isEmpty(): boolean {
    return this.#table.entries.length === 0;
  }

  /** Whether it takes any storage, if only for an empty table. */
  get exists(): boolean {
    return this.#table.exists;
  }

  get isBusy(): boolean {
    return this.#sending.size > 0;
  }

  /** When `send` will have something to start. Infinity if it waits for nothing but attempts that are under way. */
  get nextAt(): number {
    return this.#startable().reduce((at, entry) => Math.min(at, this.#dueAt(entry)), Number.POSITIVE_INFINITY);
  }

  addEvent(event: RelayEvent): void {
    const { onEvent, webhooks, limits } = this.#parts.runtime.config;
    const subscribed = webhooks.filter(({ events }) => events.includes(event.type)).map(destinationOf);
    for (const destination of onEvent ? [HOOK, ...subscribed] : subscribed) {
      this.#add(destination, event);
      const backlog = this.#backlog(destination);
      for (const oldest of backlog.slice(0, -limits.outboxEntries))
        this.#abandon(oldest, `Its backlog has reached ${citeLimit(limits, "outboxEntries")}.`);
    }
  }

  addReceipt(tenant: TenantId, receipt: Omit<UnchainedReceipt, "jti">): void {
    this.#add(TENANT, { tenant, receipt: { jti: randomHex(16), ...receipt } } satisfies ReceiptEntry);
  }

  /** A receipt is never dropped, so it is decisions that must wait when too many are undelivered. */
  requireRoomForReceipts(): void {
    const { limits } = this.#parts.runtime.config;
    if (this.#backlog(TENANT).length < limits.outboxEntries) return;
    throw unavailable(
      `This thread has ${citeLimit(limits, "outboxEntries")} receipts that its tenant has yet to take. Try again later.`,
    );
  }

  /** Starts every attempt that is due. */
  send(): void {
    for (;;) {
      const entry = this.#startable().find((candidate) => this.#dueAt(candidate) <= Date.now());
      if (!entry) return;
      this.#sending.add(entry.destination);
      this.#parts.waitUntil(this.#attempt(entry));
    }
  }

  /** The object's storage has been emptied. */
  forget(): void {
    this.#table.forget();
  }

  #add(destination: string, body: RelayEvent | ReceiptEntry): void {
    this.#parts.storage.write(() => this.#table.add(destination, body, Date.now()));
    if (this.#sendsSoon) return;
    this.#sendsSoon = true;
    // The caller is in the middle of a transaction. A microtask runs after it, yet sets the alarm in the same commit.
    queueMicrotask(() => {
      this.#sendsSoon = false;
      this.#parts.alarm.setNoLaterThan(Date.now() + this.#parts.runtime.config.limits.alarmMs);
      this.send();
    });
  }

  #backlog(destination: string): OutboxEntry[] {
    return this.#table.entries.filter((entry) => entry.destination === destination);
  }

  /** Receipts go in order. Events need not, so one that a receiver always refuses holds up no other. */
  #startable(): OutboxEntry[] {
    const hasRoom = this.#sending.size - Number(this.#sending.has(TENANT)) < EVENTS_AT_ONCE;
    const [firstReceipt] = this.#backlog(TENANT);
    return this.#table.entries.filter(
      (entry) =>
        !this.#sending.has(entry.destination) &&
        (entry.destination === TENANT ? entry === firstReceipt : hasRoom),
    );
  }

  #dueAt({ destination, dueAt }: OutboxEntry): number {
    return Math.max(dueAt, this.#table.pausedUntil(destination));
  }

  async #attempt(entry: OutboxEntry): Promise<void> {
    // Nobody may hear of what a reset could still undo.
    await this.#parts.storage.confirmed();
    if (entry.destination === TENANT) await this.#sendReceipts(entry);
    else if (this.#table.entries.includes(entry)) await this.#sendEvent(entry);
    this.#sending.delete(entry.destination);
    this.#parts.advance();
  }

  async #sendReceipts(first: OutboxEntry): Promise<void> {
    const { runtime, storage, auditorIn } = this.#parts;
    const { limits } = runtime.config;
    const entries = this.#backlog(TENANT).slice(0, RECEIPTS_AT_ONCE);
    const receipts = entries.map((entry) => this.#table.body<ReceiptEntry>(entry).receipt);
    const { tenant, receipt } = this.#table.body<ReceiptEntry>(first);
    // Read now, and kept in no entry, since they hold content and an entry may outlast its thread.
    const open = storage.store ? openApprovals(storage.store.header, storage.store.ledger) : [];
    try {
      const recorded = runtime.tenant(tenant).record(tenant, receipts, open);
      await withDeadline(recorded, limits.deliveryMs, () => new Error("The Tenant did not answer in time."));
    } catch (error) {
      const about = auditorIn({
        ...tenant,
        subject: receipt.requester,
        agent: receipt.agent,
        threadId: receipt.thread,
      });
      about.fault("tenant", error);
      if (first.failures === TENANT_DOUBLINGS) about.record({ type: "alert", alert: "tenant_unreachable" });
      const waitMs = 1000 * 2 ** Math.min(first.failures, TENANT_DOUBLINGS);
      return storage.write(() => this.#table.postpone(first, Date.now() + waitMs));
    }
    storage.write(() => {
      for (const entry of entries) this.#table.remove(entry);
    });
  }

  async #sendEvent(entry: OutboxEntry): Promise<void> {
    const { storage } = this.#parts;
    const failure = await this.#deliver(entry.destination, this.#table.body(entry));
    // A full backlog may have pushed it out meanwhile.
    if (!this.#table.entries.includes(entry)) return;
    if (!failure) return storage.write(() => this.#table.remove(entry));
    const seconds = EVENT_WAITS[entry.failures];
    if (failure.isFinal || seconds === undefined) return this.#abandon(entry, failure.why);
    const pauseMs = Math.min(failure.retryAfterMs ?? 0, LONGEST_PAUSE_MS);
    // The jitter keeps every thread from coming back at once after a receiver's outage.
    const dueAt = Date.now() + Math.round(seconds * 1000 * (1 + Math.random() / 10));
    storage.write(() => {
      this.#table.postpone(entry, dueAt);
      if (pauseMs > 0) this.#table.pause(entry.destination, Date.now() + pauseMs);
    });
    for (const waiting of this.#backlog(entry.destination)) {
      if (Date.parse(this.#table.body<RelayEvent>(waiting).timestamp) + OLDEST_EVENT_MS > Date.now()) break;
      this.#abandon(waiting, failure.why);
    }
  }

  async #deliver(destination: string, event: RelayEvent): Promise<DeliveryFailure | undefined> {
    const { onEvent, webhooks, limits } = this.#parts.runtime.config;
    const webhook = webhooks.find((candidate) => destinationOf(candidate) === destination);
    if (webhook) return sendWebhook(webhook, event, limits);
    if (destination !== HOOK || !onEvent) return { why: "It is no longer configured.", isFinal: true };
    const outcome = await tryHook(HOOK, limits, () => onEvent(event));
    if ("value" in outcome) return undefined;
    this.#parts.auditorIn(scopeOf(event)).report(outcome.fault);
    return { why: outcome.message };
  }

  #abandon(entry: OutboxEntry, why: string): void {
    const { storage, runtime, auditorIn } = this.#parts;
    const event = this.#table.body<RelayEvent>(entry);
    storage.write(() => this.#table.remove(entry));
    // A URL may hold a secret.
    const index = runtime.config.webhooks.map(destinationOf).indexOf(entry.destination);
    const receiver = entry.destination === HOOK ? HOOK : index === -1 ? "a webhook" : `webhooks.${index}`;
    const reason = `${event.type} ${event.id} was not delivered to ${receiver}. ${why}`;
    auditorIn(scopeOf(event)).record({ type: "alert", alert: "delivery_abandoned", reason });
  }
}

/** Only a hash is stored, so an entry can lead nowhere but to a URL that is configured now. */
function destinationOf({ url }: Webhook): string {
  return digest(url);
}

function scopeOf({
  data: { issuer, tenant, subject, agent, threadId, runId, traceId },
}: RelayEvent): AuditScope {
  return { issuer, tenant, subject, agent, threadId, runId, traceId };
}
