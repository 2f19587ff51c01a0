import { transformChunks, verifyEvents } from "@ag-ui/client";
import { type Event, EventType, type RunErrorEvent, type RunFinishedEvent, type TokenUsage } from "@ag-ui/core";
import { member } from "../base/json.ts";
import { jsonChars } from "../base/json-text.ts";
import type { Agent } from "../config/agent.ts";
import { type Limits, overLimit } from "../config/limits.ts";
import { isDelta, statusAfter } from "../protocol/events.ts";
import type { LegacyInterrupt } from "../protocol/ledger.ts";
import { itemEdge, OpenItems } from "../protocol/open-items.ts";
import { type Transcript, tagOf } from "../protocol/transcript.ts";
import { Backlog } from "./backlog.ts";
import type { DecodeSettings } from "./decode.ts";
import { type CheckedDelta, fastPathDelta } from "./delta-fast-path.ts";
import type { Learned, Translator } from "./dialects/dialect.ts";
import { dialectOf } from "./dialects/index.ts";
import { roomForStateMessages, withoutOversizedMessages } from "./discards.ts";
import { FrameReader } from "./frames.ts";
import { LateArguments } from "./late-arguments.ts";
import { invalidUpstream, type Repairs } from "./repairs.ts";
import { Replays } from "./replays.ts";
import { sdkStage } from "./sdk-stage.ts";
import { sumUsage } from "./usage.ts";

const ITEM_NAME_CHARS = 4096;
const USAGE_ENTRIES = 100;

export interface NormaliserSettings extends DecodeSettings {
  agent: Agent;
  /** What the agent has said on this thread, up to the latest event. */
  transcript(): Transcript;
  /** Whether the app runs this tool, and so may act on a call as soon as it ends. */
  runsInApp(tool: string): boolean;
  /** The stored files in that transcript. */
  fileIds?: (() => string[]) | undefined;
}

/**
 * Turns an agent's bytes into a valid sequence of events for the inside of one run. The agent's own
 * start and end are not passed on: `finish` and `error` tell the caller how the run stands.
 */
export class Normaliser {
  /** The latest RUN_FINISHED, unless something came after it. Some agents send one per model call. */
  finish: RunFinishedEvent | undefined;
  /** The agent's RUN_ERROR. Nothing after it is read, unless it proves to be a replayed run's. */
  error: RunErrorEvent | undefined;
  usage: TokenUsage[] = [];
  readonly legacyInterrupts: LegacyInterrupt[] = [];
  /** Valid events read so far, of any kind. */
  received = 0;

  readonly frames: FrameReader;
  /** What `feed` has left for `work`. */
  readonly backlog = new Backlog();

  readonly #settings: NormaliserSettings;
  readonly #limits: Limits;
  readonly #stateRoom: number;
  readonly #repairs: Repairs;
  readonly #emit: (event: Event) => void;
  readonly #replays: Replays;
  readonly #translator: Translator;
  readonly #lateArguments: LateArguments;
  readonly #expandChunks = sdkStage(transformChunks());
  readonly #verify = sdkStage(verifyEvents());
  readonly #open = new OpenItems();
  #subagents = 0;
  #isRepeatable = false;
  /** The `rawEvent.id` of the event being read, which the decoder drops. */
  #rawId: unknown;
  #latest: Event | undefined;
  #lastDelta: CheckedDelta | undefined;

