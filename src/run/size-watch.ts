import {
  type Event,
  EventType,
  type JsonPatchOperation,
  type Message,
  type MessagesSnapshotEvent,
} from "@ag-ui/core";
import { measureJson, sameJsonText } from "../base/json.ts";
import { jsonChars } from "../base/json-text.ts";
import { type Limits, MAX_FRAME_CHARS, overLimit } from "../config/limits.ts";
import { isDelta } from "../protocol/events.ts";
import { applyPatch } from "../protocol/patch.ts";
import type { Preview } from "../protocol/patched-document.ts";
import { foldSnapshot } from "../protocol/snapshots.ts";
import type { Transcript } from "../protocol/transcript.ts";

/** A snapshot holds an activity this deep, and a request holds state less deep than that. */
const ENVELOPE_DEPTH = 3;
/** A tool call lies in a list within its message. */
const CALL_DEPTH = ENVELOPE_DEPTH + 2;
/** How far past twice its last measure a transcript's bound may drift, as events replace what it has counted. */
const DRIFT_CHARS = 256 * 1024;

/** Refuses an event before it can make a transcript too large to send as a snapshot. */
export class SizeWatch {
  readonly #transcript: Transcript;
  readonly #limits: Limits;
  /** An upper bound on the transcript's size. It is measured exactly only when it passes `#measureAt`. */
  #chars = Number.POSITIVE_INFINITY;
  #measureAt = 0;
  #stateChars: number | undefined;

  constructor(transcript: Transcript, limits: Limits) {
    this.#transcript = transcript;
    this.#limits = limits;
  }

