import {
  type Event,
  EventType,
  type ToolCall,
  type ToolCallArgsEvent,
  type ToolCallEndEvent,
  type ToolCallStartEvent,
} from "@ag-ui/core";
import { isGated } from "../config/agent.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { isInstruction } from "../protocol/events.ts";
import { addsMetadata } from "../protocol/transcript.ts";
import type { Filters } from "./filters.ts";
import { withGuardedMetadata } from "./payloads.ts";
import { isRenderTool, NO_SURFACE } from "./plain-text.ts";

export interface ToolRoles {
  /** Tools that run in the app, on exactly the arguments that it is shown. */
  frontend: readonly string[];
  /** Tools whose calls must be hidden from the app, which would run them as soon as it saw them. */
  withheld: readonly string[];
}

interface ArgumentStream {
  readonly isInsideString?: boolean;
  push(text: string): string;
  finish(): string;
}

/** Guards tool calls as they stream, and as snapshots restate them. */
export class CallStreams {
  readonly #conversation: Conversation;
  readonly #filters: Filters;
  readonly #tools: ToolRoles;
  readonly #streams = new Map<string, ArgumentStream>();
  /** Calls that ended inside a string. A reopening reads on from there, or it would split a secret. */
  readonly #cutShort = new Map<string, ArgumentStream>();

  constructor(conversation: Conversation, filters: Filters, tools: ToolRoles) {
    this.#conversation = conversation;
    this.#filters = filters;
    this.#tools = tools;
  }

  /** Whether the agent made this call and clients have not been shown it. */
  isHidden(callId: string): boolean {
    const { original, shown } = this.#conversation;
    return this.#isWithheld(original.call(callId)?.call) && !shown.call(callId);
  }

  start(event: ToolCallStartEvent): Event[] {
    const { original, shown } = this.#conversation;
    const { toolCallId, toolCallName } = event;
    const earlier = shown.call(toolCallId)?.call;
    // An approved call keeps its approved arguments, whatever the agent streams under its id.
    if (this.#tools.withheld.includes(toolCallName) || this.#isWithheld(earlier)) return [];
    // If the call were renamed to a render tool, clients would draw its old arguments, which were never checked
    // as a surface.
    if (earlier && earlier.function.name !== toolCallName && isRenderTool(this.#filters.agent, toolCallName))
      return [];
    this.#streams.set(toolCallId, this.#cutShort.get(toolCallId) ?? this.#streamFor(toolCallId, toolCallName));
    this.#cutShort.delete(toolCallId);
    const { parentMessageId, ...orphan } = event;
    return [isInstruction(original.message(parentMessageId ?? "")) ? orphan : event];
  }

  arguments(event: ToolCallArgsEvent): Event[] {
    const call = this.#conversation.original.call(event.toolCallId)?.call;
    const stream = this.#streams.get(event.toolCallId);
    if (!stream || !call || this.#isWithheld(call)) return [];
    const delta = stream.push(event.delta);
    const { shown } = this.#conversation;
    return delta || addsMetadata(shown.call(event.toolCallId)?.call, event) ? [{ ...event, delta }] : [];
  }

  end(event: ToolCallEndEvent): Event[] {
    const { toolCallId } = event;
    const stream = this.#streams.get(toolCallId);
    this.#streams.delete(toolCallId);
    if (stream?.isInsideString) this.#cutShort.set(toolCallId, stream);
    const delta = stream?.isInsideString ? "" : stream?.finish();
    return delta ? [{ type: EventType.TOOL_CALL_ARGS, toolCallId, delta }, event] : [event];
  }

  /** Guards a call as a snapshot restates it, and streams on from there. */
  restate(call: ToolCall): ToolCall | undefined {
    const { original, shown } = this.#conversation;
    const released = shown.call(call.id)?.call;
    if (this.#isWithheld(released)) return released;
    if (this.#isWithheld(call)) return undefined;
    const isOpen = this.#streams.has(call.id) && original.call(call.id)?.call === call;
    const streamsOn = isOpen && !original.awaitsNewArguments(call.id);
    const stream = this.#streamFor(call.id, call.function.name);
    if (isOpen) this.#streams.set(call.id, streamsOn ? stream : this.#streamFor(call.id, call.function.name));
    const text = stream.push(call.function.arguments) + (streamsOn ? "" : stream.finish());
    return { ...withGuardedMetadata(call, this.#filters), function: { ...call.function, arguments: text } };
  }

  #streamFor(callId: string, tool: string): ArgumentStream {
    const filters = this.#filters;
    const { agent } = filters;
    if (!isRenderTool(agent, tool)) {
      const mustBeExact = this.#tools.frontend.includes(tool) || isGated(agent, tool);
      return filters.at(mustBeExact ? "approvals" : "arguments").redactor.stream("data");
    }
    // A surface is judged whole, and no part of a refused one may have been drawn.
    let whole = "";
    return {
      push(text: string): string {
        whole += text;
        return "";
      },
      finish: () =>
        agent.plainText
          ? NO_SURFACE
          : filters.surfaces.renderArguments(callId, filters.at("data").redactor.text(whole, "data")),
    };
  }

  #isWithheld(call: ToolCall | undefined): boolean {
    return call !== undefined && this.#tools.withheld.includes(call.function.name);
  }
}
