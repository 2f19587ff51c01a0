import type { Answer } from "../admission/approvals.ts";
import { parseArguments } from "../protocol/assertion.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { agentCallId } from "../protocol/history/ids.ts";
import { type Ledger, lockedCalls } from "../protocol/ledger.ts";
import type { Approval } from "../upstream/request.ts";
import type { RunSummary } from "../wire/runs.ts";

/** Agents choose these names and ids, and a run's record must fit in a row. */
const SUMMARY = { decisions: 200, chars: 256 };

/** An answer, with one call that it decides as the agent is about to make it. */
export interface Decision extends Approval {
  answer: Answer;
  /** The tool as clients were shown it, for when the call cannot be found. */
  toolName: string | undefined;
  edited: boolean;
  /** Whether the assertion vouches for it. A withheld call is the app's to run, so the agent gets no approval. */
  signed: boolean;
}

/** Call it after the run's opening, which puts an approved frontend call back in the agent's transcript. */
export function decisionsOf(
  answers: readonly Answer[],
  conversation: Conversation,
  { callNames }: Ledger,
): Decision[] {
  return answers.flatMap((answer) => {
    const { lock, payload } = answer;
    const signed = answer.signed === true && !lock.withheld;
    return lockedCalls(lock).map(({ tool: shown, toolCallId: id, described }, index) => {
      const call =
        described === undefined
          ? shown && conversation.currentCall(id ?? "")?.function
          : shown && { name: shown.name, arguments: described };
      const edit = answer.edits?.[index];
      // The interrupt may have asked "From which account?", and the answer "savings" must not approve a
      // payment.
      const isGuess = lock.inferred && answer.isUnclear;
      const tool =
        call && !isGuess ? { name: call.name, arguments: edit ?? parseArguments(call.arguments) } : undefined;
      const approval = {
        interruptId: lock.upstreamId,
        toolCallId: id && agentCallId(id, new Map(callNames)),
        tool,
        payload,
      };
      return { ...approval, answer, signed, toolName: shown?.name, edited: edit !== undefined };
    });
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

/** What a run's record keeps of its decisions: no arguments, and no payload. */
export function summariseDecisions(answers: readonly Answer[]): RunSummary["decisions"] {
  const cut = (text: string | undefined): string | undefined => text?.slice(0, SUMMARY.chars);
  const calls = answers.flatMap(({ lock, decision, isUnclear }) =>
    lockedCalls(lock).map(({ toolCallId, tool }) => ({
      interruptId: lock.interrupt.id.slice(0, SUMMARY.chars),
      decision: isUnclear ? ("unclear" as const) : decision,
      toolCallId: cut(toolCallId),
      tool: cut(tool?.name),
    })),
  );
  return calls.slice(0, SUMMARY.decisions);
}
