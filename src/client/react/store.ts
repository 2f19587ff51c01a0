import type { AgentSubscriber } from "@ag-ui/client";
import { type Event, EventType, type Message, type ResumeEntry } from "@ag-ui/core";
import type { RelayAgent } from "../agent.ts";
import { Decisions, type RunSettings } from "../approvals/decisions.ts";
import { hasCode, runError } from "../error.ts";
import { randomId } from "../ids.ts";
import type { Endpoint } from "../options.ts";
import type { Content, SendOptions } from "../sender/message.ts";
import { Sender, type SenderOptions } from "../sender/sender.ts";
import { Answers, resolved } from "./answers.ts";
import { History } from "./history.ts";
import { Progress } from "./progress.ts";
import { StatusTracker } from "./thread-status.ts";
import type { RelayActions, RelayView } from "./view.ts";

/** How long a snapshot that no other event follows is held back. */
const SNAPSHOT_HOLD_MS = 50;

/** Turns an agent's callbacks into the immutable snapshots that React wants. */
export class RelayStore {
  settings: RunSettings = {};
  readonly #agent: RelayAgent;
  readonly #sender: Sender;
  readonly #decisions: Decisions;
  readonly #answers: Answers;
  #progress = new Progress();
  #history: History;
  readonly #status: StatusTracker;
  /** The streams that the agent is applying. A run that is refused beside a live one makes two. */
  readonly #streams = new Set<string>();
  #notify: (() => void) | undefined;
  #view: RelayView | undefined;
  /** For stock clients' sake the relay may restate a thread in steps, the first of them empty. Only the last is shown. */
  #snapshotHold: ReturnType<typeof setTimeout> | undefined;
  #error: unknown;
  /** The failures of queued messages that `error` has shown. */
  readonly #reported = new Set<unknown>();
  /** A message as it was before its edit, which is shown until the relay has taken the edit. */
  #unedited: Message | undefined;
  /** Another device may have begun the erased thread again, with turns that this one lacks. */
  #needsCatchUp = false;
  #awaitsRun = false;

  constructor(agent: RelayAgent, options: SenderOptions) {
    this.#agent = agent;
    this.#sender = new Sender(agent, options);
    this.#decisions = new Decisions(agent);
    this.#answers = new Answers(agent, this.#decisions);
    this.#history = new History(agent, this.#changed);
    this.#status = new StatusTracker(agent, () => this.#empty());
    this.#status.noteStream();
  }

