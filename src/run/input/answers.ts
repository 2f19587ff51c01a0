// `guard.input` on answers to interrupts. An answer is redacted only where that cannot change what is approved.
import type { ResumeEntry, RunAgentInput } from "@ag-ui/core";
import { editsIn, readAnswer } from "../../admission/answers/meaning.ts";
import { answerDigest } from "../../admission/answers/owner.ts";
import { legacyAnswer, liveAnswers } from "../../admission/answers/resume.ts";
import { namesInterrupt } from "../../admission/answers/rules.ts";
import type { ThreadView } from "../../admission/messages.ts";
import { quote } from "../../base/errors.ts";
import { decodeEmbedded } from "../../base/json-bounds.ts";
import { schemaViolation } from "../../base/json-schema.ts";
import type { Agent } from "../../config/agent.ts";
import { type Guarded, type InputGuard, inputRefused } from "../../guard/input-guard.ts";
import { type Ledger, type Lock, lockedCalls, lockedTools, openLock } from "../../protocol/ledger.ts";

/** Every answer in a request, even one that decides nothing: all go into the hash by which a repost is known. */
export function redactAnswers(guard: InputGuard, sent: RunAgentInput, { ledger }: ThreadView): RunAgentInput {
  const legacy = legacyAnswer(sent);
  const command = legacy !== undefined && {
    command: { ...sent.forwardedProps.command, resume: redactPayload(guard, legacy, ledger).value },
  };
  return {
    ...sent,
    resume: sent.resume?.map((entry) => redactEntry(guard, entry, ledger)),
    forwardedProps: { ...sent.forwardedProps, ...command },
  };
}

/** Refuses the request if one of its answers may not go redacted. Returns the rules that changed the others. */
export function requireAllowedAnswers(
  guard: InputGuard,
  sent: RunAgentInput,
  thread: ThreadView,
  agent: Agent,
): string[] {
  return liveAnswers(sent, thread).flatMap((entry) => guardAnswer(guard, entry, thread.ledger, agent).rules);
}

/** One answer, redacted or refused. */
export function guardAnswer(
  guard: InputGuard,
  entry: ResumeEntry,
  ledger: Ledger,
  agent: Agent,
): Guarded<ResumeEntry> {
  const { interruptId, status } = entry;
  const { value: payload, rules } = redactPayload(guard, entry.payload, ledger);
  const value = { ...entry, payload };
  const lock = openLock(ledger, interruptId);
  // Admission refuses an answer to no interrupt, and ignores a cancel's payload.
  if (rules.length === 0 || !lock || status === "cancelled") return { value, rules: [] };
  const subject = `The answer to ${quote(interruptId)}`;
  if (guard.rejects) throw inputRefused("invalid_resume", subject, rules, { interruptId });
  if (isRedactable(lock, entry.payload, payload, agent)) return { value, rules };
  const advice = "Redacting it could change what is approved. Answer without it, or cancel the interrupt.";
  throw inputRefused("invalid_resume", subject, rules, { interruptId }, advice);
}

/** A no may be redacted, and so may the answer to an ordinary question, which is about no call and has no rule. */
function isRedactable(lock: Lock, sent: unknown, redacted: unknown, { approvals }: Agent): boolean {
  const { meaning } = readAnswer(sent);
  const schema = lock.interrupt.responseSchema;
  if (meaning !== readAnswer(redacted).meaning || editsIn(sent).length > 0) return false;
  if (schema && schemaViolation(schema, redacted)) return false;
  const isQuestion = lockedTools(lock).length === 0 && !approvals.some((rule) => namesInterrupt(rule, lock));
  return meaning === "no" || (meaning === "unclear" && isQuestion);
}

function redactEntry(guard: InputGuard, entry: ResumeEntry, ledger: Ledger): ResumeEntry {
  return { ...entry, payload: redactPayload(guard, entry.payload, ledger).value };
}

/** What the agent itself proposed is spared, so that an edit of the amount can restate the payee's account. */
function redactPayload(guard: InputGuard, payload: unknown, { locks, spent }: Ledger): Guarded<unknown> {
  const unchanged = { value: payload, rules: [] };
  const asked = (): unknown =>
    locks.map((lock) => [
      lock.interrupt,
      decodeEmbedded(lock.interrupt.metadata?.value),
      lockedCalls(lock).map(({ tool }) => decodeEmbedded(tool?.arguments)),
    ]);
  const guarded = guard.value(payload, asked);
  if (guarded.value === payload) return unchanged;
  // Some clients send an answer as JSON text. Only text that its value accounts for in full is judged by that value.
  const decoded = decodeEmbedded(payload);
  if (JSON.stringify(decoded) === payload && guard.value(decoded, asked).value === decoded) return unchanged;
  // A retry must hash as the first try did, though the interrupt that spared its values has gone.
  const digest = answerDigest({ interruptId: "", status: "resolved", payload });
  return spent.some((lock) => lock.digest === digest) ? unchanged : guarded;
}
