import {
  type ActivityDeltaEvent,
  type ActivityMessage,
  type ActivitySnapshotEvent,
  type AssistantMessage,
  type Event,
  EventType,
  type JsonPatchOperation,
  type Message,
  type Metadata,
  mergeMetadata,
  type ReasoningEncryptedValueEvent,
  type ToolCall,
  type ToolCallResultEvent,
  type ToolCallStartEvent,
  type ToolMessage,
} from "@ag-ui/core";
import { isObject, jsonEqual } from "../base/json.ts";
import { applyPatch } from "./patch.ts";
import { PatchedDocument, type Preview } from "./patched-document.ts";
import { foldSnapshot } from "./snapshots.ts";
import { callsOf, resultPosition } from "./tool-results.ts";
import { setUnknownFields, unknownFieldsOf } from "./unknown-fields.ts";

export interface CallInMessage {
  call: ToolCall;
  holder: Message;
}

/**
 * Folds events into messages and state, as the official client does, but synchronously and in constant
 * time per delta. It changes its own messages in place, and never an event, a payload or a state that it has given out.
 */
export class Transcript {
  #messages: Message[] = [];
  #state: PatchedDocument;
  readonly #messagesById = new Map<string, Message>();
  readonly #callsById = new Map<string, CallInMessage>();
  readonly #reopenedCalls = new Set<string>();
  /** Activities whose content is being patched in place. */
  readonly #patched = new Map<Message, PatchedDocument>();

  constructor(messages: readonly Message[] = [], state: unknown = {}) {
    this.#replaceAll(messages);
    this.#state = new PatchedDocument(state);
  }

