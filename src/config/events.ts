import type { AlertKind } from "../base/errors.ts";
import type { Decision } from "../wire/approvals.ts";
import type { RunStatus } from "../wire/run-status.ts";
import type { AuditScope } from "./audit-record.ts";

export const EVENT_TYPES = [
  "approval.requested",
  "approval.decided",
  "run.ended",
  "thread.erased",
  "alert",
] as const;

interface AboutInterrupt {
  interruptId: string;
  /** The names of the tools that it asks about. */
  tools: string[];
}

/** What happened. Its `data` also has the `AuditScope` of the thread, whose `subject` is the thread's owner. */
export type EventBody =
  | {
      type: "approval.requested";
      data: AboutInterrupt &
        (
          | { awaiting: "owner"; expiresAt?: string | undefined }
          | {
              awaiting: "approvers";
              approvalId: string;
              /** How many yeses are needed, from holders of which scopes. */
              needs: { count: number; scopes: string[] }[];
              expiresAt: string;
            }
        );
    }
  | {
      type: "approval.decided";
      data: AboutInterrupt & {
        decision: Decision;
        /** These two are present if approvers were asked. */
        approvalId?: string | undefined;
        votes?: { subject: string; decision: "approve" | "deny" }[] | undefined;
        /** The owner edited the call into one that needs no approvers, so it is not what they were asked about. */
        exempt?: true | undefined;
      };
    }
  | { type: "run.ended"; data: { status: RunStatus; code?: string | undefined } }
  | {
      type: "thread.erased";
      data: { cause: "owner" | "operator" | "retention"; upstreamThreadIds: string[] };
    }
  | {
      type: "alert";
      data: { alert: AlertKind; interruptId?: string | undefined; tools?: string[] | undefined };
    };

/** What `onEvent` gets, and the body of a webhook. It holds ids and outcomes, and never content. */
export type RelayEvent = EventBody & {
  /** The same each time the event is delivered, and also the `webhook-id` header. */
  id: string;
  /** When it happened, in ISO 8601. */
  timestamp: string;
  data: AuditScope;
};
