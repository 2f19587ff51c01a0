import type { Interrupt, RunFinishedEvent, ToolCall } from "@ag-ui/core";
import { expectedApprovers } from "../admission/answers/rules.ts";
import type { JsonObject } from "../base/json.ts";
import { declaredTools, isGated } from "../config/agent.ts";
import { type Limits, overLimit } from "../config/limits.ts";
import { holdsCredentialForm, WITHHELD_QUESTION } from "../guard/credential-forms.ts";
import type { Filters } from "../guard/filters.ts";
import { guardInterrupt, guardLegacyQuestion } from "../guard/payloads.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { agentId, distinctId } from "../protocol/history/ids.ts";
import {
  type Ledger,
  type LegacyInterrupt,
  type Lock,
  type LockedCall,
  refusedCallIds,
} from "../protocol/ledger.ts";
import { invalidUpstream } from "../upstream/repairs.ts";
import { type Tie, tieInterrupts } from "./interrupt-ties.ts";
import type { InventedIds } from "./invented-ids.ts";
import { areParallel, INTERRUPT_ID_CHARS, legacyQuestions, type Question } from "./legacy-interrupts.ts";

const APPROVAL_SCHEMA = {
  type: "object",
  properties: { approved: { type: "boolean" }, editedArgs: { type: "object" } },
  required: ["approved"],
};

/**
 * The id that clients get for an interrupt. One the thread has seen before is replaced, so that a stale
 * device's answer to the old interrupt cannot approve the new one.
 */
export function publicInterruptId(id: string, { spent }: Ledger): string {
  let fresh = id;
  while (spent.some((lock) => lock.id === fresh)) fresh = `${fresh}~${spent.length}`;
  return fresh;
}

/** An interrupt that stays untied, since under `key` it shows something else than the call of `tool` that waits. */
export interface Contradiction {
  interruptId: string;
  tool: string;
  key: string;
}

export interface LockSources {
  finish: RunFinishedEvent;
  legacyInterrupts: readonly LegacyInterrupt[];
  /** Gated frontend calls that wait to be shown. */
  withheld: readonly ToolCall[];
  /** The agent's own calls that may yet get a result. */
  waiting: readonly ToolCall[];
  conversation: Conversation;
  ledger: Ledger;
  filters: Filters;
  limits: Limits;
  ids: InventedIds;
  onContradiction(found: Contradiction): void;
}

/** The locks that a finished run leaves: the agent's interrupts, and one for each withheld call they omit. */
export function raiseLocks(sources: LockSources): Lock[] {
  const { finish, legacyInterrupts, withheld, filters, limits } = sources;
  const declared = finish.outcome?.type === "interrupt" ? finish.outcome.interrupts : [];
  const unasked = withheld.filter(({ id }) => !declared.some(({ toolCallId }) => toolCallId === id));
  if (declared.length + unasked.length > limits.interrupts)
    throw overLimit("The number of interrupts", limits, "interrupts");
  if (declared.some(({ id }) => id.length > INTERRUPT_ID_CHARS)) {
    throw invalidUpstream(`an interrupt id of more than ${INTERRUPT_ID_CHARS} characters`);
  }
  // Mastra and LangGraph can ask one question in both forms, and the client may answer in either.
  const alsoAsked = declared.length === 1 ? legacyInterrupts.map(({ value }) => value) : [];
  const origin = declared.length > 0 ? "agent" : "legacy";
  const questions: Question[] =
    origin === "legacy"
      ? legacyQuestions(legacyInterrupts, filters.agent, sources.ids)
      : declared.map((it) => ({ interrupt: it, upstreamId: it.id, values: [it.metadata, ...alsoAsked] }));
  const ties = tiesFor(questions, sources);
  const isParallel = areParallel(questions, filters.agent);
  const locks = [
    ...questions.map(({ interrupt, upstreamId }, index) => ({
      ...agentLock(interrupt, origin, ties[index] ?? [], alsoAsked, sources),
      upstreamId,
      ...(isParallel && { parallel: true as const }),
    })),
    ...unasked.map((call) => lockFor(askAbout(call, sources.ids), "relay", [], sources)),
  ];
  if (new Set(locks.map((lock) => lock.interrupt.id)).size < locks.length)
    throw invalidUpstream("two interrupts with one id");
  return locks.map((lock) => withApprovers(lock, sources));
}

/** Lets a dialog say beforehand that the owner's yes will not be enough. */
function withApprovers(lock: Lock, { filters, conversation }: LockSources): Lock {
  const approvers = expectedApprovers(lock, filters.agent.approvals, conversation);
  if (approvers.length === 0) return lock;
  const { metadata } = lock.interrupt;
  const relay = { ...metadata?.relay, approvers };
  return { ...lock, interrupt: { ...lock.interrupt, metadata: { ...metadata, relay } } };
}

