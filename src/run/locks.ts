import type { Interrupt, RunFinishedEvent, ToolCall } from "@ag-ui/core";
import { randomHex } from "../base/digest.ts";
import { parseJson } from "../base/json.ts";
import { type Limits, overLimit } from "../config/limits.ts";
import type { Filters } from "../guard/filters.ts";
import { guardInterrupt } from "../guard/payloads.ts";
import type { Conversation } from "../protocol/conversation.ts";
import type { Ledger, Lock } from "../protocol/ledger.ts";
import { invalidUpstream } from "../upstream/repairs.ts";

const INTERRUPT_ID_CHARS = 1024;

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

export interface LockSources {
  finish: RunFinishedEvent;
  legacyInterrupts: readonly unknown[];
  /** Gated frontend calls that wait to be shown. */
  withheld: readonly ToolCall[];
  conversation: Conversation;
  ledger: Ledger;
  filters: Filters;
  limits: Limits;
}

/** The locks that a finished run leaves: the agent's interrupts, and one for each withheld call they omit. */
export function raiseLocks(sources: LockSources): Lock[] {
  const { finish, legacyInterrupts, withheld, limits } = sources;
  const declared = finish.outcome?.type === "interrupt" ? finish.outcome.interrupts : [];
  const legacy = declared.length === 0 && legacyInterrupts.length > 0 ? [fromLegacy(legacyInterrupts)] : [];
  const unasked = withheld.filter(({ id }) => !declared.some(({ toolCallId }) => toolCallId === id));
  if (declared.length + unasked.length > limits.interrupts)
    throw overLimit("The number of interrupts", limits, "interrupts");
  if (declared.some(({ id }) => id.length > INTERRUPT_ID_CHARS)) {
    throw invalidUpstream(`an interrupt id of more than ${INTERRUPT_ID_CHARS} characters`);
  }
  const locks = [
    ...declared.map((interrupt) => lockFor(interrupt, "agent", sources)),
    ...legacy.map((interrupt) => lockFor(interrupt, "legacy", sources)),
    ...unasked.map((call) => lockFor(askAbout(call), "relay", sources)),
  ];
  if (new Set(locks.map((lock) => lock.interrupt.id)).size < locks.length)
    throw invalidUpstream("two interrupts with one id");
  return locks;
}

/** The legacy form takes a single answer, however many questions came. */
function fromLegacy(values: readonly unknown[]): Interrupt {
  const [first] = values;
  const isProse = values.length === 1 && typeof first === "string" && parseJson(first) === undefined;
  return {
    id: `legacy-${randomHex(12)}`,
    reason: "on_interrupt",
    ...(isProse ? { message: first } : {}),
    metadata: { value: values.length === 1 ? first : values },
  };
}

function askAbout(call: ToolCall): Interrupt {
  return {
    id: `approval-${randomHex(12)}`,
    reason: "tool_call",
    message: `Allow ${call.function.name}?`,
    toolCallId: call.id,
    responseSchema: APPROVAL_SCHEMA,
  };
}

function lockFor(
  raised: Interrupt,
  origin: Lock["origin"],
  { conversation, ledger, filters, withheld }: LockSources,
): Lock {
  const { toolCallId } = raised;
  const call = toolCallId === undefined ? undefined : conversation.currentCall(toolCallId)?.function;
  const tool = call && {
    name: call.name,
    arguments: filters.at("approvals").redactor.text(call.arguments, "data"),
  };
  const isWithheld = withheld.some(({ id }) => id === toolCallId);

  const interrupt = { ...guardInterrupt(raised, filters), id: publicInterruptId(raised.id, ledger) };
  // Hosts draw their approval dialog from `metadata.relay`, so the agent gets no say in it.
  if (tool) interrupt.metadata = { ...interrupt.metadata, relay: { tool } };
  else delete interrupt.metadata?.relay;
  if (isWithheld) delete interrupt.toolCallId;
  return { interrupt, origin, upstreamId: raised.id, toolCallId, tool, withheld: isWithheld };
}
