import {
  aggregateTokenUsage,
  type Event,
  EventType,
  type Interrupt,
  type RunFinishedEvent,
  type TokenUsage,
} from "@ag-ui/core";
import { describeIssues } from "../../../base/issues.ts";
import { member } from "../../../base/json.ts";
import { OpenItems } from "../../../protocol/open-items.ts";
import type { DecodeSettings } from "../../decode.ts";
import { invalidUpstream, type Repairs } from "../../repairs.ts";
import type { Learned, Translator } from "../dialect.ts";
import { CallIds } from "./call-ids.ts";
import { FLAT_EVENTS, type FlatFrame, flatFrameSchema } from "./frames.ts";
import { resultContent, usageOf } from "./values.ts";

/** The run itself, or one subagent. */
interface Lane {
  tag: { subagentRunId?: string };
  message: { messageId: string; isThought: boolean } | undefined;
  /** The last index read, of text and of thought. */
  indexes: Map<boolean, number>;
}

/** Translates the flat dialect into AG-UI events, supplying the starts and ends that it leaves out. */
export class FlatTranslator implements Translator {
  readonly readsEvents = false;
  readonly learned: Learned = {};

  #interrupt: Interrupt | undefined;
  readonly #settings: DecodeSettings;
  readonly #repairs: Repairs;
  readonly #root = newLane({});
  readonly #subagents = new Map<string | null | undefined, Lane>();
  readonly #open = new OpenItems();
  readonly #calls: CallIds;
  #usage: TokenUsage[] = [];
  #started = false;
  #rootId: string | null | undefined;
  #ids = 0;

  constructor(settings: DecodeSettings, repairs: Repairs) {
    this.#settings = settings;
    this.#repairs = repairs;
    this.#calls = new CallIds(settings.hasCall);
  }

