// The answers in a posted run, in `resume` or in an older form, matched to the open interrupts. Each goes on to owner.ts.
import type { ResumeEntry, RunAgentInput } from "@ag-ui/core";
import { quote, RelayError } from "../../base/errors.ts";
import { jsonEqual, member, parseJson } from "../../base/json.ts";
import { decodeEmbedded } from "../../base/json-bounds.ts";
import {
  interruptExpiry,
  type Ledger,
  type Lock,
  storedAnswer,
  unansweredInterrupts,
} from "../../protocol/ledger.ts";
import type { StoredAnswer } from "../../protocol/stored-answers.ts";
import { isStale, type ThreadView, trailingUserMessages } from "../messages.ts";
import type { Judging, SettledAnswer } from "./judge.ts";
import { inLangChainForm } from "./langchain.ts";
import { type AnswerChange, alreadySpent, takeAnswer, voidAnswer } from "./owner.ts";

/** LangGraph's older way to answer: a payload with no interrupt id. */
export function legacyAnswer(input: Pick<RunAgentInput, "forwardedProps">): unknown {
  return member(member(input.forwardedProps, "command"), "resume") ?? undefined;
}

/**
 * The request's answers in one form, without those that no longer decide anything. Refuses a second answer to
 * any interrupt.
 */
export function liveAnswers(input: RunAgentInput, thread: ThreadView): ResumeEntry[] {
  if (!input.resume?.length) return fromLegacyForm(input, thread);
  const spentById = new Map(thread.ledger.spent.map((lock) => [lock.id, lock]));
  return input.resume.filter((entry) => {
    const spent = spentById.get(entry.interruptId);
    // A stock client still holds the interrupt after a failed run, and can only cancel it.
    if (spent && entry.status === "resolved") throw alreadySpent(spent);
    return !spent;
  });
}

function fromLegacyForm(input: RunAgentInput, { ledger, conversation }: ThreadView): ResumeEntry[] {
  const payload = legacyAnswer(input);
  if (payload === undefined) return [];
  const lock = ledger.locks.find(
    ({ origin, alsoAsked, parallel }) => origin === "legacy" || alsoAsked || parallel,
  );
  const spent = ledger.spent.findLast(({ origin, alsoLegacy }) => origin === "legacy" || alsoLegacy);
  // Some clients repeat their properties on later turns. With something new beside it, it is no answer.
  const bringsNews =
    trailingUserMessages(input.messages, conversation).length > 0 ||
    (!lock &&
      input.messages.some(
        (message) => message.role === "tool" && ledger.pendingCalls.includes(message.toolCallId),
      ));
  if (bringsNews) return [];
  if (lock?.parallel) return fromAnswerMap(payload, ledger);
  // This form has no interrupt id. An out-of-date device is recognised by its old transcript, or by its echo of
  // another question.
  if (lock && !echoesAnotherQuestion(input, lock) && !(spent && isStale(input.messages, conversation))) {
    return [{ interruptId: lock.interrupt.id, status: "resolved", payload }];
  }
  if (spent) throw alreadySpent(spent);
  return [];
}

/** LangGraph's answer to several interrupts. One answer for them all would approve what the user never saw. */
function fromAnswerMap(payload: unknown, { locks }: Ledger): ResumeEntry[] {
  const map = decodeEmbedded(payload);
  return locks.flatMap(({ parallel, interrupt, upstreamId }) => {
    const key = [interrupt.id, upstreamId].find((id) => parallel && member(map, id) !== undefined);
    return key ? [{ interruptId: interrupt.id, status: "resolved" as const, payload: member(map, key) }] : [];
  });
}

function echoesAnotherQuestion(input: RunAgentInput, { interrupt, alsoAsked }: Lock): boolean {
  const decoded = (value: unknown): unknown =>
    typeof value === "string" ? (parseJson(value) ?? value) : value;
  const echo = member(member(input.forwardedProps, "command"), "interruptEvent");
  const asked: unknown = alsoAsked ?? interrupt.metadata?.value;
  const questions = Array.isArray(asked) ? [asked, ...asked] : [asked];
  return echo !== undefined && !questions.some((question) => jsonEqual(decoded(echo), decoded(question)));
}

export interface Answering extends Judging {
  hasNewUserMessage: boolean;
  /** Whether the client asks that expired interrupts be cancelled for it. */
  cancelsExpired?: boolean;
}

/** One answer for every open lock, and what the request did to bring that about. */
export interface Answered {
  answers: SettledAnswer[];
  changes: AnswerChange[];
}

/** Every run comes through here. A lock's stored answer counts, and a lock with none refuses the run. */
export function answerLocks(entries: ResumeEntry[], answering: Answering): Answered {
  const { ledger } = answering;
  const { locks } = ledger;
  const details = { interrupts: unansweredInterrupts(ledger) };
  const byId = new Map<string, ResumeEntry>();
  for (const entry of entries) {
    const id = entry.interruptId;
    const problem = byId.has(id)
      ? "twice"
      : !locks.some((lock) => lock.interrupt.id === id) && "but it is not open";
    if (problem)
      throw new RelayError("invalid_resume", `resume answers the interrupt ${quote(id)} ${problem}.`, {
        details,
      });
    byId.set(id, entry);
  }
  const movesOn = answering.hasNewUserMessage || ledger.answers.length > 0;
  const given = locks.map((lock) => {
    const interruptId = lock.interrupt.id;
    const stored = storedAnswer(ledger, interruptId);
    const isExpired = interruptExpiry(lock) <= answering.now;
    const needsNoAnswer = movesOn ? lock.suppressed || isExpired : answering.cancelsExpired && isExpired;
    if (!stored && !byId.has(interruptId) && !needsNoAnswer) {
      throw new RelayError(
        "interrupt_pending",
        `Answer or cancel the interrupt ${quote(interruptId)} in resume first.`,
        { details },
      );
    }
    return { lock, stored, entry: byId.get(interruptId) };
  });
  const changes: AnswerChange[] = [];
  const answers = given.flatMap(({ lock, stored: before, entry }) => {
    const change = changeBy(entry, lock, before, answering);
    if (change) changes.push(change);
    const stored = change?.after ?? before;
    return stored ? inLangChainForm({ lock, ...stored.verdict, stored }) : [];
  });
  return { answers, changes };
}

function changeBy(
  entry: ResumeEntry | undefined,
  lock: Lock,
  stored: StoredAnswer | undefined,
  judging: Judging,
): AnswerChange | undefined {
  if (!entry) {
    if (stored) return undefined;
    // It has expired or was suppressed, so the relay cancels it in nobody's name.
    const cancel = takeAnswer(lock, { interruptId: lock.interrupt.id, status: "cancelled" }, judging);
    return cancel && { ...cancel, by: undefined };
  }
  // A stock client must answer every interrupt that it holds, even one that has a stored answer, and may only be able
  // to cancel it. That withdraws a stored yes, and leaves any other answer as it is.
  if (stored && entry.status === "cancelled")
    return stored.verdict.decision === "approved"
      ? voidAnswer(lock, stored, "withdrawn", judging.caller)
      : undefined;
  return takeAnswer(lock, entry, judging);
}
