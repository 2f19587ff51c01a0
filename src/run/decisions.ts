import type { Answer, SettledAnswer } from "../admission/answers/judge.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { decidedCalls } from "../protocol/decided-calls.ts";
import { agentCallId } from "../protocol/history/ids.ts";
import { type Ledger, lockedCalls } from "../protocol/ledger.ts";
import type { ApprovalToSign } from "../upstream/request.ts";
import type { RunSummary } from "../wire/runs.ts";
import { votesOf } from "./approval-views.ts";

/** Agents choose these names and ids, and a run's record must fit in a row. */
const SUMMARY = { decisions: 200, chars: 256 };

/** An answer, with one call that it decides as the agent is about to make it. */
export interface CallDecision extends ApprovalToSign {
  answer: SettledAnswer;
  /** The tool as clients were shown it, for when the call cannot be found. */
  toolName: string | undefined;
  edited: boolean;
  /** Whether the assertion vouches for it. A withheld call is the app's to run, so the agent gets no approval. */
  signed: boolean;
}

/** Call it after the run's opening, which puts an approved frontend call back in the agent's transcript. */
export function decisionsOf(
  answers: readonly SettledAnswer[],
  conversation: Conversation,
  { callNames }: Ledger,
): CallDecision[] {
  return answers.flatMap((answer) => {
    const { lock, payload, stored } = answer;
    const signed = answer.signed === true && !lock.withheld;
    const calls = decidedCalls(lock, answer, conversation);
    const approvers = stored.request?.votes
      .filter(({ decision }) => decision === "approve")
      .map(({ subject, authTime }) => ({ sub: subject, auth_time: authTime }));
    return lockedCalls(lock).map(({ tool: shown, toolCallId: id }, index) => ({
      interruptId: lock.upstreamId,
      toolCallId: id && agentCallId(id, new Map(callNames)),
      tool: calls[index],
      payload,
      approvers: approvers?.length ? approvers : undefined,
      answer,
      signed,
      toolName: shown?.name,
      edited: Boolean(answer.edits?.[index]),
    }));
  });
}

/** Which gated results may follow an answer. A denied call gets a result too, which says that it was denied. */
export function allowedResultsFor(
  { lock, decision }: Answer,
  conversation: Conversation,
  { cutOff }: Ledger,
): (string | null)[] {
  if (lock.origin === "relay") return [];
  return lockedCalls(lock).flatMap(({ toolCallId, tool }) => {
    if (toolCallId !== undefined) return [toolCallId];
    if (decision === "approved") return [null];
    // A refusal may be reported for each call that waits, or for the one that was yet to be streamed.
    const waiting = conversation.unansweredCalls.flatMap(({ id }) => (cutOff.includes(id) ? [] : id));
    return tool && waiting.length === 0 ? [null] : waiting;
  });
}

/** What a run's record keeps of its decisions: no arguments, no payload and no comments. */
export function summariseDecisions(answers: readonly SettledAnswer[]): RunSummary["decisions"] {
  const cut = (text: string | undefined): string | undefined => text?.slice(0, SUMMARY.chars);
  const calls = answers.flatMap(({ lock, stored: { outcome, request } }) =>
    lockedCalls(lock).map(({ toolCallId, tool }) => ({
      interruptId: lock.interrupt.id.slice(0, SUMMARY.chars),
      decision: outcome,
      toolCallId: cut(toolCallId),
      tool: cut(tool?.name),
      votes:
        request &&
        votesOf(request).map(({ comment: _comment, ...vote }) => ({
          ...vote,
          subject: vote.subject.slice(0, SUMMARY.chars),
        })),
    })),
  );
  return calls.slice(0, SUMMARY.decisions);
}
