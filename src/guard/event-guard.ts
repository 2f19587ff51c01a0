import {
  type ActivityDeltaEvent,
  type ActivitySnapshotEvent,
  type Event,
  EventType,
  type Message,
  type StateDeltaEvent,
} from "@ag-ui/core";
import { isObject, jsonEqual } from "../base/json.ts";
import { operationKeys } from "../protocol/a2ui/carriers.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { isDelta, isInstruction } from "../protocol/events.ts";
import { itemEdge } from "../protocol/open-items.ts";
import { restate } from "../protocol/snapshots.ts";
import { callsOf } from "../protocol/tool-results.ts";
import { tagOf } from "../protocol/transcript.ts";
import { CallStreams, type ToolRoles } from "./call-streams.ts";
import type { Filters } from "./filters.ts";
import { guardPatch } from "./patches.ts";
import { guardMessage, guardPayloads } from "./payloads.ts";
import { guardActivity } from "./results.ts";
import { guardState } from "./state.ts";
import { TextStreams } from "./text-streams.ts";

export interface GuardSettings {
  filters: Filters;
  tools: ToolRoles;
  /** Messages that are shown as they were typed. */
  accepted: ReadonlySet<string>;
}

/** Turns one run's events into those that clients see. */
export class EventGuard {
  readonly #conversation: Conversation;
  readonly #settings: GuardSettings;
  readonly #texts: TextStreams;
  readonly #calls: CallStreams;

  constructor(conversation: Conversation, settings: GuardSettings) {
    this.#conversation = conversation;
    this.#settings = settings;
    this.#texts = new TextStreams(conversation, settings.filters);
    this.#calls = new CallStreams(conversation, settings.filters, settings.tools);
  }

  /** Call it after the original transcript has folded `event`, and show the result before the next call. */
  guard(event: Event): Event[] {
    const bare = isDelta(event) && !event.metadata && event.rawEvent === undefined;
    const guarded = bare ? event : guardPayloads(event, this.#settings.filters);
    const item = itemEdge(guarded);
    // The item's start was hidden; or two steps, whose names differed only in a secret, now share one.
    if (item && item.edge !== "start" && !this.#conversation.open.has(item.key)) return [];
    if (item && guarded.type === EventType.STEP_STARTED && this.#conversation.open.has(item.key)) return [];
    return this.#route(guarded);
  }

  /** The run is ending: returns what was waiting for that. */
  finish(): Event[] {
    return this.#texts.finish();
  }

  #route(event: Event): Event[] {
    switch (event.type) {
      case EventType.TEXT_MESSAGE_START:
      case EventType.REASONING_MESSAGE_START:
        return this.#texts.start(event);
      case EventType.TEXT_MESSAGE_CONTENT:
      case EventType.REASONING_MESSAGE_CONTENT:
        return this.#texts.content(event);
      case EventType.TEXT_MESSAGE_END:
      case EventType.REASONING_MESSAGE_END:
        return this.#texts.end(event);
      case EventType.TOOL_CALL_START:
        return this.#calls.start(event);
      case EventType.TOOL_CALL_ARGS:
        return this.#calls.arguments(event);
      case EventType.TOOL_CALL_END:
        return this.#calls.end(event);
      case EventType.TOOL_CALL_RESULT:
        return this.#calls.isHidden(event.toolCallId) ? [] : [event];
      case EventType.REASONING_ENCRYPTED_VALUE:
        return this.#isHidden(event.entityId) ? [] : [event];
      case EventType.STATE_SNAPSHOT:
        return [{ ...event, snapshot: this.#guardState(event.snapshot) }];
      case EventType.STATE_DELTA:
        return this.#stateDelta(event);
      case EventType.ACTIVITY_SNAPSHOT:
      case EventType.ACTIVITY_DELTA:
        return this.#activity(event);
      case EventType.MESSAGES_SNAPSHOT:
        return restate(this.#conversation.shown.messages, this.#guardMessages()).map((snapshot) => ({
          ...event,
          ...snapshot,
          metadata: { ...event.metadata, ...snapshot.metadata },
        }));
      default:
        return [event];
    }
  }

  #isHidden(id: string): boolean {
    return this.#calls.isHidden(id) || isInstruction(this.#conversation.original.message(id));
  }

  #guardState(state: unknown): unknown {
    return guardState(state, this.#settings.filters);
  }

  #stateDelta(event: StateDeltaEvent): Event[] {
    const { original, shown } = this.#conversation;
    const snapshot = this.#guardState(original.state);
    const delta = guardPatch(event.delta, shown.state, snapshot, (step) => this.#guardState(step));
    if (!delta) return [{ type: EventType.STATE_SNAPSHOT, snapshot, ...tagOf(event) }];
    return delta.length > 0 ? [{ ...event, delta }] : [];
  }

  /** Either kind of event is judged by the content that it leaves. */
  #activity(event: ActivitySnapshotEvent | ActivityDeltaEvent): Event[] {
    const { original, shown } = this.#conversation;
    const { filters } = this.#settings;
    const activity = original.message(event.messageId);
    if (activity?.role !== "activity" || filters.agent.plainText) return [];
    const { id, activityType } = activity;
    const content = guardActivity(id, activityType, activity.content, filters);
    if (event.type === EventType.ACTIVITY_SNAPSHOT) return [{ ...event, activityType, content }];
    const { patch: agentPatch, ...rest } = event;
    // The steps in between are not judged as surfaces, so a patch with any is replaced by the difference.
    const guardStep = (step: unknown): unknown =>
      isObject(step) && operationKeys(activityType, step).length > 0 && !jsonEqual(step, content)
        ? undefined
        : filters.at("data").values.value(step);
    const patch = guardPatch(agentPatch, shown.message(id)?.content, content, guardStep);
    return [
      patch ? { ...event, patch } : { ...rest, type: EventType.ACTIVITY_SNAPSHOT, content, ...tagOf(activity) },
    ];
  }

  #guardMessages(): Message[] {
    const { original, shown } = this.#conversation;
    return original.messages.flatMap((message) => {
      if (isInstruction(message) || (message.role === "tool" && this.#calls.isHidden(message.toolCallId)))
        return [];
      if (message.role === "activity" && this.#settings.filters.agent.plainText) return [];
      if (this.#settings.accepted.has(message.id)) return shown.message(message.id) ?? [];
      const streamsHere = original.message(message.id) === message;
      const guarded = guardMessage(message, this.#settings.filters, {
        content: (text) =>
          streamsHere ? this.#texts.restate(message.id, text) : this.#settings.filters.at("text").prose(text),
        call: (call) => this.#calls.restate(call),
      });
      const hadOnlyHiddenCalls =
        callsOf(message).length > 0 && callsOf(guarded).length === 0 && !guarded.content;
      return hadOnlyHiddenCalls && !shown.message(message.id) ? [] : guarded;
    });
  }
}
