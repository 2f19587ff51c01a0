import {
  type Event,
  EventType,
  type MessagesSnapshotEvent,
  type RunFinishedEvent,
  type StateSnapshotEvent,
} from "@ag-ui/core";
import type { Answer } from "../admission/answers/judge.ts";
import { measureJson } from "../base/json.ts";
import type { Steps } from "../base/steps.ts";
import { Tally } from "../base/tally.ts";
import { type Agent, declaredTools } from "../config/agent.ts";
import { EventGuard, type Restated } from "../guard/event-guard.ts";
import type { Filters } from "../guard/filters.ts";
import { withoutHiddenKeys } from "../guard/state.ts";
import { isDelta } from "../protocol/events.ts";
import { withoutRecap } from "../protocol/history/recap.ts";
import type { Ledger, Summary } from "../protocol/ledger.ts";
import { patchBetween } from "../protocol/patch.ts";
import { restate } from "../protocol/snapshots.ts";
import { quotesHistory } from "../upstream/dialects/index.ts";
import type { Repairs } from "../upstream/repairs.ts";
import { alignResults, type ConversationWriter } from "./conversation-writer.ts";
import { DistinctIds } from "./distinct-ids.ts";
import { Gate } from "./gate.ts";
import { SizeWatch } from "./size-watch.ts";
import { SnapshotMerger } from "./snapshot-merger.ts";

export interface EventProcessorParts {
  writer: ConversationWriter;
  ledger: Ledger;
  agent: Agent;
  filters: Filters;
  repairs: Repairs;
  /** Frontend tools that this run may not use. */
  forbiddenTools: readonly string[];
  answers?: readonly Answer[];
  clientHasThread?: boolean;
}

/** Takes each normalised event into the agent's transcript, and its guarded form into the clients'. */
export class EventProcessor {
  readonly counts = new Tally();
  readonly tools = new Set<string>();
  readonly gate: Gate;
  readonly #writer: ConversationWriter;
  readonly #agent: Agent;
  readonly #repairs: Repairs;
  readonly #guard: EventGuard;
  readonly #accepted: ReadonlySet<string>;
  readonly #mayEchoRecap: boolean;
  readonly #ids: DistinctIds;
  readonly #snapshots: SnapshotMerger;
  readonly #originalSize: SizeWatch;
  readonly #shownSize: SizeWatch;