  /** The content of the activities in it never changes afterwards, as with `state`. */
  get messages(): readonly Message[] {
    if (this.#patched.size > 0) this.#patched.clear();
    return this.#messages;
  }

  /** What it returns never changes, so the next patch copies what it touches. Do not read it for every event. */
  get state(): unknown {
    return this.#state.value;
  }

  get hasObjectState(): boolean {
    return isObject(this.#state.changing);
  }

  /** What a plain patch would do to the state, in time that follows the patch. Undefined for any other. */
  previewPatch(patch: readonly JsonPatchOperation[]): Preview | undefined {
    return this.#state.preview(patch);
  }

  /** The same as `previewPatch`, for an activity's content. */
  previewActivityPatch(id: string, patch: readonly JsonPatchOperation[]): Preview | undefined {
    const activity = this.message(id);
    return activity?.role === "activity"
      ? this.#inPlace(activity, (content) => content.preview(patch))
      : undefined;
  }

  /** An activity whose content never changes afterwards. A patch may change that of one from `message`. */
  activity(id: string): ActivityMessage | undefined {
    const activity = this.message(id);
    if (activity?.role !== "activity") return undefined;
    this.#patched.delete(activity);
    return activity;
  }

  message(id: string): Message | undefined {
    return this.#messagesById.get(id);
  }

  call(id: string): CallInMessage | undefined {
    return this.#callsById.get(id);
  }

  /** A reopened call's next arguments replace the old ones instead of extending them. */
  awaitsNewArguments(callId: string): boolean {
    return this.#reopenedCalls.has(callId);
  }

  /** The message that streamed text with this id extends. Activities take no text. */
  textTarget(id: string): Exclude<Message, { role: "activity" }> | undefined {
    const message = this.message(id);
    return message?.role === "activity" ? undefined : message;
  }

  apply(event: Event): void {
    switch (event.type) {
      case EventType.RUN_STARTED:
        this.#reopenedCalls.clear();
        for (const message of event.input?.messages ?? []) {
          if (!this.message(message.id)) this.#append(copyMessage(message));
        }
        break;
      case EventType.TEXT_MESSAGE_START:
      case EventType.REASONING_MESSAGE_START:
        if (!this.message(event.messageId)) {
          const name = "name" in event && event.name !== undefined ? { name: event.name } : {};
          this.#append({
            id: event.messageId,
            role: event.role ?? "assistant",
            content: "",
            ...name,
            ...tagOf(event),
          });
        }
        annotate(this.textTarget(event.messageId), event);
        break;
      case EventType.TEXT_MESSAGE_CONTENT:
      case EventType.REASONING_MESSAGE_CONTENT: {
        const message = this.textTarget(event.messageId);
        if (message)
          message.content = (typeof message.content === "string" ? message.content : "") + event.delta;
        annotate(message, event);
        break;
      }
      case EventType.TEXT_MESSAGE_END:
      case EventType.REASONING_MESSAGE_END:
        annotate(this.textTarget(event.messageId), event);
        break;
      case EventType.TOOL_CALL_START:
        this.#startCall(event);
        break;
      case EventType.TOOL_CALL_ARGS: {
        const call = this.call(event.toolCallId)?.call;
        if (call && this.#reopenedCalls.delete(call.id)) call.function.arguments = "";
        if (call) call.function.arguments += event.delta;
        annotate(call, event);
        break;
      }
      case EventType.TOOL_CALL_END:
        this.#reopenedCalls.delete(event.toolCallId);
        annotate(this.call(event.toolCallId)?.call, event);
        break;
      case EventType.TOOL_CALL_RESULT:
        this.#addResult(event);
        break;
      case EventType.REASONING_ENCRYPTED_VALUE: {
        const { subtype, entityId } = event;
        const entity = subtype === "tool-call" ? this.call(entityId)?.call : this.textTarget(entityId);
        if (entity) setEncryptedValue(entity, event);
        break;
      }
      case EventType.STATE_SNAPSHOT:
        this.#state = new PatchedDocument(event.snapshot);
        break;
      case EventType.STATE_DELTA:
        this.#state.apply(event.delta);
        break;
      case EventType.MESSAGES_SNAPSHOT:
        this.#replaceAll(foldSnapshot(this.#messages, event));
        break;
      case EventType.ACTIVITY_SNAPSHOT:
        this.#setActivity(event);
        break;
      case EventType.ACTIVITY_DELTA:
        this.#patchActivity(event);
        break;
    }
  }

  #startCall(event: ToolCallStartEvent): void {
    let call = this.call(event.toolCallId)?.call;
    if (call) {
      call.function.name = event.toolCallName;
      this.#reopenedCalls.add(call.id);
    } else {
      call = { id: event.toolCallId, type: "function", function: { name: event.toolCallName, arguments: "" } };
      const holder = this.#holderFor(event);
      holder.toolCalls ??= [];
      holder.toolCalls.push(call);
      this.#callsById.set(call.id, { call, holder });
    }
    annotate(call, event);
  }