  /** Roughly the size of the messages and the state. The messages count from the first event that adds to them. */
  get chars(): number {
    this.#stateChars ??= measureJson(this.#transcript.state).chars;
    return (Number.isFinite(this.#chars) ? this.#chars : 0) + this.#stateChars;
  }

  /** False if the event is a patch that does not apply. */
  admit(event: Event): boolean {
    if (isDelta(event) && !event.metadata) return this.#grow(JSON.stringify(event.delta).length - 2);
    if (event.type === EventType.MESSAGES_SNAPSHOT) return this.#admitSnapshot(event);
    // `measureJson` remembers a state's size, which is needed again below.
    const chars =
      event.type === EventType.STATE_SNAPSHOT
        ? JSON.stringify({ ...event, snapshot: 0 }).length - 1 + measureJson(event.snapshot).chars
        : JSON.stringify(event).length;
    if (chars > MAX_FRAME_CHARS) throw overLimit("An event from the agent", this.#limits, "eventChars");
    this.#checkNesting(event);
    switch (event.type) {
      case EventType.STATE_SNAPSHOT:
        this.#checkState(event.snapshot);
        this.#stateChars = measureJson(event.snapshot).chars;
        return true;
      case EventType.STATE_DELTA:
        return this.#admitStatePatch(event.delta);
      case EventType.ACTIVITY_SNAPSHOT:
        return this.#grow(chars - this.#activityChars(event.messageId, event.replace));
      case EventType.ACTIVITY_DELTA: {
        const { messageId, patch } = event;
        const preview = this.#surelyFits(patch, () => this.#transcript.previewActivityPatch(messageId, patch));
        if (preview) return this.#grow(chars + preview.growth);
        const content = this.#transcript.activity(messageId)?.content;
        const patched = content && this.#patched(content, event.patch);
        if (typeof patched !== "object" || patched === null || Array.isArray(patched)) return false;
        return this.#grow(chars + measureJson(patched).chars - measureJson(content).chars);
      }
      case EventType.TEXT_MESSAGE_END:
      case EventType.REASONING_MESSAGE_END:
      case EventType.TOOL_CALL_END:
        // An end adds nothing but its metadata, so a message that just fitted can still be closed.
        return event.metadata ? this.#grow(chars) : true;
      default:
        // Twice, since a tool call may also create the message that holds it.
        if (event.type === EventType.TOOL_CALL_START) return this.#grow(2 * chars);
        return "messageId" in event || "toolCallId" in event || "entityId" in event ? this.#grow(chars) : true;
    }
  }

  #admitStatePatch(patch: JsonPatchOperation[]): boolean {
    const preview = this.#surelyFits(patch, () => this.#transcript.previewPatch(patch));
    const patched = preview ? undefined : this.#patched(this.#transcript.state, patch);
    if (!preview && patched === undefined) return false;
    this.#stateChars = (preview ?? measureJson(patched)).chars;
    return true;
  }

  /** Only what it changes is measured, unless the thread is near its limit. */
  #admitSnapshot(event: MessagesSnapshotEvent): true {
    const seen = new Set<string>();
    const changed = event.messages.filter(
      (message) =>
        seen.size === seen.add(message.id).size || !sameJsonText(this.#transcript.message(message.id), message),
    );
    this.#chars += jsonChars({ ...event, messages: changed }, 2);
    if (this.#chars <= this.#measureAt) return true;
    if (jsonChars(event, 2) > MAX_FRAME_CHARS)
      throw overLimit("An event from the agent", this.#limits, "eventChars");
    this.#measure(foldSnapshot(this.#transcript.messages, event));
    if (this.#chars > this.#limits.transcriptChars) throw this.#full();
    return true;
  }

  /** The preview of a plain patch that is within the limits. Any other must be measured in full. */
  #surelyFits(patch: JsonPatchOperation[], makePreview: () => Preview | undefined): Preview | undefined {
    const { patchOperations, stateChars, jsonDepth } = this.#limits;
    const preview = patch.length <= patchOperations ? makePreview() : undefined;
    return preview && preview.chars <= stateChars && preview.depth + ENVELOPE_DEPTH <= jsonDepth
      ? preview
      : undefined;
  }

  /**
   * Metadata and content are nested deeper in the transcript than in their event, and stock clients send the
   * transcript back.
   */
  #checkNesting(event: Event): void {
    if (!("messageId" in event || "toolCallId" in event)) return;
    const envelope = "messageId" in event ? ENVELOPE_DEPTH : CALL_DEPTH;
    for (const payload of [event.metadata, "content" in event && event.content]) {
      if (typeof payload === "object" && measureJson(payload).depth + envelope > this.#limits.jsonDepth)
        throw overLimit("A message from the agent", this.#limits, "jsonDepth");
    }
  }

  #activityChars(id: string, replace = true): number {
    const activity = this.#transcript.activity(id);
    return replace && activity ? measureJson(activity.content).chars : 0;
  }

  #patched(document: unknown, patch: JsonPatchOperation[]): unknown {
    const limits = this.#limits;
    if (patch.length > limits.patchOperations) throw overLimit("A patch", limits, "patchOperations");
    // Counted as it goes: a patch that copies a value into itself doubles it each time.
    let copied = 0;
    const patched = applyPatch(document, patch, (value) => {
      copied += measureJson(value).chars;
      if (copied > limits.stateChars) throw overLimit("The agent's state", limits, "stateChars");
    });
    this.#checkState(patched);
    return patched;
  }

  #checkState(state: unknown): void {
    const { chars, depth } = measureJson(state);
    if (chars > this.#limits.stateChars) throw overLimit("The agent's state", this.#limits, "stateChars");
    if (depth + ENVELOPE_DEPTH > this.#limits.jsonDepth)
      throw overLimit("The agent's state", this.#limits, "jsonDepth");
  }

  #grow(chars: number): true {
    const { transcriptChars } = this.#limits;
    if (this.#chars + chars > this.#measureAt) this.#measure(this.#transcript.messages);
    if (this.#chars + chars > transcriptChars) throw this.#full();
    this.#chars += chars;
    return true;
  }

  #measure(messages: readonly Message[]): void {
    this.#chars = jsonChars(messages);
    this.#measureAt = Math.min(2 * this.#chars + DRIFT_CHARS, this.#limits.transcriptChars);
  }

  #full(): Error {
    return overLimit("The thread", this.#limits, "transcriptChars");
  }
}
