import type { AuditEntry } from "../config/audit-record.ts";
import type { EventBody } from "../config/events.ts";

const CODE = /^[\w.:-]{1,64}$/;

/** An agent may put any text in an error's code, and what leaves the relay must hold no content. */
export function errorCodeOf(code = ""): string {
  return CODE.test(code) ? code : "agent_error";
}

/** The event that webhooks get for an audit record, if there is one. */
export function eventOfRecord(entry: AuditEntry): EventBody | undefined {
  switch (entry.type) {
    case "run":
    case "dequeued":
      if (entry.type === "run" && entry.suggestion) return undefined;
      return {
        type: "run.ended",
        data: {
          status: entry.status,
          code: entry.code && errorCodeOf(entry.code),
        },
      };
    case "erasure":
      return {
        type: "thread.erased",
        data: { cause: entry.cause, upstreamThreadIds: entry.upstreamThreadIds },
      };
    case "alert":
      // Two receivers that are down would otherwise go on reporting each other.
      if (entry.alert === "delivery_abandoned") return undefined;
      return {
        type: "alert",
        data: { alert: entry.alert, interruptId: entry.interruptId, tools: entry.tools },
      };
    default:
      return undefined;
  }
}
