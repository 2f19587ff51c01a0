import { resultWithin } from "../base/deadline.ts";
import { randomHex } from "../base/digest.ts";
import { type Fault, RelayError, STATUS_BY_CODE } from "../base/errors.ts";
import type { AuditEntry, AuditRecord, AuditScope } from "../config/audit-record.ts";
import { type Config, hasSubscriber } from "../config/config.ts";
import type { EventBody, RelayEvent } from "../config/events.ts";
import { tryHook } from "../config/hooks.ts";
import { eventOfRecord } from "./events.ts";
import { faultEntry, unexpected, unexpectedRefusal } from "./faults.ts";

export interface Background {
  waitUntil(work: Promise<unknown>): void;
  /** Puts an event in an outbox. Absent where nothing that is recorded is an event. */
  announce?(event: RelayEvent): void;
}

/** The latest call of `onAudit` that each request or object has begun or has waiting. */
const latestDeliveries = new WeakMap<Background, Promise<void>>();

/** Writes audit records to the log and hands them to `onAudit`, and events to the outbox. It never throws. */
export class Auditor {
  readonly #config: Config | undefined;
  readonly #background: Background;
  readonly #scope: AuditScope;

  constructor(config: Config | undefined, background: Background, scope: AuditScope = {}) {
    this.#config = config;
    this.#background = background;
    this.#scope = scope;
  }

  within(scope: AuditScope): Auditor {
    return new Auditor(this.#config, this.#background, { ...this.#scope, ...scope });
  }

  record(entry: AuditEntry): void {
    const line = this.#log(entry);
    if (this.#config?.onAudit) this.#deliverInTurn(this.#config, JSON.parse(line));
    this.announce(eventOfRecord(entry));
  }

  /** Call it with no `await` since the write that caused it, so that one commit holds both. */
  announce(event: EventBody | undefined): void {
    if (!event || !this.#config || !hasSubscriber(this.#config, event.type)) return;
    const stamp = { id: `msg_${randomHex(16)}`, timestamp: new Date().toISOString() };
    this.#background.announce?.(Object.assign(stamp, event, { data: { ...this.#scope, ...event.data } }));
  }

  /** Whether records may hold error messages that could quote a user or an agent. */
  get keepsErrorMessages(): boolean {
    return this.#config?.auditErrorMessages ?? false;
  }

  /** Notes an error that nothing expected. */
  fault(where: string, error: unknown): void {
    this.report(unexpected(where, error));
  }

  report(fault: Fault): void {
    this.record(faultEntry(fault, this.keepsErrorMessages));
  }

  /** Records why a request failed and gives the answer for it. */
  refuse(error: unknown): Response {
    if (!(error instanceof RelayError)) {
      this.fault("request", error);
      return this.refuse(unexpectedRefusal(error, "The relay could not complete the request. Try again."));
    }
    if (error.extras.fault) this.report(error.extras.fault);
    // Below 500, a message may quote the request.
    const message = STATUS_BY_CODE[error.code] >= 500 ? error.message : undefined;
    this.record({ type: "refusal", code: error.code, message });
    if (error.extras.alert) this.record({ type: "alert", alert: error.extras.alert });
    return error.toResponse();
  }

  #log(entry: AuditEntry): string {
    const record: AuditRecord = {
      audit: "agui-relay",
      time: new Date().toISOString(),
      ...this.#scope,
      ...entry,
    };
    const line = JSON.stringify(record);
    if (entry.type === "fault") console.error(line);
    else if (entry.type === "alert") console.warn(line);
    else console.log(line);
    return line;
  }

  /**
   * Cloudflare lets an object wait on six connections. A run's approvals are recorded just ahead of its call to the agent,
   * and a hook that took them all at once would leave that call none. No record waits longer than a hook may take.
   */
  #deliverInTurn(config: Config, record: AuditRecord): void {
    const previous = latestDeliveries.get(this.#background);
    // Never at once: records are written in the middle of a run's bookkeeping, which the hook must not interrupt.
    const turn = previous ? resultWithin(previous, config.limits.hookMs) : Promise.resolve();
    const delivered = turn.then(() => this.#deliver(config, record));
    latestDeliveries.set(this.#background, delivered);
    this.#background.waitUntil(delivered);
  }

  async #deliver({ onAudit, limits }: Config, record: AuditRecord): Promise<void> {
    const outcome = await tryHook("onAudit", limits, () => onAudit?.(record));
    if ("fault" in outcome) this.#log(faultEntry(outcome.fault, this.keepsErrorMessages));
  }
}
