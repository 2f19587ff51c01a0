import { type Event, EventType, type MessagesSnapshotEvent } from "@ag-ui/core";
import { Tally } from "../base/tally.ts";
import { type Agent, declaredTools } from "../config/agent.ts";
import { EventGuard } from "../guard/event-guard.ts";
import type { Filters } from "../guard/filters.ts";
import type { Ledger } from "../protocol/ledger.ts";
import { foldSharedIds, restate } from "../protocol/snapshots.ts";
import type { Repairs } from "../upstream/repairs.ts";
import { Gate } from "./gate.ts";
import { alignResults, type Recorder } from "./recorder.ts";
import { SizeWatch } from "./size-watch.ts";

export interface IntakeParts {
  recorder: Recorder;
  ledger: Ledger;
  agent: Agent;
  filters: Filters;
  repairs: Repairs;
  /** Frontend tools that this run may not use. */
  forbiddenTools: readonly string[];
}

/** Takes each normalised event into the agent's transcript, and its guarded form into the clients'. */
export class Intake {
  readonly counts = new Tally();
  readonly tools = new Set<string>();
  readonly gate: Gate;
  readonly #recorder: Recorder;
  readonly #repairs: Repairs;
  readonly #guard: EventGuard;
  readonly #accepted: ReadonlySet<string>;
  readonly #rewound: ReadonlySet<string>;
  readonly #originalSize: SizeWatch;
  readonly #shownSize: SizeWatch;

  constructor({ recorder, ledger, agent, filters, repairs, forbiddenTools }: IntakeParts) {
    const { conversation } = recorder;
    this.#recorder = recorder;
    this.#repairs = repairs;
    this.#accepted = new Set(ledger.accepted);
    this.#rewound = new Set(ledger.rewound);
    this.#guard = new EventGuard(conversation, {
      filters,
      tools: {
        frontend: [...ledger.offeredTools, ...declaredTools(agent).map(({ name }) => name)],
        withheld: [...ledger.withheldTools, ...forbiddenTools],
      },
      accepted: this.#accepted,
    });
    this.gate = new Gate(agent, conversation, ledger.clearances);
    this.#originalSize = new SizeWatch(conversation.original, agent.limits);
    this.#shownSize = new SizeWatch(conversation.shown, agent.limits);
  }

  take(received: Event): void {
    this.counts.add(received.type);
    const event = this.#vet(received);
    if (!event) return;
    const answered = this.gate.newlyAnswered(event);
    const { messages } = this.#recorder.conversation.original;
    const untangled = event.type === EventType.MESSAGES_SNAPSHOT && foldSharedIds(messages, event);
    for (const step of untangled ? restate(messages, untangled) : [event]) this.#recorder.remember(step);
    this.gate.check(answered);
    for (const guarded of this.#guard.guard(event)) {
      // A placeholder can be longer than what it hides.
      this.#shownSize.admit(guarded);
      this.#recorder.show(guarded);
    }
    if (event.type === EventType.TOOL_CALL_START) alignResults(this.#recorder);
  }

  /** Shows what the guard was keeping until the run's end. */
  finish(): void {
    for (const event of this.#guard.finish()) this.#recorder.show(event);
  }

  #vet(received: Event): Event | undefined {
    const target = "messageId" in received ? received.messageId : "entityId" in received && received.entityId;
    if (target && this.#accepted.has(target)) {
      this.#repairs.drop("accepted_message");
      return undefined;
    }
    if (received.type === EventType.TOOL_CALL_START) {
      this.tools.add(received.toolCallName);
      const parent = received.parentMessageId;
      if (parent && !this.#recorder.conversation.original.message(parent)) this.#repairs.mend("unknown_parent");
    }
    const event = received.type === EventType.MESSAGES_SNAPSHOT ? this.#aroundAccepted(received) : received;
    if (this.#originalSize.admit(event)) return event;
    this.#repairs.mend("bad_patch");
    return undefined;
  }

  /** The fold replaces known messages in place, so it matters only that the accepted ones are there. */
  #aroundAccepted(snapshot: MessagesSnapshotEvent): MessagesSnapshotEvent {
    const { original } = this.#recorder.conversation;
    const own = snapshot.messages.filter(
      ({ id }) => !this.#accepted.has(id) && (!this.#rewound.has(id) || original.message(id)),
    );
    return { ...snapshot, messages: [...own, ...original.messages.filter(({ id }) => this.#accepted.has(id))] };
  }
}