function tiesFor(questions: Question[], sources: LockSources): Tie[][] {
  const { waiting, withheld, conversation, ledger, filters, limits } = sources;
  const { agent } = filters;
  if (questions.length === 0 || questions.some(({ isShared }) => isShared)) return [];
  const frontend = [
    ...ledger.offeredTools,
    ...ledger.withheldTools,
    ...declaredTools(agent).map(({ name }) => name),
  ];
  const madeNow = new Set(conversation.callsInFlight.map(({ id }) => id));
  const ties = tieInterrupts(
    questions.map(({ interrupt, values }) => ({ toolCallId: interrupt.toolCallId, values })),
    {
      waiting,
      refused: refusedCallIds(ledger).filter((id) => !madeNow.has(id)),
      isGated: (tool) => isGated(agent, tool),
      isFrontend: (tool) => frontend.includes(tool),
      onContradiction: (index, call, key) =>
        sources.onContradiction({
          interruptId: publicInterruptId(questions[index]?.interrupt.id ?? "", ledger),
          tool: call.function.name,
          key: filters.at("approvals").redactor.text(key, "prose"),
        }),
    },
  );
  // Each becomes a claim of the assertion, which must fit in a header.
  if (ties.flat().length > limits.interrupts) return [];
  return ties.map((tied, index) =>
    withheld.some(({ id }) => id === questions[index]?.interrupt.toolCallId) ? [] : tied,
  );
}

function agentLock(
  raised: Interrupt,
  origin: Lock["origin"],
  ties: Tie[],
  alsoAsked: readonly unknown[],
  sources: LockSources,
): Lock {
  const { filters } = sources;
  const suppressed = holdsCredentialForm([raised, ...alsoAsked], filters);
  if (suppressed) filters.onSurfaceRefusal("credential_form");
  const lock = lockFor(suppressed ? noticeFor(raised) : raised, origin, ties, sources);
  if (suppressed) lock.suppressed = true;
  if (alsoAsked.length > 0) lock.alsoAsked = alsoAsked.map((value) => guardLegacyQuestion(value, filters));
  return lock;
}

function noticeFor({ id, reason, toolCallId, subagentRunId }: Interrupt): Interrupt {
  const metadata = reason === "on_interrupt" ? { value: WITHHELD_QUESTION } : undefined;
  return { id, reason, message: WITHHELD_QUESTION, toolCallId, subagentRunId, metadata };
}

/** The relay's own interrupt, for a gated call that the agent did not ask about. */
export function askAbout(
  call: ToolCall,
  ids: InventedIds,
  responseSchema: JsonObject = APPROVAL_SCHEMA,
): Interrupt {
  return {
    id: ids.next("approval"),
    reason: "tool_call",
    message: `Allow ${call.function.name}?`,
    toolCallId: call.id,
    responseSchema,
  };
}

function lockFor(raised: Interrupt, origin: Lock["origin"], ties: Tie[], sources: LockSources): Lock {
  const { ledger, filters, withheld } = sources;
  const calls = ties.map((tie) => tiedCall(tie, sources));
  const call = calls.length > 1 ? {} : (calls[0] ?? namedCall(raised, sources));
  const isWithheld = withheld.some(({ id }) => id === raised.toolCallId);

  const interrupt = { ...guardInterrupt(raised, filters), id: publicInterruptId(raised.id, ledger) };
  // Apps draw their approval dialog from `metadata.relay`, so the agent must not be able to set it.
  const relay = calls.length > 1 ? { tools: calls.map(({ tool }) => tool) } : call.tool && { tool: call.tool };
  if (relay) interrupt.metadata = { ...interrupt.metadata, relay };
  else delete interrupt.metadata?.relay;
  if (isWithheld) delete interrupt.toolCallId;
  const lock: Lock = { interrupt, origin, upstreamId: raised.id, ...call, withheld: isWithheld };
  if (calls.length > 0) lock.inferred = true;
  if (calls.length > 1) lock.batch = calls;
  return lock;
}

function namedCall({ toolCallId }: Interrupt, { conversation, filters }: LockSources): LockedCall {
  const call = toolCallId === undefined ? undefined : conversation.currentCall(toolCallId)?.function;
  return { toolCallId, tool: call && { name: call.name, arguments: shownArguments(call.arguments, filters) } };
}

function tiedCall(
  { id, name, arguments: given, isStreamed }: Tie,
  { conversation, filters }: LockSources,
): LockedCall {
  const shown = shownArguments(given, filters);
  if (isStreamed) return { toolCallId: id, tool: { name, arguments: shown } };
  return {
    // The id that it will have once it is streamed, since an earlier call may have had the agent's.
    toolCallId: id && distinctId(agentId(id), (taken) => conversation.original.call(taken) !== undefined),
    // A tool name read from an interrupt's value could be any text, even a secret.
    tool: { name: filters.at("approvals").redactor.text(name, "prose"), arguments: shown },
    described: filters.agent.keepOriginals ? given : shown,
  };
}

function shownArguments(text: string, filters: Filters): string {
  return filters.at("approvals").redactor.text(text, "data");
}
