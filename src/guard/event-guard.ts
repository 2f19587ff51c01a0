import {
  type ActivityDeltaEvent,
  type ActivitySnapshotEvent,
  type Event,
  EventType,
  type JsonPatchOperation,
  type Message,
  type MessagesSnapshotEvent,
  type StateDeltaEvent,
} from "@ag-ui/core";
import { isObject, jsonEqual } from "../base/json.ts";
import type { Steps } from "../base/steps.ts";
import { operationKeys } from "../protocol/a2ui/carriers.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { isDelta, isInstruction } from "../protocol/events.ts";
import { itemEdge } from "../protocol/open-items.ts";
import { keysOf } from "../protocol/patch.ts";
import { restate } from "../protocol/snapshots.ts";
import { callsOf } from "../protocol/tool-results.ts";
import { tagOf } from "../protocol/transcript.ts";
import { CallStreams, type ToolRoles } from "./call-streams.ts";
import type { Filters } from "./filters.ts";
import { KnownMessages } from "./known-messages.ts";
import { guardPatch, guardPlainPatch } from "./patches.ts";
import { guardMessage, guardPayloads } from "./payloads.ts";
import { prepareEvent } from "./preparing.ts";
import { guardActivity } from "./results.ts";
import { guardState, guardStatePatch } from "./state.ts";
import { TextStreams } from "./text-streams.ts";

/** On a thread of this size or more, clients are spared a snapshot that tells them nothing. */
const LONG_THREAD_CHARS = 32 * 1024;

export interface GuardSettings {
  filters: Filters;
  tools: ToolRoles;
  /** Messages that are shown as they were typed. */
  accepted: ReadonlySet<string>;
  /** Whether the client that started the run is known to hold the whole thread, as it is. */
  clientHasThread?: boolean | undefined;
}

/** What a snapshot did to the agent's transcript. */
export interface Restated {
  /** The ids of the messages that it left as they were. */
  unchanged: ReadonlySet<string>;
  changesNothing: boolean;
}

/** Turns one run's events into those that clients see. */
export class EventGuard {
  readonly #conversation: Conversation;
  readonly #settings: GuardSettings;
  readonly #texts: TextStreams;
  readonly #calls: CallStreams;
  readonly #known: KnownMessages;
  /** The type of each activity with no A2UI in it that this run has guarded whole since the latest snapshot. */
  readonly #plainActivities = new Map<string, string>();
  #clientHasThread: boolean;

  constructor(conversation: Conversation, settings: GuardSettings) {
    this.#conversation = conversation;
    this.#settings = settings;
    this.#clientHasThread = settings.clientHasThread ?? false;
    this.#texts = new TextStreams(conversation, settings.filters);
    this.#calls = new CallStreams(conversation, settings.filters, settings.tools);
    this.#known = new KnownMessages(conversation, settings.filters.agent, settings.accepted);
  }