  translate(value: unknown): Event[] {
    const frame = this.#parse(value);
    if (!frame || (this.#interrupt && frame.event !== "RUN_FINISHED")) return [];
    const events = this.#eventsFor(frame, this.#subagents.get(frame.run_id) ?? this.#root);
    for (const event of events) this.#open.apply(event);
    return events;
  }

  #parse(value: unknown): FlatFrame | undefined {
    const name = member(value, "event");
    if (typeof name !== "string") {
      const hint =
        typeof member(value, "type") === "string"
          ? '. It speaks AG-UI, so remove its dialect: "flat" setting'
          : "";
      throw invalidUpstream(`a frame without an "event"${hint}`);
    }
    if (!FLAT_EVENTS.has(name)) return void this.#repairs.drop("unknown_event");
    const parsed = flatFrameSchema.safeParse(value);
    if (!parsed.success) throw invalidUpstream(`an invalid ${name} (${describeIssues(parsed.error)})`);
    return parsed.data;
  }

  #eventsFor(frame: FlatFrame, lane: Lane): Event[] {
    switch (frame.event) {
      case "RUN_STARTED":
        return this.#start(frame);
      case "TEXT_DELTA":
        return this.#text(frame, lane);
      case "TOOL_CALL_START":
        return [...endMessage(lane), ...callEvents(frame, this.#calls.start(frame.tool_call_id), lane)];
      case "TOOL_CALL_DELTA":
        return frame.arguments
          ? [
              {
                type: EventType.TOOL_CALL_ARGS,
                toolCallId: this.#calls.latest(frame.tool_call_id),
                delta: frame.arguments,
              },
            ]
          : [];
      case "TOOL_RESULT":
        return [...endMessage(lane), ...this.#result(frame, lane)];
      case "INTERRUPT":
        this.#interrupt = interruptOf(frame, lane);
        this.learned.endedByInterrupt = true;
        this.learned.interruptedRunId = frame.run_id ?? undefined;
        return [
          ...this.#open.closers("interrupted"),
          this.#finish({ type: "interrupt", interrupts: [this.#interrupt] }),
        ];
      case "RUN_FINISHED":
        this.#usage = aggregateTokenUsage([...this.#usage, ...usageOf(frame)]);
        return this.#isStray(frame, lane) ? [] : this.#end(frame, lane);
    }
  }

  /** The end of a child that was never announced must not pass for the end of the run. */
  #isStray({ run_id }: FlatFrame<"RUN_FINISHED">, lane: Lane): boolean {
    if (this.#interrupt || lane !== this.#root || !run_id || !this.#rootId || run_id === this.#rootId)
      return false;
    this.#repairs.mend("stray_end");
    return true;
  }

  #start({ run_id: subagentRunId, parent_run_id, agent_id, metadata }: FlatFrame<"RUN_STARTED">): Event[] {
    if (!parent_run_id || !subagentRunId || !this.#started) {
      const traceId = metadata?.trace_id;
      if (typeof traceId === "string" && /^[\w.:-]{1,128}$/.test(traceId)) this.learned.agentTraceId = traceId;
      this.#started = true;
      this.#rootId = subagentRunId;
      return [{ type: EventType.RUN_STARTED, threadId: this.#settings.threadId, runId: this.#settings.runId }];
    }
    const parent = this.#subagents.get(parent_run_id) ?? this.#root;
    if (!this.#subagents.has(subagentRunId)) this.#subagents.set(subagentRunId, newLane({ subagentRunId }));
    const parentSubagentRunId = parent.tag.subagentRunId;
    return [
      ...endMessage(parent),
      { type: EventType.SUBAGENT_STARTED, subagentRunId, name: agent_id ?? "subagent", parentSubagentRunId },
    ];
  }

  #text({ delta, index, role }: FlatFrame<"TEXT_DELTA">, lane: Lane): Event[] {
    const isThought = role === "system_thought";
    const continues = lane.message?.isThought === isThought;
    if (typeof index === "number") {
      const last = lane.indexes.get(isThought) ?? Number.NEGATIVE_INFINITY;
      // Some agents count each message from zero.
      if (index <= last && (continues || index > 0 || last === 0)) return [];
      lane.indexes.set(isThought, index);
    }
    if (delta === "") return [];
    const ended = continues ? [] : endMessage(lane);
    lane.message ??= { messageId: this.#newId(), isThought };
    const ids = { messageId: lane.message.messageId, ...lane.tag };
    const start: Event = isThought
      ? { type: EventType.REASONING_MESSAGE_START, role: "reasoning", ...ids }
      : { type: EventType.TEXT_MESSAGE_START, role: "assistant", ...ids };
    const content: Event = isThought
      ? { type: EventType.REASONING_MESSAGE_CONTENT, delta, ...ids }
      : { type: EventType.TEXT_MESSAGE_CONTENT, delta, ...ids };
    return continues ? [content] : [...ended, start, content];
  }

  #result(frame: FlatFrame<"TOOL_RESULT">, lane: Lane): Event[] {
    const { tool_call_id, status, content_type } = frame;
    const toolCallId = this.#calls.answer(tool_call_id);
    const metadata = { ...(status ? { status } : {}), ...(content_type ? { contentType: content_type } : {}) };
    const result: Event = {
      type: EventType.TOOL_CALL_RESULT,
      messageId: this.#newId(),
      toolCallId,
      content: resultContent(frame),
      metadata,
      ...lane.tag,
    };
    return this.#open.has(`call:${toolCallId}`)
      ? [{ type: EventType.TOOL_CALL_END, toolCallId }, result]
      : [result];
  }

  #end({ status, duration_ms }: FlatFrame<"RUN_FINISHED">, lane: Lane): Event[] {
    const metadata = typeof duration_ms === "number" ? { duration_ms } : undefined;
    const { subagentRunId } = lane.tag;
    if (this.#interrupt && (status !== "failed" || subagentRunId)) {
      return [{ ...this.#finish({ type: "interrupt", interrupts: [this.#interrupt] }), metadata }];
    }
    if (subagentRunId !== undefined) {
      const end: Event =
        status === "failed" || status === "cancelled"
          ? {
              type: EventType.SUBAGENT_ERROR,
              subagentRunId,
              code: status,
              message: `The subagent's run was reported as ${status}.`,
            }
          : {
              type: EventType.SUBAGENT_FINISHED,
              subagentRunId,
              outcome: { type: status === "completed" ? "success" : "suspended" },
            };
      return [...endMessage(lane), { ...end, metadata }];
    }
    if (status === "interrupted") throw invalidUpstream('the status "interrupted" without an INTERRUPT');
    if (status === "failed") {
      return [
        {
          type: EventType.RUN_ERROR,
          code: "failed",
          message: "The agent reported that the run failed.",
          usage: this.#takeUsage(),
          metadata,
        },
      ];
    }
    const closers = status === "completed" ? this.#open.closers("completed") : [];
    lane.message = undefined;
    return [
      ...closers,
      { ...this.#finish(status === "completed" ? undefined : { type: "cancelled" }), metadata },
    ];
  }

  #finish(outcome: RunFinishedEvent["outcome"]): RunFinishedEvent {
    const { threadId, runId } = this.#settings;
    return { type: EventType.RUN_FINISHED, threadId, runId, outcome, usage: this.#takeUsage() };
  }

  /** Each count is handed on once, since the normaliser sums them. */
  #takeUsage(): TokenUsage[] {
    return this.#usage.splice(0);
  }

  #newId(): string {
    return `${this.#settings.idPrefix}-${++this.#ids}`;
  }
}

function newLane(tag: Lane["tag"]): Lane {
  return { tag, message: undefined, indexes: new Map() };
}

function endMessage(lane: Lane): Event[] {
  const { message } = lane;
  lane.message = undefined;
  if (!message) return [];
  const { messageId } = message;
  return [
    message.isThought
      ? { type: EventType.REASONING_MESSAGE_END, messageId }
      : { type: EventType.TEXT_MESSAGE_END, messageId },
  ];
}

/** Arguments given as a string go on in later frames, so that call stays open. */
function callEvents(
  { tool_name, arguments: given }: FlatFrame<"TOOL_CALL_START">,
  toolCallId: string,
  lane: Lane,
): Event[] {
  const isWhole = typeof given === "object" && given !== null;
  const delta = isWhole ? JSON.stringify(given) : given;
  return [
    { type: EventType.TOOL_CALL_START, toolCallId, toolCallName: tool_name, ...lane.tag },
    ...(delta ? [{ type: EventType.TOOL_CALL_ARGS, toolCallId, delta } satisfies Event] : []),
    ...(isWhole ? [{ type: EventType.TOOL_CALL_END, toolCallId } satisfies Event] : []),
  ];
}

function interruptOf(
  { interrupt_id, reason, prompt, required_action: action }: FlatFrame<"INTERRUPT">,
  lane: Lane,
): Interrupt {
  return {
    id: interrupt_id,
    reason: reason ?? "input_required",
    message: prompt ?? undefined,
    responseSchema: action?.schema ?? undefined,
    metadata: action?.type ? { action: action.type } : undefined,
    ...lane.tag,
  };
}