  #holderFor(event: ToolCallStartEvent): AssistantMessage {
    const parent = event.parentMessageId ? this.message(event.parentMessageId) : undefined;
    if (parent?.role === "assistant") return parent;
    const id = (!parent && event.parentMessageId) || event.toolCallId;
    const holder: AssistantMessage = {
      id,
      role: "assistant",
      toolCalls: [],
      ...(this.message(id) ? {} : tagOf(event)),
    };
    this.#append(holder);
    return holder;
  }

  #addResult(event: ToolCallResultEvent): void {
    const { messageId: id, toolCallId, content } = event;
    const isThisResult = (message: Message): message is ToolMessage =>
      message.id === id && message.role === "tool" && message.toolCallId === toolCallId;
    const idInUse = this.message(id) !== undefined;
    let result = idInUse ? this.#messages.find(isThisResult) : undefined;
    if (!result) {
      result = { id, role: "tool", toolCallId, content };
      this.#messages.splice(resultPosition(this.#messages, toolCallId), 0, result);
      this.#messagesById.set(id, (idInUse && this.#messages.find((message) => message.id === id)) || result);
    }
    result.content = content;
    setUnknownFields(result, unknownFieldsOf(event));
    retag(result, event);
    annotate(result, event);
  }

  #setActivity(event: ActivitySnapshotEvent): void {
    const { messageId: id, activityType, content, replace = true } = event;
    const existing = this.message(id);
    const activity: Message = { id, role: "activity", activityType, content, ...tagOf(event) };
    if (!existing) this.#append(activity);
    else if (existing.role !== "activity") {
      if (!replace) return;
      this.#replaceAll(this.#messages.map((message) => (message === existing ? activity : message)));
    } else if (replace) {
      this.#patched.delete(existing);
      Object.assign(existing, { activityType, content });
      retag(existing, event);
    }
    annotate(this.message(id), event);
  }

  #patchActivity(event: ActivityDeltaEvent): void {
    const activity = this.message(event.messageId);
    if (activity?.role !== "activity") return;
    annotate(activity, event);
    const isPatched = this.#inPlace(activity, (content) => content.applyPlain(event.patch));
    if (!isPatched) this.#patched.delete(activity);
    const content = isPatched ? activity.content : applyPatch(activity.content, event.patch);
    if (isObject(content)) Object.assign(activity, { activityType: event.activityType, content });
  }

  #inPlace<Result>(activity: ActivityMessage, work: (content: PatchedDocument) => Result): Result {
    const content = this.#patched.get(activity) ?? new PatchedDocument(activity.content);
    this.#patched.set(activity, content);
    const result = work(content);
    if (isObject(content.changing)) activity.content = content.changing;
    return result;
  }

  #replaceAll(messages: readonly Message[]): void {
    this.#messages = [];
    this.#patched.clear();
    this.#messagesById.clear();
    this.#callsById.clear();
    for (const message of messages) this.#append(copyMessage(message));
  }

  /** Where ids repeat, events address the first holder. */
  #append(message: Message): void {
    this.#messages.push(message);
    if (!this.#messagesById.has(message.id)) this.#messagesById.set(message.id, message);
    for (const call of callsOf(message)) {
      if (!this.#callsById.has(call.id)) this.#callsById.set(call.id, { call, holder: message });
    }
  }
}

interface Tagged {
  subagentRunId?: string | undefined;
}

export function tagOf({ subagentRunId }: Tagged): Tagged {
  return subagentRunId === undefined ? {} : { subagentRunId };
}

function retag(message: Tagged, event: Tagged): void {
  delete message.subagentRunId;
  Object.assign(message, tagOf(event));
}

/** Fields that came with the earlier value, such as `encryptedValueType`, describe it and go with it. */
function setEncryptedValue(entity: { encryptedValue?: string }, event: ReasoningEncryptedValueEvent): void {
  const given = unknownFieldsOf(event);
  const names = new Set(given.map(({ path }) => path[0]));
  const others = unknownFieldsOf(entity).filter(
    ({ path: [name] }) => !names.has(name) && !String(name).startsWith("encryptedValue"),
  );
  entity.encryptedValue = event.encryptedValue;
  setUnknownFields(entity, [...others, ...given]);
}

/** Whether the event's metadata would change that of a message or a call. */
export function addsMetadata(target: { metadata?: Metadata } | undefined, { metadata }: Event): boolean {
  return metadata !== undefined && !jsonEqual(target?.metadata, mergeMetadata(target?.metadata, metadata));
}

function annotate(target: { metadata?: Metadata } | undefined, event: Event): void {
  if (target && event.metadata) target.metadata = mergeMetadata(target.metadata, event.metadata);
}

/** A copy that a transcript's changes to the message do not reach. It shares the texts. */
export function copyMessage(message: Message): Message {
  if (message.role !== "assistant" || !message.toolCalls) return { ...message };
  return {
    ...message,
    toolCalls: message.toolCalls.map((call) => ({ ...call, function: { ...call.function } })),
  };
}
