import { type AgentSubscriber, isInterruptExpired, randomUUID } from "@ag-ui/client";
import type { Event, Interrupt, Message, ResumeEntry, UserMessage } from "@ag-ui/core";
import type { InterruptDecision } from "../../wire/approvals.ts";
import type { RelayAgent, SendParameters } from "../agent.ts";
import { Decisions, type RunSettings } from "../approvals/decisions.ts";
import { hasCode, RelayClientError } from "../error.ts";
import type { QueuedMessage } from "../queue.ts";
import type { ConnectionStatus } from "../status.ts";
import type { Subagent } from "./subagents.ts";
import { Progress, type ToolCallView, type Usage } from "./view.ts";

export interface RelayView {
  messages: Message[];
  /** What waits for its turn, next first, and what failed to get one. Nothing is both here and in `messages`. */
  queued: QueuedMessage[];
  /** The main agent's message that is streaming now, or "". */
  text: string;
  toolCalls: ToolCallView[];
  /** The latest run's. */
  subagents: Subagent[];
  /** Those of the runs before it, while the thread has their messages. */
  earlierSubagents: Subagent[];
  /** Those that still need an answer. */
  interrupts: Interrupt[];
  /** What became of the others, oldest first. One that is `pending` waits for approvers, and has `approval`. */
  decisions: InterruptDecision[];
  state: unknown;
  /** Summed over the runs seen since mounting. */
  usage: Usage;
  connection: ConnectionStatus;
  isRunning: boolean;
  /** Why the latest run or a queued message was refused or failed, or why following ended. */
  error: unknown;
}

/** The promises never reject: a failure goes to `error`. */
export interface RelayActions {
  /**
   * Resolves when its run ends or, if another is in progress, once the relay has it. False if it was refused: the
   * message is taken back, so keep the draft.
   */
  send(content: UserMessage["content"], options?: Pick<SendParameters, "whileRunning">): Promise<boolean>;
  /** Takes a message out of `queued` and gives its content back. Undefined if it could not: `error` says why. */
  takeBack(id: string): Promise<UserMessage["content"] | undefined>;
  /**
   * Each answer holds at once, for every device. The run resumes when every interrupt has one and any approvers
   * have agreed. A refused answer's interrupt is open again.
   */
  approve(interruptId: string, payload?: unknown): Promise<void>;
  deny(interruptId: string, payload?: unknown): Promise<void>;
  /** Takes back a yes that waits for approvers, or cancels an open interrupt. */
  withdraw(interruptId: string): Promise<void>;
  /** Runs with what the app has put on the agent, such as tool results. */
  run(): Promise<void>;
  stop(): void;
}

/** Turns an agent's callbacks into the immutable snapshots that React wants. */
export class RelayStore {
  settings: RunSettings = {};
  readonly #agent: RelayAgent;
  readonly #progress = new Progress();
  readonly #decisions: Decisions;
  /** The interrupts whose answers are on their way. */
  readonly #answering = new Set<string>();
  #notify: (() => void) | undefined;
  #view: RelayView | undefined;
  #error: unknown;
  /** The failures of queued messages that `error` has shown. */
  readonly #reported = new Set<unknown>();
  #awaitsRun = false;

  constructor(agent: RelayAgent) {
    this.#agent = agent;
    this.#decisions = new Decisions(agent);
  }

  readonly actions: RelayActions = {
    send: (content, options) => this.#send(content, options?.whileRunning),
    takeBack: (id) => this.#takeBack(id),
    approve: (interruptId, payload = { approved: true }) =>
      this.#answer({ interruptId, status: "resolved", payload }),
    deny: (interruptId, payload = { approved: false }) =>
      this.#answer({ interruptId, status: "resolved", payload }, true),
    withdraw: (interruptId) => this.#answer({ interruptId, status: "cancelled" }),
    run: () => this.#run(),
    stop: () => void this.#decisions.stop().catch(this.#fail),
  };

