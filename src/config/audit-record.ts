import type { TokenUsage } from "@ag-ui/core";
import type { AlertKind, ErrorCode, FaultKind } from "../base/errors.ts";
import type { Decision } from "../wire/approvals.ts";
import type { RunStatus } from "../wire/run-status.ts";
import type { Caller, OwnerId } from "./caller.ts";

/** Who and where, as far as they are known when the record is written. */
export interface AuditScope extends Partial<OwnerId> {
  /** The subject of the operator who acts for the user, if one does. */
  actor?: string | undefined;
  agent?: string | undefined;
  threadId?: string | undefined;
  runId?: string | undefined;
  traceId?: string | undefined;
}

export function scopeOf({ issuer, tenant, subject, actor }: Caller): AuditScope {
  return { issuer, tenant, subject, actor: actor?.subject };
}

type Counts = Record<string, number>;

/** Where to look for the cause of a failed run. */
export interface RunFailureNote {
  /** Whether the agent sent the `RUN_ERROR`, or the relay ended the run. */
  by: "agent" | "relay";
  /** Exception classes, HTTP statuses and well-known error codes that the agent's message names. */
  clues?: string[];
  /** The guarded message, if it can quote nobody, or with `auditErrorMessages`. */
  message?: string;
}

export type AuditEntry =
  | {
      type: "run";
      suggestion?: true | undefined;
      status: RunStatus;
      code?: string | undefined;
      failure?: RunFailureNote | undefined;
      durationMs: number;
      upstreamThreadId: string;
      upstreamRunId: string;
      agentTraceId?: string | undefined;
      tools: string[];
      usage: TokenUsage[];
      events?: Counts;
      repairs?: Counts;
      drops?: Counts;
      redactions?: Counts;
    }
  | {
      type: "approval";
      interruptId: string;
      decision: "approved" | "denied" | "cancelled" | "unclear";
      /** Whether the agent's assertion lists it as an approval. */
      signed: boolean;
      tool?: string | undefined;
      /** Of the arguments that were decided on, edits included. The assertion holds the same hash. */
      argumentsSha256?: string | undefined;
      edited: boolean;
      /** The scopes of the token that answered. */
      scopes: string[];
      /** When its holder last logged in, in seconds since the epoch. */
      authTime?: number | undefined;
      /** The subjects of the other people who said yes, if a rule asked for any. */
      approvers?: string[] | undefined;
    }
  /** An answer or a vote was stored, or ran out. The `approval` record follows when a run tells the agent. */
  | {
      type: "answer";
      interruptId: string;
      role: "owner" | "operator" | "approver" | "relay";
      /** The subject of the approver who voted. */
      approver?: string | undefined;
      decision: Decision;
      /** How the interrupt stands now. */
      outcome: Decision;
    }
  /** A queued run ended without having started. */
  | { type: "dequeued"; status: RunStatus; code?: string | undefined }
  /** An operator used a route, or Worker code a method of `relay.owner()` or `relay.tenant()`. */
  | { type: "operator"; actsFor: string; route: string }
  | { type: "refusal"; code: ErrorCode; message?: string | undefined }
  | {
      type: "alert";
      alert: AlertKind;
      interruptId?: string;
      reason?: string;
      limit?: string;
      tools?: string[];
      dropped?: Counts;
    }
  | {
      type: "erasure";
      cause: "owner" | "operator" | "retention";
      upstreamThreadId: string;
      upstreamThreadIds: string[];
    }
  /** The erasure of a whole tenant has finished. Each thread has had its own `erasure` record. */
  | { type: "tenant_erasure"; requestedAt: string }
  | { type: "fault"; kind: FaultKind; where: string; error: string };

/** Never holds a payload or a token. */
export type AuditRecord = { audit: "agui-relay"; time: string } & AuditScope & AuditEntry;
