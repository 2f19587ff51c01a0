import { Auditor, type Background } from "../../src/audit/auditor.ts";
import type { Agent } from "../../src/config/agent.ts";
import type { AuditScope } from "../../src/config/audit-record.ts";
import type { Limits } from "../../src/config/limits.ts";
import { Mutex } from "../mutex.ts";
import type { Runtime } from "../runtime.ts";
import { Alarm } from "./alarm.ts";
import { Outbox } from "./outbox.ts";
import type { RunRecord } from "./records.ts";
import type { ThreadStore } from "./store.ts";
import { Transactions } from "./transactions.ts";

/** What the parts of one Thread object share. */
export interface ThreadContext {
  runtime: Runtime;
  storage: Transactions;
  mutex: Mutex;
  alarm: Alarm;
  outbox: Outbox;
  /** Undefined if a deploy has removed the thread's agent. */
  agent(store: ThreadStore): Agent | undefined;
  limits(store: ThreadStore): Limits;
  /** When retention erases the thread, unless it is used again. */
  expiresAt(store: ThreadStore): number;
  auditor(store: ThreadStore, run?: Pick<RunRecord, "runId" | "traceId" | "actor">): Auditor;
  /** For what happens before the thread stores anything, or after it is erased. */
  auditorIn(scope: AuditScope): Auditor;
  waitUntil(work: Promise<unknown>): void;
  /** Has the thread take its next step, and move its alarm. Call it after any change. */
  advance(): void;
}

/** Opens the object's storage. */
export function openContext(ctx: DurableObjectState, runtime: Runtime, advance: () => void): ThreadContext {
  const { config } = runtime;
  const waitUntil = (work: Promise<unknown>): void => ctx.waitUntil(work);
  const agent = ({ header }: ThreadStore): Agent | undefined => config.agents.get(header.agent);
  const expiresAt = ({ state, isDraft, isBlank }: ThreadStore): number => {
    if (isBlank) return state.activeAt;
    const { retentionMs, unusedFileMs } = config.limits;
    return state.activeAt + (isDraft ? Math.min(retentionMs, unusedFileMs) : retentionMs);
  };
  // One for all of the thread's auditors, so that they take turns at `onAudit`.
  const background: Background = { waitUntil, announce: (event) => outbox.addEvent(event) };
  const auditorIn = (scope: AuditScope): Auditor => new Auditor(config, background, scope);

  const storage = new Transactions(ctx, config);
  const alarm = new Alarm(ctx.storage, storage.store && expiresAt(storage.store));
  const shared = { runtime, storage, alarm, auditorIn, waitUntil, advance };
  const outbox: Outbox = new Outbox({ ...shared, sql: ctx.storage.sql });
  return {
    ...shared,
    mutex: new Mutex(),
    outbox,
    agent,
    limits: (store) => (agent(store) ?? config).limits,
    expiresAt,
    auditor: ({ header: { owner, agent, threadId } }, run) =>
      auditorIn({ ...owner, actor: run?.actor, agent, threadId, runId: run?.runId, traceId: run?.traceId }),
  };
}
