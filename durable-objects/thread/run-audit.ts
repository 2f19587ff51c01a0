import { EventType } from "@ag-ui/core";
import type { Admission } from "../../src/admission/admit.ts";
import type { Auditor } from "../../src/audit/auditor.ts";
import type { AuditEntry } from "../../src/config/audit-record.ts";
import type { Closing } from "../../src/run/closing.ts";
import type { Header, RunRecord } from "./records.ts";

/** Agents choose these names, so a record takes only so many, and so much of each. */
const NAMES = 50;
const NAME_CHARS = 128;

export type RunCounts = Pick<
  Extract<AuditEntry, { type: "run" }>,
  "agentTraceId" | "tools" | "events" | "repairs" | "drops" | "redactions"
>;

export function auditOpening(auditor: Auditor, { answers, dropped }: Admission): void {
  const untrusted = dropped.untrusted.toJSON();
  if (Object.keys(untrusted).length > 0)
    auditor.record({ type: "alert", alert: "untrusted_input", dropped: untrusted });
  for (const { lock, decision, editedArgs } of answers) {
    const tool = lock.tool?.name.slice(0, NAME_CHARS);
    auditor.record({
      type: "approval",
      interruptId: lock.interrupt.id,
      decision,
      tool,
      edited: editedArgs !== undefined,
    });
  }
}

export function auditClosing(
  auditor: Auditor,
  header: Header,
  run: RunRecord,
  closing: Closing,
  counts: RunCounts,
): void {
  const { terminal, toolsInFlight, toolsMiscalled } = closing;
  if (toolsInFlight.length > 0)
    auditor.record({ type: "alert", alert: "tool_in_flight", tools: bounded(toolsInFlight) });
  if (toolsMiscalled.length > 0)
    auditor.record({ type: "alert", alert: "schema_failure", tools: bounded(toolsMiscalled) });
  auditor.record({
    type: "run",
    status: run.status,
    code: terminal.type === EventType.RUN_ERROR ? terminal.code?.slice(0, NAME_CHARS) : undefined,
    durationMs: Date.now() - run.startedAt,
    upstreamThreadId: header.upstreamThreadId,
    upstreamRunId: run.upstreamRunId,
    usage: terminal.usage?.slice(0, NAMES) ?? [],
    ...counts,
    tools: bounded(counts.tools),
  });
}

function bounded(names: string[]): string[] {
  return [...new Set(names)].slice(0, NAMES).map((name) => name.slice(0, NAME_CHARS));
}
