import {
  type Event,
  EventType,
  type ToolCall,
  type ToolCallArgsEvent,
  type ToolCallEndEvent,
  type ToolCallStartEvent,
} from "@ag-ui/core";
import type { Conversation } from "../protocol/conversation.ts";
import { isInstruction } from "../protocol/events.ts";
import { withGuardedMetadata } from "./payloads.ts";
import type { RedactionStream } from "./redaction/stream.ts";
import type { Redactor } from "./redactor.ts";

/** Guards tool calls, and keeps gated frontend calls from clients, which would run them on sight. */
export class CallStreams {
  readonly #conversation: Conversation;
  readonly #redactor: Redactor;
  readonly #withheldTools: readonly string[];
  readonly #streams = new Map<string, RedactionStream>();

  constructor(conversation: Conversation, redactor: Redactor, withheldTools: readonly string[]) {
    this.#conversation = conversation;
    this.#redactor = redactor;
    this.#withheldTools = withheldTools;
  }

  /** Whether the agent made this call and clients have not been shown it. */
  isHidden(callId: string): boolean {
    const { original, shown } = this.#conversation;
    return this.#isGated(original.call(callId)?.call) && !shown.call(callId);
  }

  start(event: ToolCallStartEvent): Event[] {
    const { original, shown } = this.#conversation;
    // A call that was released stays as approved, whatever the agent streams under its id.
    if (this.#withheldTools.includes(event.toolCallName) || this.#isGated(shown.call(event.toolCallId)?.call))
      return [];
    this.#streams.set(event.toolCallId, this.#redactor.stream("data"));
    const { parentMessageId, ...orphan } = event;
    return [isInstruction(original.message(parentMessageId ?? "")) ? orphan : event];
  }

  arguments(event: ToolCallArgsEvent): Event[] {
    const call = this.#conversation.original.call(event.toolCallId)?.call;
    const stream = this.#streams.get(event.toolCallId);
    if (!stream || !call || this.#isGated(call)) return [];
    const delta = stream.push(event.delta);
    return delta || event.metadata ? [{ ...event, delta }] : [];
  }

  end(event: ToolCallEndEvent): Event[] {
    const { toolCallId } = event;
    const delta = this.#streams.get(toolCallId)?.finish();
    this.#streams.delete(toolCallId);
    return delta ? [{ type: EventType.TOOL_CALL_ARGS, toolCallId, delta }, event] : [event];
  }

  /** Guards a call as a snapshot restates it, and streams on from there. */
  restate(call: ToolCall): ToolCall | undefined {
    const { original, shown } = this.#conversation;
    const released = shown.call(call.id)?.call;
    if (this.#isGated(released)) return released;
    if (this.#isGated(call)) return undefined;
    const streaming =
      this.#streams.has(call.id) &&
      original.call(call.id)?.call === call &&
      !original.awaitsNewArguments(call.id);
    const stream = this.#redactor.stream("data");
    if (streaming) this.#streams.set(call.id, stream);
    const text = stream.push(call.function.arguments) + (streaming ? "" : stream.finish());
    return { ...withGuardedMetadata(call, this.#redactor), function: { ...call.function, arguments: text } };
  }

  #isGated(call: ToolCall | undefined): boolean {
    return call !== undefined && this.#withheldTools.includes(call.function.name);
  }
}
