// What others learn of a thread: receipts for its tenant, and events for webhooks. Neither holds its content.
import type { AnswerChange } from "../admission/answers/owner.ts";
import { namesCall, rulesFor } from "../admission/answers/rules.ts";
import { digestJson } from "../base/digest.ts";
import { type JsonObject, member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import type { EventBody } from "../config/events.ts";
import { parseArguments } from "../protocol/assertion.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { type DecidedCall, decidedCalls, mayIgnoreEdits } from "../protocol/decided-calls.ts";
import { interruptExpiry, type Lock, lockedTools } from "../protocol/ledger.ts";
import type { UnchainedReceipt } from "../protocol/receipts.ts";
import { isPending } from "../protocol/stored-answers.ts";
import { approvalId, needsOf, type ThreadLabel } from "./approval-views.ts";
import { bounded } from "./audit.ts";

/** A longer value of a recorded field is kept as its hash. */
const RECORDED_CHARS = 1024;

/** A run has ended by asking its owner. */
export function ownerAsked(lock: Lock): EventBody {
  const { id: interruptId } = lock.interrupt;
  const expiry = interruptExpiry(lock);
  const expiresAt = Number.isFinite(expiry) ? new Date(expiry).toISOString() : undefined;
  const data = { awaiting: "owner", interruptId, tools: bounded(lockedTools(lock)), expiresAt } as const;
  return { type: "approval.requested", data };
}

/** Undefined for a yes that leaves others to come. */
export function eventOfChange(thread: ThreadLabel, { lock, by, after }: AnswerChange): EventBody | undefined {
  const { interruptId, outcome: decision, request } = after;
  const about = { interruptId, tools: bounded(lockedTools(lock)) };
  const id = approvalId(thread, interruptId);
  if (request && isPending(after)) {
    if (by?.role === "approver") return undefined;
    const expiresAt = new Date(request.expiresAt).toISOString();
    const data = {
      ...about,
      awaiting: "approvers",
      approvalId: id,
      needs: needsOf(request),
      expiresAt,
    } as const;
    return { type: "approval.requested", data };
  }
  const votes = request?.votes.map((vote) => ({ subject: vote.subject, decision: vote.decision }));
  const exempt = (decision === "approved" && votes?.length === 0) || undefined;
  return { type: "approval.decided", data: { ...about, decision, approvalId: request && id, votes, exempt } };
}

export interface ReceiptSources {
  thread: ThreadLabel;
  agent: Agent | undefined;
  conversation: Conversation;
  now: number;
}

/** One for each call that the change decides, or one with no tool. The outbox gives each its `jti`. */
export function receiptsOf(
  { lock, by, decision, after }: AnswerChange,
  { thread, agent, conversation, now }: ReceiptSources,
): Omit<UnchainedReceipt, "jti">[] {
  const rules = rulesFor(lock, agent?.approvals ?? []);
  const fieldsOf = (call: DecidedCall): string[] =>
    rules.flatMap((rule) => (namesCall(rule, lock, call) ? rule.record : []));
  const originals = mayIgnoreEdits(lock, after.verdict) ? decidedCalls(lock, {}, conversation) : [];
  return decidedCalls(lock, after.verdict, conversation).map((call, index) => ({
    iat: Math.floor(now / 1000),
    role: by?.role ?? "relay",
    sub: by && (by.caller.actor ?? by.caller).subject,
    scopes: by?.caller.scopes,
    auth_time: by?.caller.authTime,
    requester: thread.owner.subject,
    decision,
    outcome: after.outcome,
    agent: thread.agent,
    thread: thread.threadId,
    interrupt: after.interruptId,
    approval: after.request && approvalId(thread, after.interruptId),
    tool: call && bounded([call.name])[0],
    arguments_sha256: call ? digestJson(call.arguments) : after.request?.argumentsSha256,
    original_sha256: originals[index] && digestJson(originals[index].arguments),
    record: call && recorded(call, fieldsOf(call)),
  }));
}

/** From the arguments as they were shown, so that what the guard hides stays hidden. */
function recorded({ shown }: DecidedCall, fields: string[]): JsonObject | undefined {
  if (fields.length === 0) return undefined;
  const args = parseArguments(shown);
  const entries = fields.flatMap((field) => {
    const value = member(args, field);
    if (value === undefined) return [];
    return [[field, JSON.stringify(value).length > RECORDED_CHARS ? { sha256: digestJson(value) } : value]];
  });
  return Object.fromEntries(entries);
}