  readonly view = (): RelayView => {
    if (this.#view) return this.#view;
    const { messages, state, pendingInterrupts, connection, isRunning, queued } = this.#agent;
    // A queued message's failure is shown for as long as the message is listed.
    const isOver = this.#reported.has(this.#error) && !queued.some(({ error }) => error === this.#error);
    this.#view = {
      // The agent adds to its array in place.
      messages: [...messages],
      queued,
      text: this.#progress.text(messages),
      toolCalls: this.#progress.toolCalls(messages),
      subagents: this.#progress.subagents.latest(messages),
      earlierSubagents: this.#progress.subagents.earlier(messages),
      interrupts: pendingInterrupts.filter(({ id }) => !this.#answering.has(id)),
      decisions: this.#decisions.list,
      state,
      usage: this.#progress.usage(),
      connection: connection.status,
      isRunning: isRunning || this.#decisions.isResuming,
      error: isOver ? undefined : this.#error,
    };
    return this.#view;
  };

  /** Whether the run of a queued message or a stored answer has yet to end. Only following can show it. */
  readonly awaitsRun = (): boolean => {
    const { queued, isRunning } = this.view();
    this.#awaitsRun = queued.some(isWaiting) || this.#decisions.awaitsRun || (this.#awaitsRun && isRunning);
    return this.#awaitsRun;
  };

  readonly subscribe = (notify: () => void): (() => void) => {
    this.#notify = notify;
    // The agent may have moved on since the first render.
    this.#view = undefined;
    const { unsubscribe } = this.#agent.subscribe(this.#subscriber());
    const unwatch = this.#agent.connection.subscribe(this.#changed);
    const unwatchQueue = this.#agent.onQueued(this.#queueChanged);
    const unwatchDecisions = this.#decisions.subscribe(this.#changed);
    return () => {
      this.#notify = undefined;
      unwatchDecisions();
      unwatchQueue();
      unsubscribe();
      unwatch();
    };
  };

  /** Returns the function that stops following. */
  follow(): () => void {
    const controller = new AbortController();
    this.#decisions.follow(controller.signal).catch(this.#fail);
    return () => controller.abort();
  }

  readonly #changed = (): void => {
    this.#view = undefined;
    this.#notify?.();
  };

  readonly #queueChanged = (): void => {
    for (const { error } of this.#agent.queued) {
      if (error && !this.#reported.has(error)) this.#error = error;
      this.#reported.add(error);
    }
    this.#changed();
  };

  readonly #fail = (error: unknown): void => {
    this.#error = error;
    this.#changed();
  };

  #subscriber(): AgentSubscriber {
    const note = ({ event }: { event: Event }): void => {
      this.#progress.note(event);
      this.#changed();
    };
    return {
      onRunInitialized: this.#changed,
      onMessagesChanged: this.#changed,
      onStateChanged: this.#changed,
      onRunStartedEvent: (started) => {
        // A catch-up carries no input. It follows a refusal, whose error should stay on show.
        // This device's own run cleared the error when it was sent, and a later send may have failed since.
        const isAnothers = started.event.input && started.event.runId !== started.input.runId;
        // An answer that came too late may be refused just before the run that it missed arrives.
        if (isAnothers && !hasCode(this.#error, "interrupt_spent")) this.#error = undefined;
        note(started);
      },
      onTextMessageStartEvent: note,
      onTextMessageEndEvent: note,
      onToolCallStartEvent: note,
      onToolCallEndEvent: note,
      onSubagentStartedEvent: note,
      onSubagentFinishedEvent: note,
      onSubagentErrorEvent: note,
      onRunFinishedEvent: note,
      onRunErrorEvent: ({ event }) => {
        this.#error = new RelayClientError({ code: event.code ?? "run_error", message: event.message });
        note({ event });
      },
      onRunFinalized: () => {
        this.#progress.settle();
        this.#changed();
      },
    };
  }

  async #send(content: UserMessage["content"], whileRunning: SendParameters["whileRunning"]): Promise<boolean> {
    const agent = this.#agent;
    if (agent.pendingInterrupts.length > 0 && !agent.isRunning) {
      this.#fail(
        new RelayClientError({ code: "interrupt_pending", message: "Answer the open interrupts first." }),
      );
      return false;
    }
    const id = randomUUID();
    this.#error = undefined;
    try {
      await agent.send(content, { ...this.settings, whileRunning, id });
      this.#changed();
      return true;
    } catch (error) {
      this.#fail(error);
      return [...agent.messages, ...agent.queued].some((message) => message.id === id);
    }
  }

  async #takeBack(id: string): Promise<UserMessage["content"] | undefined> {
    try {
      return await this.#agent.takeBack(id);
    } catch (error) {
      this.#fail(error);
      return undefined;
    }
  }

  async #answer(entry: ResumeEntry, isDenial = false): Promise<void> {
    const { interruptId } = entry;
    const interrupt = this.#agent.pendingInterrupts.find(({ id }) => id === interruptId);
    const known = this.#decisions.list.find((answered) => answered.interruptId === interruptId);
    const withdraws = entry.status === "cancelled" && known?.decision === "pending";
    // A double click, or another device was first.
    if (!(interrupt || withdraws) || this.#answering.has(interruptId)) return;
    const tooLate = isDenial && interrupt && isInterruptExpired(interrupt);
    this.#answering.add(interruptId);
    this.#error = undefined;
    this.#changed();
    await this.#decisions
      .answer(tooLate ? { interruptId, status: "cancelled" } : entry, this.settings)
      .catch(this.#fail);
    this.#answering.delete(interruptId);
    this.#changed();
  }

  async #run(): Promise<void> {
    this.#error = undefined;
    await this.#agent.runAgent(this.settings).then(this.#changed, this.#fail);
  }
}

function isWaiting({ status }: QueuedMessage): boolean {
  return status !== "failed";
}