  readonly actions: RelayActions = {
    send: (content, options) => this.#send(content, options),
    retry: (id) => this.#act(() => this.#sender.retry(id, this.settings)),
    takeBack: (id) => this.#sender.takeBack(id).catch(this.#fail),
    edit: (id, content) => this.#edit(id, content),
    // `onClick={regenerate}` passes an event.
    regenerate: (id) =>
      this.#act(() => this.#sender.regenerate(typeof id === "string" ? id : undefined, this.settings)),
    approve: (interruptId, payload = { approved: true }, options = {}) =>
      this.#answer(resolved(interruptId, payload, options)),
    deny: (interruptId, payload = { approved: false }, options = {}) =>
      this.#answer(resolved(interruptId, payload, options), true),
    withdraw: (interruptId) => this.#answer({ interruptId, status: "cancelled" }),
    run: async (settings) => void (await this.#act(() => this.#agent.runAgent(this.#settingsWith(settings)))),
    stop: () => {
      this.#sender.stop();
      this.#decisions.stop().catch(this.#fail);
    },
    renewUrl: (url) => this.#sender.files.renew(url).catch(() => url),
  };

  readonly view = (): RelayView => {
    this.#view ??= this.#draw();
    return this.#view;
  };

  /** Whether the run of a queued message or a stored answer has yet to end. Only following can show it. */
  readonly awaitsRun = (): boolean => {
    const { queued, isRunning } = this.view();
    const isQueued = queued.some(({ status }) => status === "queued");
    this.#awaitsRun = isQueued || this.#decisions.awaitsRun || (this.#awaitsRun && isRunning);
    return this.#awaitsRun;
  };

  readonly subscribe = (notify: () => void): (() => void) => {
    const agent = this.#agent;
    this.#notify = notify;
    // The agent may have moved on since the first render.
    this.#view = undefined;
    const undo = [
      this.#sender.subscribe(this.#queueChanged),
      agent.subscribe(this.#subscriber()).unsubscribe,
      agent.connection.subscribe(this.#streamChanged),
      this.#decisions.subscribe(this.#changed),
    ];
    // An agent that is up to date already gets no catch-up.
    if (this.#status.hasRuns) this.#history.read();
    return () => {
      this.#notify = undefined;
      for (const step of undo) step();
    };
  };

  /** Returns the function that stops following. */
  follow(): () => void {
    const controller = new AbortController();
    const follow = (): void => {
      this.#decisions.follow(controller.signal).catch((error: unknown) => {
        // Another device may begin an erased thread again.
        if (this.#status.noteError(error)) follow();
        else this.#fail(error);
      });
    };
    follow();
    return () => controller.abort();
  }

  #draw(): RelayView {
    const { messages, state, pendingInterrupts, connection } = this.#agent;
    const [progress, history, sender] = [this.#progress, this.#history, this.#sender];
    const { queued } = sender;
    const { list: decisions, isResuming } = this.#decisions;
    const { pending } = this.#answers;
    const users = [...messages.filter(({ role }) => role === "user"), ...queued];
    const isStreaming = this.#agent.isRunning || this.#streams.size > 0;
    // A queued message's failure is shown for as long as the message is listed.
    const isOver = this.#reported.has(this.#error) && !queued.some(({ error }) => error === this.#error);
    return {
      threadStatus: this.#status.value,
      origin: originOf(this.#agent.endpoint),
      messages: messages.map((message) => (message.id === this.#unedited?.id ? this.#unedited : message)),
      queued,
      messageStatuses: new Map(users.map(({ id }) => [id, sender.statusOf(id)])),
      text: progress.text(messages),
      toolCalls: progress.toolCalls(messages, {
        interrupts: pendingInterrupts,
        decisions: [...history.decisions, ...decisions],
        isLive: history.isLive || isResuming,
      }),
      subagents: progress.subagents.latest(messages),
      earlierSubagents: progress.subagents.earlier(messages),
      interrupts: pending.flatMap(({ interrupt, isAnswering }) => (isAnswering ? [] : interrupt)),
      pendingInterrupts: pending,
      decisions,
      runs: history.runs(messages),
      dropped: progress.dropped,
      state,
      usage: history.usage,
      connection: connection.status,
      isRunning: (isStreaming && !sender.isStopping) || isResuming,
      error: isOver ? undefined : this.#error,
    };
  }

  readonly #changed = (): void => {
    if (this.#snapshotHold) return;
    this.#view = undefined;
    this.#notify?.();
  };

  readonly #release = (): void => {
    if (!this.#snapshotHold) return;
    clearTimeout(this.#snapshotHold);
    this.#snapshotHold = undefined;
    this.#status.noteRestored();
    this.#changed();
  };

  readonly #queueChanged = (): void => {
    for (const { error } of this.#sender.queued) {
      if (error && !this.#reported.has(error) && !wasStopped(error)) this.#error = error;
      if (error) this.#reported.add(error);
    }
    this.#changed();
  };

  readonly #streamChanged = (): void => {
    this.#status.noteStream();
    this.#changed();
  };

  readonly #fail = (error: unknown): undefined => {
    if (!this.#status.noteError(error) && !wasStopped(error)) this.#error = error;
    this.#queueChanged();
  };

  /** Drops all that came from a thread that has been erased. */
  #empty(): void {
    const agent = this.#agent;
    this.#error = undefined;
    this.#forgetRuns();
    agent.pendingInterrupts = [];
    const memory = agent.session.memory(agent.threadId);
    const isNew = ({ id }: Message): boolean => this.#sender.statusOf(id) === "sending" && !memory.holds(id);
    agent.setMessages(agent.messages.filter(isNew));
    agent.setState({});
    this.#sender.clear();
    this.#changed();
  }

  #forgetRuns(): void {
    this.#progress = new Progress();
    this.#history = new History(this.#agent, this.#changed);
    this.#decisions.clear();
  }

  #subscriber(): AgentSubscriber {
    const note = ({ event, messages }: { event: Event; messages: readonly Message[] }): void => {
      this.#progress.note(event);
      this.#history.note(event, messages);
      this.#changed();
    };
    return {
      onRunInitialized: ({ input }) => {
        this.#streams.add(input.runId);
        this.#changed();
      },
      onEvent: ({ event }) => {
        if (event.type === EventType.MESSAGES_SNAPSHOT)
          this.#snapshotHold ??= setTimeout(this.#release, SNAPSHOT_HOLD_MS);
        else this.#release();
      },
      onMessagesChanged: this.#changed,
      onStateChanged: this.#changed,
      onRunStartedEvent: ({ event, input, messages }) => {
        const isOwn = event.runId === input.runId;
        // A catch-up carries no input. It follows a refusal, whose error should stay on show.
        // This device's own run cleared the error when it was sent, and a later send may have failed since.
        // An answer that came too late may be refused just before the run that it missed arrives.
        if (event.input && !isOwn && !hasCode(this.#error, "interrupt_spent")) this.#error = undefined;
        if (event.input) this.#unedited = undefined;
        this.#status.noteRun(event);
        const isAfresh = isOwn && this.#status.beginsAfresh(event, messages);
        if (isAfresh) this.#forgetRuns();
        note({ event, messages });
        if (!isAfresh) return undefined;
        this.#progress.dropped = [];
        this.#needsCatchUp = true;
        // The run's own messages are added next.
        return { messages: [] };
      },
      onTextMessageStartEvent: note,
      onTextMessageEndEvent: note,
      onToolCallStartEvent: note,
      onToolCallEndEvent: note,
      onSubagentStartedEvent: note,
      onSubagentFinishedEvent: note,
      onSubagentErrorEvent: note,
      onRunFinishedEvent: note,
      onRunErrorEvent: (failed) => {
        this.#error = runError(failed.event);
        note(failed);
      },
      onRunFinalized: ({ input }) => {
        this.#streams.delete(input.runId);
        if (this.#streams.size === 0) this.#progress.settle();
        this.#release();
        this.#streamChanged();
        if (this.#needsCatchUp) this.#agent.connectAgent().catch(this.#fail);
        this.#needsCatchUp = false;
      },
    };
  }

  /** Returns whether it succeeded. */
  async #act(work: () => Promise<unknown>): Promise<boolean> {
    this.#error = undefined;
    try {
      const working = work();
      this.#changed();
      await working;
      this.#changed();
      return true;
    } catch (error) {
      this.#fail(error);
      return false;
    }
  }

  async #send(content: Content, { files, whileRunning, ...settings }: SendOptions = {}): Promise<boolean> {
    const id = randomId();
    const options = { ...this.#settingsWith(settings), files, whileRunning, id };
    const wasSent = await this.#act(() => this.#sender.send(content, options));
    return wasSent || [...this.#agent.messages, ...this.#sender.queued].some((message) => message.id === id);
  }

  async #edit(id: string, content: Content): Promise<boolean> {
    if (this.#unedited) return false;
    this.#unedited = this.#agent.messages.find((message) => message.id === id);
    return this.#act(() =>
      this.#sender.edit(id, content, this.settings).finally(() => {
        this.#unedited = undefined;
      }),
    );
  }

  async #answer(entry: ResumeEntry, isDenial = false): Promise<void> {
    if (this.#answers.canGive(entry)) await this.#act(() => this.#answers.give(entry, isDenial, this.settings));
  }

  /** It picks the keys, since `onClick={run}` passes an event. */
  #settingsWith(given: RunSettings = {}): RunSettings {
    const own = this.settings;
    return {
      tools: given.tools ?? own.tools,
      context: given.context ?? own.context,
      forwardedProps: { ...own.forwardedProps, ...given.forwardedProps },
    };
  }
}

/** React Native's `URL` is incomplete. */
function originOf({ url }: Endpoint): string {
  return /^https?:\/\/[^/?#]+/i.exec(url)?.[0].toLowerCase() ?? globalThis.location?.origin ?? "";
}

/** The user's own Stop is not shown as an error. */
function wasStopped(error: unknown): boolean {
  return hasCode(error, "stopped");
}