  constructor(settings: NormaliserSettings, repairs: Repairs, emit: (event: Event) => void) {
    const { agent } = settings;
    const { limits } = agent;
    this.#settings = settings;
    this.#limits = limits;
    this.#repairs = repairs;
    this.#emit = emit;
    const dialect = dialectOf(agent);
    this.#translator = dialect.translator(settings, repairs);
    this.#lateArguments = new LateArguments(repairs, settings.runsInApp);
    this.#replays = new Replays(settings, agent.strict, limits.eventChars, {
      onValue: (value) => this.backlog.run(() => this.#read(value)),
      onRequestedRun: () => this.backlog.run(() => this.#forgetEarlierRuns()),
    });
    const threadChars = (): number => jsonChars(settings.transcript().messages);
    const { fileIds } = settings;
    this.#stateRoom = roomForStateMessages(agent, Boolean(fileIds?.().length));
    this.frames = new FrameReader(
      {
        limits,
        backlog: this.backlog,
        skimRules: dialect.skimRules(agent, this.#stateRoom),
        threadChars,
        fileIds,
      },
      repairs,
      (value, chars) => this.#takeFrame(value, chars),
    );
    this.#verify({ type: EventType.RUN_STARTED, threadId: settings.threadId, runId: settings.runId });
  }

  get learned(): Learned {
    return this.#translator.learned;
  }

  /** From now on, the events depend only on the frames, and not on which frames arrive together. */
  makeRepeatable(): void {
    this.#isRepeatable = true;
  }

  get isInsideFrame(): boolean {
    return this.frames.isInsideFrame && !this.learned.endedByInterrupt;
  }

  /** Whether `error` is certain to be the requested run's. */
  get hasFailed(): boolean {
    return this.error !== undefined && !this.#replays.isInOtherRun;
  }

  /** Returns whether the bytes held anything but heartbeats. */
  feed(bytes: Uint8Array): boolean {
    const wasOver = this.learned.endedByInterrupt;
    let hadData = false;
    this.#inOrder(() => {
      hadData = this.frames.feed(bytes);
      this.backlog.run(() => this.#replays.pause());
    });
    return hadData && !wasOver;
  }

  /** Takes the next step of what is in the backlog. */
  work(): void {
    this.#inOrder(() => this.backlog.work());
  }

  end(): void {
    try {
      this.#inOrder(() => this.frames.end());
      this.drain();
    } finally {
      this.#replays.flush();
      this.drain();
    }
  }

  drain(): void {
    while (this.backlog.hasWork) this.work();
  }

  /** What came before a bad frame still counts, so a failure waits behind it. */
  #inOrder(read: () => void): void {
    try {
      read();
    } catch (failure) {
      this.backlog.run(() => this.#replays.pause());
      this.backlog.run(() => {
        throw failure;
      });
    }
  }

  /** Once the latest RUN_FINISHED is known to be the last: ends whatever the agent left open. */
  closeOpenItems(finish: RunFinishedEvent): void {
    if (this.#open.size === 0) return;
    this.#repairs.mend("left_open");
    const status = statusAfter(finish);
    for (const closer of this.#open.closers(
      status === "interrupted" || status === "cancelled" ? status : "completed",
    )) {
      this.#pass(closer);
    }
    this.drain();
  }

