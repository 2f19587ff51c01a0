import { type Event, EventType, type Message } from "@ag-ui/core";
import { digestJson } from "../base/digest.ts";
import type { Agent } from "../config/agent.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { callsOf } from "../protocol/tool-results.ts";
import { RULES_BY_FAMILY } from "./policy.ts";

const policies = new WeakMap<Agent, string>();

/** Names all the settings that decide what a message becomes, and the rules of this version of the relay. */
function policyOf(agent: Agent): string {
  const { guard, plainText, name, icon, limits } = agent;
  const policy =
    policies.get(agent) ??
    digestJson([RULES_BY_FAMILY, guard, plainText, name, icon, limits.heldChars]).slice(0, 16);
  policies.set(agent, policy);
  return policy;
}

/** Tells which messages clients hold in their final guarded form, so that a snapshot need not guard them again. */
export class KnownMessages {
  readonly #conversation: Conversation;
  readonly #policy: string;
  /** Ids of the messages and calls that events have named since the latest snapshot. */
  readonly #touched = new Set<string>();

  constructor(conversation: Conversation, agent: Agent, accepted: ReadonlySet<string>) {
    this.#conversation = conversation;
    this.#policy = policyOf(agent);
    // After a change of the settings, the next snapshot guards the whole thread under the new ones.
    if (!this.isCurrent)
      conversation.guardedUnder = conversation.shown.messages.every(({ id }) => accepted.has(id))
        ? this.#policy
        : undefined;
  }

  /** Whether all that clients hold was guarded under today's settings. */
  get isCurrent(): boolean {
    return this.#conversation.guardedUnder === this.#policy;
  }

  /** Call it for each event but a delta, whose item is open. */
  note(event: Event): void {
    if ("messageId" in event && event.messageId) this.#touched.add(event.messageId);
    if ("entityId" in event) this.#touched.add(event.entityId);
    if ("toolCallId" in event && event.toolCallId && event.type !== EventType.TOOL_CALL_RESULT)
      this.#touched.add(event.toolCallId);
  }

  /** A snapshot has been guarded and shown. */
  noteSnapshot(): void {
    this.#touched.clear();
    this.#conversation.guardedUnder = this.#policy;
  }

  /** What clients hold of a message that a snapshot has left as it was, if guarding it would give the same. */
  shownFormOf(original: Message): Message | undefined {
    const { shown, open } = this.#conversation;
    const { id, role } = original;
    const form = this.isCurrent ? shown.message(id) : undefined;
    if (form?.role !== role || this.#touched.has(id) || open.has(`text:${id}`) || open.has(`reasoning:${id}`))
      return undefined;
    const [calls, shownCalls] = [callsOf(original), callsOf(form)];
    const callsAreFinal = calls.every(
      (call, index) =>
        shownCalls[index]?.id === call.id &&
        !this.#touched.has(call.id) &&
        !open.has(`call:${call.id}`) &&
        !wasCutShort(shownCalls[index].function.arguments, call.function.arguments),
    );
    return callsAreFinal && calls.length === shownCalls.length && !wasCutShort(form.content, original.content)
      ? form
      : undefined;
  }
}

/** A run that ended in the middle of a text took with it the tail that the guard was holding. */
function wasCutShort(shown: unknown, original: unknown): boolean {
  if (typeof shown !== "string" || typeof original !== "string") return false;
  return shown.length < original.length && original.startsWith(shown);
}
