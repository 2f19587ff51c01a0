import {
  type Event,
  EventType,
  type ToolCallArgsEvent,
  type ToolCallEndEvent,
  type ToolCallStartEvent,
} from "@ag-ui/core";
import { quote } from "../base/errors.ts";
import { closingQuote } from "../base/json-bounds.ts";
import { tagOf } from "../protocol/transcript.ts";
import { invalidUpstream, type Repairs } from "./repairs.ts";

interface Call {
  start: ToolCallStartEvent;
  text: string;
  /** `delayed` means that the agent has ended it and clients have not been told. */
  stage: "open" | "delayed" | "ended" | "answered";
}

/**
 * Mends TOOL_CALL_ARGS that come after their call's end, as when an adapter ends one parallel call on
 * meeting the next. An end is held back while the arguments are visibly unfinished, so that no client
 * acts on half of them. Calls with whole arguments are never delayed.
 */
export class LateArguments {
  readonly #repairs: Repairs;
  readonly #runsInApp: (tool: string) => boolean;
  readonly #calls = new Map<string, Call>();
  readonly #delayedEnds = new Map<string, ToolCallEndEvent>();
  /** A server call with no arguments. It may need none, so its end waits for one event only. */
  #briefly: string | undefined;

  constructor(repairs: Repairs, runsInApp: (tool: string) => boolean) {
    this.#repairs = repairs;
    this.#runsInApp = runsInApp;
  }

  /** A chunk that goes back to an ended call without naming its tool is a late delta too. */
  unchunk(event: Event): Event {
    if (event.type !== EventType.TOOL_CALL_CHUNK || event.toolCallName !== undefined) return event;
    const { toolCallId, delta = "", parentMessageId: _parent, toolCallName: _name, ...rest } = event;
    if (toolCallId === undefined || (this.#calls.get(toolCallId)?.stage ?? "open") === "open") return event;
    return { ...rest, type: EventType.TOOL_CALL_ARGS, toolCallId, delta };
  }

  /** Records a delta that took the fast path, and so did not go through `reorder`. */
  note(event: Event): void {
    const call = event.type === EventType.TOOL_CALL_ARGS && this.#calls.get(event.toolCallId);
    if (call) call.text += event.delta;
  }

  /** The events to pass on in place of this one. */
  reorder(event: Event): Event[] {
    const briefly = this.#briefly;
    this.#briefly = undefined;
    const continues = event.type === EventType.TOOL_CALL_ARGS && event.toolCallId === briefly;
    const ends = briefly === undefined || continues ? [] : this.#takeEnd(briefly);
    return [...ends, ...this.#route(event)];
  }

  /** No more arguments can come. */
  takeAllEnds(): Event[] {
    return [...this.#delayedEnds.keys()].flatMap((id) => this.#takeEnd(id));
  }

  #route(event: Event): Event[] {
    switch (event.type) {
      case EventType.TOOL_CALL_START: {
        const ends = this.#takeEnd(event.toolCallId);
        if (this.#calls.get(event.toolCallId)?.stage !== "open")
          this.#calls.set(event.toolCallId, { start: bareStart(event), text: "", stage: "open" });
        return [...ends, event];
      }
      case EventType.TOOL_CALL_ARGS:
        return this.#arguments(event);
      case EventType.TOOL_CALL_END:
        return this.#end(event);
      case EventType.TOOL_CALL_RESULT: {
        const ends = this.#takeEnd(event.toolCallId);
        const call = this.#calls.get(event.toolCallId);
        if (call?.stage === "ended") call.stage = "answered";
        return [...ends, event];
      }
      case EventType.SUBAGENT_FINISHED:
      case EventType.SUBAGENT_ERROR: {
        const own = [...this.#delayedEnds.keys()].filter(
          (id) => this.#calls.get(id)?.start.subagentRunId === event.subagentRunId,
        );
        return [...own.flatMap((id) => this.#takeEnd(id)), event];
      }
      case EventType.MESSAGES_SNAPSHOT:
        return [...this.takeAllEnds(), event];
      default:
        return [event];
    }
  }

  #end(event: ToolCallEndEvent): Event[] {
    const call = this.#calls.get(event.toolCallId);
    if (call?.stage === "delayed") return [];
    if (call?.stage !== "open") return [event];
    if (isWhole(call.text)) {
      call.stage = "ended";
      return [event];
    }
    if (call.text === "" && !this.#runsInApp(call.start.toolCallName)) this.#briefly = event.toolCallId;
    this.#delayEnd(call, event);
    return [];
  }

  #arguments(event: ToolCallArgsEvent): Event[] {
    const { toolCallId, delta } = event;
    const call = this.#calls.get(toolCallId);
    if (!call || delta === "") return [event];
    if (call.stage !== "open") this.#repairs.mend("late_arguments");
    if (call.stage === "open" || call.stage === "delayed") {
      call.text += delta;
      return [event];
    }
    if (delta.trim() === "" || delta === call.text) return [];
    const tool = call.start.toolCallName;
    if (call.stage === "answered" || this.#runsInApp(tool))
      throw invalidUpstream(`more arguments for a call of ${quote(tool)} that may have run already`);
    if (call.text.trim() !== "" && !(isWhole(call.text) && delta.trimStart().startsWith("{")))
      throw invalidUpstream(`more arguments for a call of ${quote(tool)} that was complete`);
    // The earlier arguments were none, or a stand-in such as `{}`. After a new start, these replace them.
    call.text = delta;
    this.#delayEnd(call, { type: EventType.TOOL_CALL_END, toolCallId, ...tagOf(call.start) });
    return [call.start, event];
  }

  #delayEnd(call: Call, end: ToolCallEndEvent): void {
    call.stage = "delayed";
    this.#delayedEnds.set(end.toolCallId, end);
  }

  #takeEnd(id: string): Event[] {
    const end = this.#delayedEnds.get(id);
    const call = this.#calls.get(id);
    if (!end || !call) return [];
    this.#delayedEnds.delete(id);
    call.stage = "ended";
    return [end];
  }
}

function bareStart(start: ToolCallStartEvent): ToolCallStartEvent {
  const { metadata: _metadata, rawEvent: _rawEvent, timestamp: _timestamp, ...bare } = start;
  return bare;
}

/** Whether there is text, and every string and bracket that it opens is closed. */
function isWhole(text: string): boolean {
  let depth = 0;
  for (let index = 0; index < text.length; index++) {
    const char = text[index];
    if (char === '"') index = closingQuote(text, index);
    if (index === text.length) return false;
    if (char === "{" || char === "[") depth++;
    else if (char === "}" || char === "]") depth--;
  }
  return depth <= 0 && text.trim() !== "";
}
