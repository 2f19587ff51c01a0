import { type Message, PROTOCOL_VERSION, type ResumeEntry, type RunAgentInput } from "@ag-ui/core";
import type { Admission } from "../admission/admit.ts";
import type { Answer } from "../admission/answers/judge.ts";
import { type JsonObject, member } from "../base/json.ts";
import { decodeEmbedded } from "../base/json-bounds.ts";
import type { Agent } from "../config/agent.ts";
import { withRecap } from "../protocol/history/recap.ts";
import { soundHistory } from "../protocol/history/sound.ts";
import { type Ledger, refusedCallIds, type Withdrawal } from "../protocol/ledger.ts";
import { callsOf } from "../protocol/tool-results.ts";
import { Transcript } from "../protocol/transcript.ts";
import { restoreUnknownFields } from "../protocol/unknown-fields.ts";
import { dialectOf, quotesHistory } from "../upstream/dialects/index.ts";
import { adkDialogs, isAdkDialog } from "./dialog-calls.ts";
import { answerAsResult } from "./paused-calls.ts";
import { langGraphCancel } from "./withdrawals.ts";

export interface AgentInputSources {
  threadId: string;
  runId: string;
  agent: Agent;
  admission: Admission;
  /** The agent's transcript, with this run's opening in it. */
  original: Transcript;
  /** The ledger before and after the run's opening. */
  before: Ledger;
  ledger: Ledger;
}

/** What the agent is sent: the relay's own history, and only what admission took from the client. */
export function agentInput(sources: AgentInputSources): RunAgentInput {
  const { threadId, runId, agent, admission, original, before } = sources;
  const isFreshThread = admission.rewind?.changesHistory;
  const answers = isFreshThread ? [] : admission.answers.filter(({ lock }) => lock.origin !== "relay");
  const unacknowledged = isFreshThread ? [] : before.unacknowledged;
  const results = answers.flatMap((answer) => answerAsResult(answer, agent) ?? []);
  const withdrawals = (before.withdrawals ?? []).filter(({ id }) => unacknowledged.includes(id));
  const command = commandFor(answers, withdrawals);
  const resume: ResumeEntry[] = [
    ...unacknowledged
      .filter((id) => !withdrawals.some((withdrawal) => withdrawal.id === id))
      .map((interruptId) => ({ interruptId, status: "cancelled" as const })),
    ...withdrawals.flatMap(({ id, payload, parallel }) =>
      parallel ? [] : { interruptId: id, status: "resolved" as const, payload },
    ),
    ...answers.filter((answer) => goesInResume(answer) && !answerAsResult(answer, agent)).map(resumeEntry),
  ];
  const resumes = resume.length > 0 || command !== undefined;
  return {
    threadId,
    runId,
    ...(resumes && before.interruptedRun ? { parentRunId: before.interruptedRun } : {}),
    protocolVersion: PROTOCOL_VERSION,
    state: original.state,
    messages: withAnswers(historyFor(sources), [...results, ...adkDialogs(answers.map(({ lock }) => lock))]),
    tools: admission.tools,
    context: admission.context,
    forwardedProps: {
      ...admission.forwardedProps,
      ...(command && { command }),
    },
    ...(resume.length > 0 ? { resume } : {}),
  };
}

function goesInResume(answer: Answer): boolean {
  const { parallel, origin, upstreamId, interrupt } = answer.lock;
  // CrewAI asks in the legacy form, under an id of its own, but takes the answer only from `resume`.
  return !parallel && (origin !== "legacy" || isCancel(answer) || upstreamId !== interrupt.id);
}

function commandFor(answers: Answer[], withdrawals: Withdrawal[]): JsonObject | undefined {
  const byId = [
    ...withdrawals.filter(({ parallel }) => parallel).map(({ id, payload }) => [id, payload]),
    ...answers.filter(({ lock }) => lock.parallel).map((it) => [it.lock.upstreamId, langGraphAnswer(it)]),
  ];
  if (byId.length > 0) return { resume: Object.fromEntries(byId) };
  const legacy = answers.find((answer) => answer.lock.origin === "legacy" && !isCancel(answer));
  return legacy && legacyCommand(legacy);
}

function langGraphAnswer(answer: Answer): unknown {
  return isCancel(answer) ? langGraphCancel(answer.lock) : (answer.payload ?? true);
}

function legacyCommand({ lock, payload }: Answer): JsonObject {
  const asked: unknown = lock.interrupt.metadata?.value;
  // Mastra finds its suspended run by the echo of its question. The client's own echo is never trusted.
  const wantsEcho = member(decodeEmbedded(asked), "type") === "mastra_suspend";
  return { resume: payload ?? true, ...(wantsEcho && { interruptEvent: asked }) };
}

function isCancel({ lock, decision, asCancel }: Answer): boolean {
  // ADK confirms on any payload that it does not know, "no" included.
  if (decision === "denied" && isAdkDialog(lock)) return true;
  return asCancel ?? decision === "cancelled";
}

function resumeEntry(answer: Answer): ResumeEntry {
  const interruptId = answer.lock.upstreamId;
  return isCancel(answer)
    ? { interruptId, status: "cancelled" }
    : { interruptId, status: "resolved", payload: answer.payload };
}

/** Answers go before a new question that came with them. */
function withAnswers(history: Message[], answers: Message[]): Message[] {
  return history.toSpliced(history.findLastIndex(({ role }) => role !== "user") + 1, 0, ...answers);
}

function historyFor({ agent, original, ledger }: AgentInputSources): Message[] {
  const omitted = new Set(ledger.summary?.omitted);
  const kept = original.messages.filter(({ id }) => !omitted.has(id));
  const place = original.messages.findIndex(({ id }) => omitted.has(id));
  const all = soundHistory(kept.toSpliced(Math.max(place, 0), 0, ...(ledger.summary?.messages ?? [])), {
    names: new Map(ledger.callNames),
    cutOff: new Set(ledger.cutOff),
    refused: new Set(refusedCallIds(ledger)),
  });
  const chosen =
    agent.history === "new" || dialectOf(agent).isPromptOnly ? onlyNew(all, ledger.undelivered) : all;
  // Copied, since the transcript changes its messages in place.
  const sent = new Transcript(chosen).messages.map(withErrorField).map(restoreUnknownFields);
  return quotesHistory(agent) ? withRecap(sent, ledger.undelivered) : sent;
}

/** An agent with its own memory gets a made-up result only along with the call that it answers. */
function onlyNew(history: Message[], undelivered: readonly string[]): Message[] {
  const ids = new Set(undelivered);
  const calls = new Set(
    history.flatMap((message) => (ids.has(message.id) ? callsOf(message) : []).map(({ id }) => id)),
  );
  return history.filter(
    (message) => ids.has(message.id) || (message.role === "tool" && calls.has(message.toolCallId)),
  );
}

function withErrorField(message: Message): Message {
  const error = member(message.metadata?.relay, "error");
  return message.role === "tool" && typeof error === "string" ? { ...message, error } : message;
}