  /** Does in steps most of the work of guarding an event that is yet to be folded. */
  prepare(event: Event): Steps {
    const { filters } = this.#settings;
    filters.forgetPrepared();
    return prepareEvent(event, this.#known.isCurrent ? this.#conversation.original.messages : [], filters);
  }

  /** Call it after the original transcript has folded `event`, and show the result before the next call. */
  guard(event: Event, restated?: Restated): Event[] {
    if (!isDelta(event)) this.#known.note(event);
    const bare = isDelta(event) && !event.metadata && event.rawEvent === undefined;
    const guarded = bare ? event : guardPayloads(event, this.#settings.filters);
    const item = itemEdge(guarded);
    // The item's start was hidden; or two steps, whose names differed only in a secret, now share one.
    if (item && item.edge !== "start" && !this.#conversation.open.has(item.key)) return [];
    if (item && guarded.type === EventType.STEP_STARTED && this.#conversation.open.has(item.key)) return [];
    return guarded.type === EventType.MESSAGES_SNAPSHOT
      ? this.#snapshot(guarded, restated)
      : this.#route(guarded);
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
    const plain = guardStatePatch(event.delta, shown, this.#settings.filters);
    if (plain) return plain.length > 0 ? [{ ...event, delta: plain }] : [];
    const snapshot = this.#guardState(original.state);
    const delta = guardPatch(event.delta, shown.state, snapshot, (step) => this.#guardState(step));
    if (!delta) return [{ type: EventType.STATE_SNAPSHOT, snapshot, ...tagOf(event) }];
    return delta.length > 0 ? [{ ...event, delta }] : [];
  }

  /** Either kind of event is judged by the content that it leaves. */
  #activity(event: ActivitySnapshotEvent | ActivityDeltaEvent): Event[] {
    const { original, shown } = this.#conversation;
    const { filters } = this.#settings;
    if (event.type === EventType.ACTIVITY_DELTA) {
      const patch = this.#plainActivityPatch(event);
      if (patch) return [{ ...event, patch }];
    }
    const activity = original.activity(event.messageId);
    if (!activity || filters.agent.plainText) return [];
    const { id, activityType } = activity;
    const content = guardActivity(id, activityType, activity.content, filters);
    // A snapshot that does not replace leaves clients with what they had.
    const isShownWhole = event.type === EventType.ACTIVITY_DELTA || event.replace !== false;
    if (isShownWhole && operationKeys(activityType, activity.content).length === 0)
      this.#plainActivities.set(id, activityType);
    else this.#plainActivities.delete(id);
    if (event.type === EventType.ACTIVITY_SNAPSHOT) return [{ ...event, activityType, content }];
    const { patch: agentPatch, ...rest } = event;
    // The steps in between are not judged as surfaces, so a patch with any is replaced by the difference.
    const guardStep = (step: unknown): unknown =>
      isObject(step) && operationKeys(activityType, step).length > 0 && !jsonEqual(step, content)
        ? undefined
        : filters.at("data").values.value(step);
    const patch = guardPatch(agentPatch, shown.activity(id)?.content, content, guardStep);
    return [
      patch ? { ...event, patch } : { ...rest, type: EventType.ACTIVITY_SNAPSHOT, content, ...tagOf(activity) },
    ];
  }

  #plainActivityPatch({
    messageId,
    activityType,
    patch,
  }: ActivityDeltaEvent): JsonPatchOperation[] | undefined {
    const { original, shown } = this.#conversation;
    const activity = original.message(messageId);
    if (activity?.role !== "activity" || this.#plainActivities.get(messageId) !== activityType)
      return undefined;
    // A2UI that one operation adds and the next removes would reach clients too.
    const namesSurface = patch.some(
      ({ path }) => operationKeys(activityType, { [keysOf(path)[0] ?? ""]: true }).length > 0,
    );
    if (namesSurface) return undefined;
    const { values } = this.#settings.filters.at("data");
    return guardPlainPatch(patch, (changes) => shown.previewActivityPatch(messageId, changes), values);
  }

  #snapshot(event: MessagesSnapshotEvent, restated: Restated | undefined): Event[] {
    const current = this.#conversation.shown.messages;
    const messages = this.#guardMessages(restated);
    this.#known.noteSnapshot();
    this.#plainActivities.clear();
    const saysMore = event.metadata !== undefined || event.rawEvent !== undefined;
    if (this.#clientHasThread && !saysMore && isLong(current) && jsonEqual(messages, current)) return [];
    this.#clientHasThread = true;
    return restate(current, messages).map((snapshot) => ({
      ...event,
      ...snapshot,
      metadata: { ...event.metadata, ...snapshot.metadata },
    }));
  }

  #guardMessages(restated: Restated | undefined): Message[] {
    const { original, shown } = this.#conversation;
    return original.messages.flatMap((message) => {
      if (isInstruction(message) || (message.role === "tool" && this.#calls.isHidden(message.toolCallId)))
        return [];
      if (message.role === "activity" && this.#settings.filters.agent.plainText) return [];
      if (this.#settings.accepted.has(message.id)) return shown.message(message.id) ?? [];
      const streamsHere = original.message(message.id) === message;
      const known = streamsHere && restated?.unchanged.has(message.id) && this.#known.shownFormOf(message);
      // A client that is sent a surface's earlier operations applies them again, over what this run has drawn.
      if (known && (restated?.changesNothing || !this.#settings.filters.sharesSurface(message))) return known;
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

function isLong(messages: readonly Message[]): boolean {
  let chars = 0;
  return messages.some((message) => {
    chars += JSON.stringify(message).length;
    return chars >= LONG_THREAD_CHARS;
  });
}
