import { type Event, EventType, type RunFinishedEvent } from "@ag-ui/core";
import type { Conversation } from "../protocol/conversation.ts";
import { agentCallId, agentId, type CallNames, distinctId } from "../protocol/history/ids.ts";
import type { Ledger } from "../protocol/ledger.ts";
import { callsOf } from "../protocol/tool-results.ts";

/**
 * Some agents number their calls and messages afresh in each turn. Clients would write the new ones over the
 * old, so an id that comes round again is replaced, in this event and in all that refer to it.
 */
export class DistinctIds {
  readonly #conversation: Conversation;
  /** Calls of earlier runs that are over, whether they have a result or not. */
  readonly #closed: ReadonlySet<string>;
  /** Messages that a user message or a tool result has followed. Text added to one would appear above that. */
  readonly #settled: ReadonlySet<string>;
  /** From the agent's id to the public one of its latest use. */
  readonly #calls = new Map<string, string>();
  readonly #messages = new Map<string, string>();
  readonly #names: Map<string, string>;
  readonly #streamed = new Set<string>();

  constructor(conversation: Conversation, { cutOff, callNames }: Ledger) {
    this.#conversation = conversation;
    this.#closed = new Set(cutOff);
    this.#names = new Map(callNames);
    const { messages } = conversation.original;
    const turnStart = messages.findLastIndex(({ role }) => role === "user");
    const lastInput = messages.findLastIndex(({ role }) => role === "user" || role === "tool");
    this.#settled = new Set(
      messages
        .slice(0, lastInput + 1)
        .flatMap(({ id, role }) => (role === "assistant" || role === "reasoning" ? id : [])),
    );
    this.refresh();
    for (const { id } of messages.slice(turnStart + 1)) this.#messages.set(agentId(id), id);
  }

  /** Call it when a snapshot may have brought calls. */
  refresh(): void {
    for (const { id } of this.#conversation.original.messages.flatMap(callsOf))
      this.#calls.set(agentId(id), id).set(agentCallId(id, this.#names), id);
  }

  get names(): CallNames {
    return this.#names;
  }

  /** The agent knows this call as `name`, from now on. */
  rename(id: string, name: string): void {
    if (name === agentId(id)) this.#names.delete(id);
    else this.#names.set(id, name);
    this.#calls.set(name, id);
  }

  apply(event: Event): Event {
    switch (event.type) {
      case EventType.TEXT_MESSAGE_START:
      case EventType.REASONING_MESSAGE_START:
        return withId(event, "messageId", this.#openMessage(event.messageId));
      case EventType.TEXT_MESSAGE_CONTENT:
      case EventType.TEXT_MESSAGE_END:
      case EventType.REASONING_MESSAGE_CONTENT:
      case EventType.REASONING_MESSAGE_END:
        return withId(event, "messageId", this.#messages.get(event.messageId));
      case EventType.TOOL_CALL_START: {
        const parent = event.parentMessageId && this.#openMessage(event.parentMessageId);
        const toolCallId = this.#openCall(event.toolCallId);
        return withId(withId(event, "toolCallId", toolCallId), "parentMessageId", parent);
      }
      case EventType.TOOL_CALL_ARGS:
      case EventType.TOOL_CALL_END:
        return withId(event, "toolCallId", this.#calls.get(event.toolCallId));
      case EventType.TOOL_CALL_RESULT: {
        const toolCallId = this.call(event.toolCallId);
        return { ...event, toolCallId, messageId: this.#resultId(event.messageId, toolCallId) };
      }
      case EventType.REASONING_ENCRYPTED_VALUE:
        return withId(
          event,
          "entityId",
          (event.subtype === "tool-call" ? this.#calls : this.#messages).get(event.entityId),
        );
      case EventType.SUBAGENT_STARTED: {
        const parent = event.parentMessageId && this.#messages.get(event.parentMessageId);
        const call = event.parentToolCallId && this.call(event.parentToolCallId);
        return withId(withId(event, "parentMessageId", parent), "parentToolCallId", call);
      }
      default:
        return event;
    }
  }

  /** The public id of the call that the agent now means by `id`. */
  call(id: string): string {
    return this.#calls.get(id) ?? id;
  }

  outcome(finish: RunFinishedEvent): RunFinishedEvent {
    const { outcome } = finish;
    if (outcome?.type === "interrupt") {
      const interrupts = outcome.interrupts.map((interrupt) =>
        withId(interrupt, "toolCallId", interrupt.toolCallId && this.#awaited(interrupt.toolCallId)),
      );
      return { ...finish, outcome: { ...outcome, interrupts } };
    }
    if (outcome?.type !== "success" || !outcome.pendingToolCallIds) return finish;
    const pendingToolCallIds = outcome.pendingToolCallIds.map((id) => this.#awaited(id));
    return { ...finish, outcome: { ...outcome, pendingToolCallIds } };
  }

  /** A snapshot may have renamed the call, but the agent expects the answer under the id that it is waiting on. */
  #awaited(name: string): string {
    const id = this.call(name);
    this.rename(id, name);
    return id;
  }

  #openMessage(given: string): string {
    const id = this.#messages.get(given) ?? given;
    const isSpent =
      this.#settled.has(id) ||
      (this.#conversation.removedOrMoved.has(id) && !this.#conversation.original.message(id));
    if (!isSpent) return id;
    const fresh = distinctId(given, (candidate) => this.#conversation.knowsMessage(candidate));
    this.#messages.set(given, fresh);
    return fresh;
  }

  /** A call that still waits is being stated again, as agents do when they resume. */
  #openCall(given: string): string {
    const { original, shown } = this.#conversation;
    const known = this.call(given);
    const isTaken = (id: string): boolean => (original.call(id) ?? shown.call(id)) !== undefined;
    const waits =
      (!this.#closed.has(known) || this.#streamed.has(known)) &&
      this.#conversation.unansweredCalls.some(({ id }) => id === known);
    const id = waits ? known : distinctId(given, (id) => isTaken(id) || this.#closed.has(id));
    this.#calls.set(given, id);
    this.#streamed.add(id);
    return id;
  }

  /** A result keeps its id only if nothing else has it, or it restates the same call's result. */
  #resultId(given: string, toolCallId: string): string {
    return distinctId(given, (id) => {
      const stored = this.#conversation.original.message(id);
      return stored
        ? stored.role !== "tool" || stored.toolCallId !== toolCallId
        : this.#conversation.knowsMessage(id);
    });
  }
}

/** Copies only on a change, since nearly every delta comes through unchanged. */
function withId<Holder, Key extends keyof Holder>(
  holder: Holder,
  key: Key,
  id: Holder[Key] | undefined,
): Holder {
  return id === undefined || id === holder[key] ? holder : { ...holder, [key]: id };
}
