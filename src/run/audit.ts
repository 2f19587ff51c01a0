import { EventType } from "@ag-ui/core";
import type { Admission } from "../admission/admit.ts";
import type { AnswerChange } from "../admission/answers/owner.ts";
import type { Auditor } from "../audit/auditor.ts";
import { failureNote } from "../audit/run-failure.ts";
import { digestJson } from "../base/digest.ts";
import type { AuditEntry } from "../config/audit-record.ts";
import { statusAfter } from "../protocol/events.ts";
import { lockedTools } from "../protocol/ledger.ts";
import type { Closing } from "./closing.ts";
import type { CallDecision } from "./decisions.ts";

/** Agents choose these names, so a record takes only so many, and so much of each. */
const NAMES = 50;
const NAME_CHARS = 128;

export type RunCounts = Pick<
  Extract<AuditEntry, { type: "run" }>,
  "agentTraceId" | "tools" | "events" | "repairs" | "drops" | "redactions"
> & { agentFailed?: boolean; toolsAltered?: string[] };

export function auditOpening(
  auditor: Auditor,
  { changes, dropped }: Pick<Admission, "changes" | "dropped">,
): void {
  const untrusted = dropped.untrusted.toJSON();
  if (Object.keys(untrusted).length > 0)
    auditor.record({ type: "alert", alert: "untrusted_input", dropped: untrusted });
  auditAlerts(auditor, changes);
}

/** Raised when the owner answers, since the run may be days away, or never come. */
function auditAlerts(auditor: Auditor, changes: readonly AnswerChange[]): void {
  for (const { lock, after } of changes.filter(({ by }) => by?.role === "owner")) {
    const about = { interruptId: lock.interrupt.id, tools: bounded(lockedTools(lock)) };
    for (const alert of after.verdict.alerts ?? []) auditor.record({ type: "alert", alert, ...about });
  }
}

/** Says who decided what. */
export function auditDecisions(auditor: Auditor, decisions: CallDecision[]): void {
  for (const { answer, tool, toolName, edited, signed, approvers } of decisions) {
    auditor.record({
      type: "approval",
      interruptId: answer.lock.interrupt.id,
      decision: answer.isUnclear ? "unclear" : answer.decision,
      signed,
      tool: toolName?.slice(0, NAME_CHARS),
      argumentsSha256: tool && digestJson(tool.arguments),
      edited,
      scopes: answer.stored.scopes,
      authTime: answer.stored.authTime,
      approvers: approvers?.map(({ sub }) => sub),
    });
  }
}

/** For answers that are stored ahead of their run. */
export function auditAnswers(auditor: Auditor, changes: readonly AnswerChange[]): void {
  auditAlerts(auditor, changes);
  for (const {
    by,
    decision,
    after: { interruptId, outcome },
  } of changes) {
    const approver = by?.role === "approver" ? by.caller.subject : undefined;
    auditor
      .within({ actor: by?.caller.actor?.subject })
      .record({ type: "answer", interruptId, role: by?.role ?? "relay", approver, decision, outcome });
  }
}

export function auditClosing(
  auditor: Auditor,
  run: { durationMs: number; upstreamThreadId: string; upstreamRunId: string; suggestion?: true },
  closing: Closing,
  { agentFailed, toolsAltered = [], ...counts }: RunCounts,
): void {
  const { terminal, toolsInFlight, toolsMiscalled, contradictions = [] } = closing;
  for (const { interruptId, tool, key } of contradictions) {
    const reason = key.slice(0, NAME_CHARS);
    auditor.record({ type: "alert", alert: "untied_interrupt", interruptId, reason, tools: bounded([tool]) });
  }
  if (toolsAltered.length > 0)
    auditor.record({ type: "alert", alert: "ungated_tool", tools: bounded(toolsAltered) });
  if (toolsInFlight.length > 0)
    auditor.record({ type: "alert", alert: "tool_in_flight", tools: bounded(toolsInFlight) });
  if (toolsMiscalled.length > 0)
    auditor.record({ type: "alert", alert: "schema_failure", tools: bounded(toolsMiscalled) });
  const error = terminal.type === EventType.RUN_ERROR ? terminal : undefined;
  auditor.record({
    type: "run",
    suggestion: run.suggestion,
    status: statusAfter(terminal),
    code: error && (error.code?.slice(0, NAME_CHARS) || "agent_error"),
    failure: error && failureNote(error, agentFailed ? "agent" : "relay", auditor.keepsErrorMessages),
    durationMs: run.durationMs,
    upstreamThreadId: run.upstreamThreadId,
    upstreamRunId: run.upstreamRunId,
    usage: terminal.usage?.slice(0, NAMES) ?? [],
    ...counts,
    tools: bounded(counts.tools),
  });
}

export function bounded(names: string[]): string[] {
  return [...new Set(names)].slice(0, NAMES).map((name) => name.slice(0, NAME_CHARS));
}
