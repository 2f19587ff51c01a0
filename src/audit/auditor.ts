import { withDeadline } from "../base/deadline.ts";
import { RelayError, unavailable } from "../base/errors.ts";
import type { AuditEntry, AuditRecord, AuditScope } from "../config/audit-record.ts";
import type { Config } from "../config/config.ts";

interface Background {
  waitUntil(work: Promise<unknown>): void;
}

/** Writes audit records to the log and hands them to `onAudit`. It never throws. */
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
    if (this.#config?.onAudit) this.#background.waitUntil(this.#deliver(this.#config, JSON.parse(line)));
  }

  /** Notes an unexpected error by its class and place alone, since messages can quote payloads. */
  fault(where: string, error: unknown): void {
    this.record(faultEntry(where, error));
  }

  /** Records why a request failed and gives the answer for it. */
  refuse(error: unknown): Response {
    if (!(error instanceof RelayError)) {
      this.fault("request", error);
      return this.refuse(unavailable("The relay could not complete the request. Try again."));
    }
    this.record({ type: "refusal", code: error.code });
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

  async #deliver({ onAudit, limits }: Config, record: AuditRecord): Promise<void> {
    // Records are written in the middle of a run's bookkeeping, which the hook must not interrupt.
    await Promise.resolve();
    try {
      await withDeadline(onAudit?.(record), limits.hookMs, () => new Error("onAudit timed out"));
    } catch (error) {
      this.#log(faultEntry("onAudit", error));
    }
  }
}

function faultEntry(where: string, error: unknown): AuditEntry {
  if (!(error instanceof Error)) return { type: "fault", where, error: typeof error };
  const frames = error.stack?.replace(error.message, "").match(/^ +at .*/gm) ?? [];
  return {
    type: "fault",
    where,
    error: [error.name, ...frames.slice(0, 3).map((frame) => frame.trim())].join(" "),
  };
}