  #takeFrame(value: unknown, chars: number): void {
    if (this.#translator.readsEvents) this.#replays.take(value, chars);
    else this.#read(value);
    if (!this.#isRepeatable) return;
    // What otherwise happens at the end of a chunk.
    this.#replays.pause();
    this.backlog.run(() => {
      if (this.hasFailed) throw this.error;
    });
  }

  #forgetEarlierRuns(): void {
    this.#repairs.drop("earlier_run");
    this.finish = undefined;
    const { threadId, runId } = this.#settings;
    // The end of a run closes its chunks.
    const ends = this.#expandChunks({ type: EventType.RUN_FINISHED, threadId, runId }).slice(0, -1);
    for (const end of ends) this.#sequence(end);
    for (const closer of this.#open.closers("cancelled")) this.#sequence(closer);
    for (const end of this.#lateArguments.takeAllEnds()) this.#pass(end);
    this.error = undefined;
    this.usage = [];
    this.legacyInterrupts.length = 0;
    this.received = 0;
    this.#lastDelta = undefined;
  }

  #read(value: unknown): void {
    if (this.error) return;
    const delta = this.#lastDelta && fastPathDelta(this.#lastDelta, value);
    if (delta) {
      if (member(value, "rawEvent") !== undefined) this.#repairs.drop("raw");
      this.received++;
      this.#lateArguments.note(delta);
      this.#emit(delta);
      return;
    }
    this.#rawId = member(member(value, "rawEvent"), "id");
    for (const event of this.#translator.translate(value)) this.#receive(event);
  }

  #receive(event: Event): void {
    // A dialect may report usage after its interrupt, in what becomes a second RUN_FINISHED.
    if (this.learned.endedByInterrupt) this.finish = undefined;
    if (
      (event.type === EventType.RUN_STARTED) !== (this.received++ === 0) &&
      event.type !== EventType.RUN_ERROR
    ) {
      this.#repairs.mend("run_started");
    }
    if ("usage" in event && event.usage) {
      const usage = sumUsage([...this.usage, ...event.usage]);
      // The run's last event and its record hold this, so it stays bounded even when the run fails for it.
      this.usage = usage.slice(0, USAGE_ENTRIES);
      if (usage.length > USAGE_ENTRIES) throw invalidUpstream(`usage for more than ${USAGE_ENTRIES} models`);
    }
    // An error skips chunk expansion, which would end the open message as though it were complete.
    if (event.type === EventType.RUN_ERROR) {
      for (const end of this.#lateArguments.takeAllEnds()) this.#pass(end);
      this.error = event;
      return;
    }
    const expansion = this.#expandChunks(this.#lateArguments.unchunk(this.#fitState(event)));
    for (const expanded of expansion) this.#sequence(expanded);
    const passed =
      expansion.length === 1 && expansion[0] === this.#latest && this.#translator.readsEvents
        ? expansion[0]
        : undefined;
    this.#lastDelta = passed && isDelta(passed) && passed.delta !== "" ? { given: event, passed } : undefined;
  }

  #fitState(event: Event): Event {
    const fitted = withoutOversizedMessages(
      event,
      this.#settings.transcript(),
      this.#settings.agent,
      this.#stateRoom,
    );
    if (fitted !== event) this.#repairs.drop("state_messages");
    return fitted;
  }

  #sequence(event: Event): void {
    if (event.type === EventType.RUN_STARTED || event.type === EventType.RUN_FINISHED) {
      this.#voidFinish();
      if (event.type === EventType.RUN_STARTED) return;
      for (const end of this.#lateArguments.takeAllEnds()) this.#pass(end);
      this.finish = event;
      return;
    }
    if (event.type === EventType.CUSTOM && event.name === "on_interrupt") {
      const id = typeof this.#rawId === "string" ? this.#rawId : undefined;
      if (this.legacyInterrupts.push({ value: event.value, id }) > this.#limits.interrupts) {
        throw overLimit("The number of interrupts", this.#limits, "interrupts");
      }
    }
    for (const ordered of this.#lateArguments.reorder(event)) {
      for (const repaired of this.#repairOrder(ordered)) {
        this.#voidFinish();
        this.#pass(repaired);
      }
    }
  }

  #voidFinish(): void {
    if (this.finish) this.#repairs.mend("run_finished");
    this.finish = undefined;
  }

  #repairOrder(event: Event): Event[] {
    const item = itemEdge(event);
    if (!item) return [event];
    if (item.key.length > ITEM_NAME_CHARS && namesIn(event).some((name) => name.length > ITEM_NAME_CHARS))
      throw invalidUpstream(`an id or a step name of more than ${ITEM_NAME_CHARS} characters`);
    const isOpen = this.#open.has(item.key);
    if (item.edge === "content") {
      if (!isDelta(event) || event.delta !== "" || event.metadata)
        return isOpen ? [event] : this.#opened(event);
      this.#repairs.mend("empty_delta");
    } else if (isOpen === (item.edge === "end")) return [event];
    else this.#repairs.mend(isOpen ? "repeated_start" : "stray_end");
    return [];
  }

  /** Arguments for a call that never started have no repair, since a start needs the tool's name. */
  #opened(event: Event): Event[] {
    if (event.type !== EventType.TEXT_MESSAGE_CONTENT && event.type !== EventType.REASONING_MESSAGE_CONTENT)
      return [event];
    this.#repairs.mend("unopened_content");
    const start = { messageId: event.messageId, ...tagOf(event) };
    return event.type === EventType.TEXT_MESSAGE_CONTENT
      ? [{ type: EventType.TEXT_MESSAGE_START, role: "assistant", ...start }, event]
      : [{ type: EventType.REASONING_MESSAGE_START, role: "reasoning", ...start }, event];
  }

  #pass(event: Event): void {
    this.#verify(event);
    this.#open.apply(event);
    // A catch-up announces every subagent of the run again, so those that have finished count too.
    if (event.type === EventType.SUBAGENT_STARTED) this.#subagents++;
    if (Math.max(this.#open.size, this.#subagents) > this.#limits.openItems)
      throw overLimit("The number of open items", this.#limits, "openItems");
    this.#latest = event;
    this.#emit(event);
  }
}

/** What an item's key is made of, without the key's own prefix and escapes. */
function namesIn(event: Event): string[] {
  const fields = ["messageId", "toolCallId", "stepName", "subagentRunId"];
  return fields.map((field) => member(event, field)).filter((name) => typeof name === "string");
}
