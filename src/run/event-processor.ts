import { type Event, EventType, type RunFinishedEvent } from "@ag-ui/core";
import type { Answer } from "../admission/approvals.ts";
import { Tally } from "../base/tally.ts";
import { type Agent, declaredTools } from "../config/agent.ts";
import { EventGuard } from "../guard/event-guard.ts";
import type { Filters } from "../guard/filters.ts";
import { withoutRecap } from "../protocol/history/recap.ts";
import type { Ledger, Summary } from "../protocol/ledger.ts";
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
}

/** Takes each normalised event into the agent's transcript, and its guarded form into the clients'. */
export class EventProcessor {
  readonly counts = new Tally();
  readonly tools = new Set<string>();
  readonly gate: Gate;
  readonly #writer: ConversationWriter;
  readonly #repairs: Repairs;
  readonly #guard: EventGuard;
  readonly #accepted: ReadonlySet<string>;
  readonly #mayEchoRecap: boolean;
  readonly #ids: DistinctIds;
  readonly #snapshots: SnapshotMerger;
  readonly #originalSize: SizeWatch;
  readonly #shownSize: SizeWatch;

  constructor({ writer, ledger, agent, filters, repairs, forbiddenTools, answers = [] }: EventProcessorParts) {
    const { conversation } = writer;
    this.#writer = writer;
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
    });
    this.gate = new Gate(agent, conversation, ledger.allowedResults, answers);
    this.#originalSize = new SizeWatch(conversation.original, agent.limits);
    this.#shownSize = new SizeWatch(conversation.shown, agent.limits);
  }

  /** The agent's latest summary of the older turns. */
  get summary(): Summary | null {
    return this.#snapshots.summary;
  }

  get callNames(): Ledger["callNames"] {
    return [...this.#ids.names];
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
    const answered = this.gate.newlyAnswered(event);
    if (event.type === EventType.MESSAGES_SNAPSHOT) {
      for (const step of restate(this.#writer.conversation.original.messages, event.messages))
        this.#writer.remember(step);
    } else this.#writer.remember(event);
    this.gate.check(answered);
    if (event.type === EventType.MESSAGES_SNAPSHOT) this.gate.checkRestated();
    for (const guarded of this.#guard.guard(event)) {
      // A placeholder can be longer than what it hides.
      this.#shownSize.admit(guarded);
      this.#writer.show(guarded);
    }
    if (event.type === EventType.TOOL_CALL_START) alignResults(this.#writer);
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