  constructor(parts: EventProcessorParts) {
    const { writer, ledger, agent, filters, repairs, forbiddenTools, answers = [], clientHasThread } = parts;
    const { conversation } = writer;
    this.#writer = writer;
    this.#agent = agent;
    this.#repairs = repairs;
    this.#accepted = new Set(ledger.accepted);
    this.#mayEchoRecap = quotesHistory(agent);
    this.#ids = new DistinctIds(conversation, ledger);
    this.#snapshots = new SnapshotMerger(conversation, ledger, this.#ids);
    this.#guard = new EventGuard(conversation, {
      filters,
      tools: {
        frontend: [...ledger.offeredTools, ...declaredTools(agent).map(({ name }) => name)],
        withheld: [...ledger.withheldTools, ...forbiddenTools],
      },
      accepted: this.#accepted,
      clientHasThread,
    });
    this.gate = new Gate(agent, conversation, ledger.allowedResults, answers);
    this.#originalSize = new SizeWatch(conversation.original, agent.limits);
    this.#shownSize = new SizeWatch(conversation.shown, agent.limits);
  }

  /** The agent's latest summary of the older turns. */
  get summary(): Summary | null {
    return this.#snapshots.summary;
  }

  /** Roughly how large the conversation is. Its two sides share most of their text. */
  get heldChars(): number {
    return Math.max(this.#originalSize.chars, this.#shownSize.chars);
  }

  get callNames(): Ledger["callNames"] {
    return [...this.#ids.names];
  }

  /** Makes a later `take` of a large event quick. It changes no transcript. */
  *prepare(received: Event): Steps {
    yield* this.#guard.prepare(received);
    if (received.type !== EventType.STATE_SNAPSHOT) return;
    yield;
    measureJson(received.snapshot);
  }

  take(received: Event): void {
    this.counts.add(received.type);
    if (received.type === EventType.MESSAGES_SNAPSHOT) {
      const messages = this.#mayEchoRecap ? received.messages.flatMap(withoutRecap) : received.messages;
      const merged = this.#snapshots.merge({ ...received, messages });
      if (merged) this.#fold(merged);
      this.#ids.refresh();
    } else if (this.#vet(received)) this.#fold(this.#ids.apply(received));
  }

  /** The agent has finished. Returns its last event, with the ids that clients know its calls by. */
  conclude(finish: RunFinishedEvent): RunFinishedEvent {
    const repeated = this.#snapshots.repeatedAnswer();
    if (repeated) this.#fold(repeated);
    this.#ids.refresh();
    return this.#ids.outcome(finish);
  }

  #fold(event: Event): void {
    if (!this.#originalSize.admit(event)) {
      this.#repairs.mend("bad_patch");
      return;
    }
    try {
      this.#foldAdmitted(event);
    } catch (failure) {
      // The agent's transcript may now be ahead of the clients', so the next snapshot must guard all of it.
      if (!isDelta(event)) this.#writer.conversation.guardedUnder = undefined;
      throw failure;
    }
  }

  #foldAdmitted(event: Event): void {
    const answered = this.gate.newlyAnswered(event);
    const restated = event.type === EventType.MESSAGES_SNAPSHOT ? this.#rememberSnapshot(event) : undefined;
    if (!restated)
      this.#writer.remember(event.type === EventType.STATE_SNAPSHOT ? this.#asChange(event) : event);
    this.gate.check(answered);
    if (restated) this.gate.checkRestated();
    for (const guarded of this.#guard.guard(event, restated)) {
      // A placeholder can be longer than what it hides.
      this.#shownSize.admit(guarded);
      this.#writer.show(guarded);
    }
    if (event.type === EventType.TOOL_CALL_START) alignResults(this.#writer);
  }

  /** The merger has given each message that is unchanged as the very object that the transcript holds. */
  #rememberSnapshot({ messages }: MessagesSnapshotEvent): Restated {
    const { original } = this.#writer.conversation;
    const stored = original.messages;
    const unchanged = new Set(
      messages.flatMap((message) => (original.message(message.id) === message ? message.id : [])),
    );
    const changesNothing =
      messages.length === stored.length && messages.every((message, index) => message === stored[index]);
    if (!changesNothing) for (const step of restate(stored, messages)) this.#writer.remember(step);
    return { unchanged, changesNothing };
  }

  /** Graph agents restate their hidden keys at each step, with the whole thread in them. Only the change is logged. */
  #asChange(event: StateSnapshotEvent): Event {
    if (withoutHiddenKeys(event.snapshot, this.#agent) === event.snapshot) return event;
    const delta = patchBetween(this.#writer.conversation.original.state, event.snapshot);
    return measureJson(delta).chars < measureJson(event.snapshot).chars
      ? { type: EventType.STATE_DELTA, delta }
      : event;
  }

  /** Shows what the guard was keeping until the run's end. */
  finish(): void {
    for (const event of this.#guard.finish()) this.#writer.show(event);
  }

  /**
   * False if the event would change a message from the user or the app, or add a second result beside the
   * app's.
   */
  #vet(received: Event): boolean {
    const { original } = this.#writer.conversation;
    const target = "messageId" in received ? received.messageId : "entityId" in received && received.entityId;
    const isForeign =
      received.type === EventType.TOOL_CALL_RESULT
        ? this.#hasAcceptedResult(this.#ids.call(received.toolCallId))
        : target && this.#accepted.has(target);
    if (isForeign) {
      this.#repairs.drop("accepted_message");
      return false;
    }
    if (received.type === EventType.TOOL_CALL_START) {
      this.tools.add(received.toolCallName);
      const parent = received.parentMessageId;
      if (parent && !original.message(parent)) this.#repairs.mend("unknown_parent");
    }
    return true;
  }

  #hasAcceptedResult(callId: string): boolean {
    return this.#writer.conversation.original.messages.some(
      (message) => message.role === "tool" && message.toolCallId === callId && this.#accepted.has(message.id),
    );
  }
}
