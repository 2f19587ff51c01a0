import {
  AbstractAgent,
  type AgentConfig,
  type AgentSubscriber,
  enforceOutgoingInput,
  type RunAgentParameters,
  type RunAgentResult,
  randomUUID,
} from "@ag-ui/client";
import { type BaseEvent, EventType, type Message, type RunAgentInput, type UserMessage } from "@ag-ui/core";
import { defer, Observable, tap } from "rxjs";
import { hasCode } from "./error.ts";
import { Follower } from "./follower.ts";
import type { Endpoint } from "./options.ts";
import { type OwnRun, postAndRead } from "./own-run.ts";
import { type QueuedMessage, without } from "./queue.ts";
import { Session } from "./session.ts";
import type { Connection } from "./status.ts";
import { Threads } from "./threads.ts";

export interface RelayAgentConfig extends AgentConfig, Endpoint {}

export interface SendParameters extends Omit<RunAgentParameters, "resume"> {
  /** The message's id. Defaults to a random one. */
  id?: string;
  /** What the relay does with this message if a run is in progress. Defaults to the agent's setting there. */
  whileRunning?: "reject" | "queue" | "interrupt";
}

type Apply = AbstractAgent["apply"];

/** The relay's snapshots are whole. The base class would merge them, and keep this device's order. */
const REPLACE_MESSAGES: AgentSubscriber = { onMessagesSnapshotEvent: () => ({ messages: [] }) };

/** An agent behind the relay. Its members are not `#private`, which a clone would lack. */
export class RelayAgent extends AbstractAgent {
  private session: Session;
  private follower = new Follower();
  /** The calls of `runAgent()` and `connectAgent()` that have not settled, by run id. */
  private ownRuns = new Map<string, OwnRun>();

  constructor(config: RelayAgentConfig) {
    super(config);
    this.session = new Session({ ...config });
  }

  get connection(): Connection {
    return this.session.connection;
  }

  /** The `url` and options that it was made with. */
  get endpoint(): Endpoint {
    return this.session.endpoint;
  }

  get threads(): Threads {
    return new Threads(this.endpoint);
  }

  /** Whether a run from here would bring what the relay lacks: results, messages, state, or a middleware's part. */
  get hasOwnInput(): boolean {
    const memory = this.session.memory(this.threadId);
    return (
      this.middlewares.length + Object.keys(memory.edits(this.state)).length > 0 ||
      this.messages.some(({ id, role }) => (role === "tool" || role === "user") && !memory.holds(id))
    );
  }

  /** What waits for its turn, next first, and what failed to get one. Nothing is both here and in `messages`. */
  get queued(): QueuedMessage[] {
    return without(this.session.queue(this.threadId).entries, this.messages);
  }

  /**
   * Calls the listener when `queued` changes, except when a message moves into `messages`, which
   * `onMessagesChanged` reports. Returns the undo.
   */
  onQueued(listener: () => void): () => void {
    this.session.queueListeners.add(listener);
    return () => void this.session.queueListeners.delete(listener);
  }

  /**
   * Sends a user message. With nothing in its way it runs as `runAgent()` does. Otherwise this resolves once the
   * relay has it: it is then in `queued`, and `follow()` moves it into `messages` when it runs.
   * A refused message is in neither.
   */
  async send(
    content: UserMessage["content"],
    { id = randomUUID(), whileRunning, ...parameters }: SendParameters = {},
  ): Promise<void> {
    const message: UserMessage = { id, role: "user", content };
    const queue = this.session.queue(this.threadId);
    const { forwardedProps: props } = parameters;
    if (whileRunning) parameters.forwardedProps = { ...props, relay: { ...props?.relay, whileRunning } };
    // With no follower, what was queued may have run long since. Only the relay's answer to this run can tell.
    const isBehindQueue = queue.waiting.some(({ status }) => this.follower.isFollowing || status === "sending");
    if (this.isRunning || this.ownRuns.size > 0 || isBehindQueue) {
      // The state is the live run's to change, and this device's copy of it may be behind.
      return queue.post(
        this.upload({ ...this.prepareRunAgentInput(parameters), state: {}, messages: [message] }),
      );
    }
    let mayHaveRun = false;
    const onRunStartedEvent = (): void => {
      mayHaveRun = true;
    };
    this.addMessage(message);
    try {
      await this.runOwn(parameters, { onRunStartedEvent }, true);
      mayHaveRun ||= queue.among([message]).length === 0;
    } catch (error) {
      mayHaveRun ||= hasCode(error, "gave_up");
      throw error;
    } finally {
      // Or it would go out unasked with the next run.
      if (!mayHaveRun) this.setMessages(without(this.messages, [message]));
    }
    // Of the messages ahead, those that ran are in the transcript by now. The others failed or were taken back.
    if (mayHaveRun && !this.follower.isFollowing) await queue.check();
  }

  /**
   * Takes a message out of `queued`, for every device, and gives its content back. Rejects with
   * `already_started` if the agent has been sent it.
   */
  async takeBack(id: string): Promise<UserMessage["content"]> {
    const content = await this.session.queue(this.threadId).takeBack(id);
    this.dropCancelled();
    return content;
  }

  override addMessage(message: Message): void {
    this.reuseIds([message]);
    super.addMessage(message);
  }

  override addMessages(messages: Message[]): void {
    this.reuseIds(messages);
    super.addMessages(messages);
  }

  override setMessages(messages: Message[]): void {
    this.reuseIds(messages);
    super.setMessages(messages);
  }

  override run(input: RunAgentInput): Observable<BaseEvent> {
    return defer(() => {
      const memory = this.session.memory(input.threadId);
      const { waiting } = this.session.queue(input.threadId);
      // A queued run may have written to the state unseen, and this device's whole copy would undo that.
      const mayBeBehind = !this.follower.isFollowing && (waiting.length > 0 || this.queued.length > 0);
      const state = mayBeBehind ? memory.edits(input.state) : input.state;
      const upload = this.upload({ ...input, state, messages: memory.unsent(input) });
      const post = { ...this.ownRuns.get(input.runId), input, upload };
      return this.unlocking(stream((signal, deliver) => postAndRead(this.session, post, signal, deliver)));
    });
  }

  override runAgent(parameters?: RunAgentParameters, subscriber?: AgentSubscriber): Promise<RunAgentResult> {
    return this.runOwn(parameters, subscriber);
  }

  /** Restores the thread, and joins its run if one is live. */
  override async connectAgent(
    parameters?: RunAgentParameters,
    subscriber?: AgentSubscriber,
  ): Promise<RunAgentResult> {
    const queue = this.session.queue(this.threadId);
    const result = await this.alone(randomUUID(), {}, () => super.connectAgent(parameters, subscriber));
    await queue.check();
    this.dropCancelled();
    return result;
  }

  /** Restores the thread, then applies every device's runs until the signal aborts. Rejects if refused. */
  follow(signal: AbortSignal): Promise<void> {
    const unwatch = this.onQueued(() => this.dropCancelled());
    const apply = (): Promise<unknown> => super.connectAgent().finally(() => this.dropCancelled());
    return this.follower.follow(this.session, this.threadId, apply, signal).finally(unwatch);
  }

  /** Cancels the run on the relay, whichever device started it. `detachActiveRun()` only hangs up. */
  override abortRun(): void {
    this.session.cancel(this.isRunning);
  }

  override clone(): RelayAgent {
    const clone: RelayAgent = super.clone();
    clone.session = new Session(this.session.endpoint, this.session);
    clone.follower = new Follower();
    clone.ownRuns = new Map();
    return clone;
  }

  protected override connect({ threadId }: RunAgentInput): Observable<BaseEvent> {
    return this.unlocking(
      this.follower.feed ?? stream((signal, deliver) => this.session.read({ threadId }, signal, deliver)),
    );
  }

  protected override apply(...[input, events, subscribers, options]: Parameters<Apply>): ReturnType<Apply> {
    const queue = this.session.queue(input.threadId);
    // A queued message that was shown as sent belongs after whatever has come since.
    const moveToEnd: AgentSubscriber = {
      onRunStartedEvent({ event, messages }) {
        const moved = event.input && queue.entries.filter(({ runId }) => runId === event.runId);
        return moved?.length ? { messages: without(messages, moved) } : undefined;
      },
    };
    const memory = this.session.memory(input.threadId);
    return super.apply(input, events, [...subscribers, REPLACE_MESSAGES, moveToEnd], options).pipe(
      tap(({ state }) => {
        if (state !== undefined) memory.noteState(state);
      }),
    );
  }

  private upload(input: RunAgentInput): RunAgentInput {
    return enforceOutgoingInput(input, { maxEntries: this.maxEnforcedEntries });
  }

  /** What the app adds to the transcript is a new message, whatever became of an earlier one with its id. */
  private reuseIds(messages: Message[]): void {
    const queue = this.session.queue(this.threadId);
    if (queue.cancelled.length > 0) queue.reuse(without(messages, this.messages));
  }

  /** `runAgent()` leaves a queued message in the transcript, from where the next run would send it again. */
  private dropCancelled(): void {
    const { cancelled } = this.session.queue(this.threadId);
    const rest = without(this.messages, cancelled);
    // A run that is being applied, or is about to be, has its own copy of the transcript, and may put them back.
    if (!this.isRunning && this.ownRuns.size === 0) cancelled.length = 0;
    if (rest.length < this.messages.length) this.setMessages(rest);
  }

  private runOwn(
    parameters?: RunAgentParameters,
    subscriber?: AgentSubscriber,
    leavesIfQueued = false,
  ): Promise<RunAgentResult> {
    const runId = parameters?.runId || randomUUID();
    const own: OwnRun = { leavesIfQueued };
    const accepted = new Promise<void>((resolve) => {
      own.onAccepted = resolve;
    });
    const running = this.alone(runId, own, () => super.runAgent({ ...parameters, runId }, subscriber));
    this.session.queue(this.threadId).postAfter(Promise.race([accepted, running]));
    return running;
  }

  /** A run that starts has spent the thread's interrupts. The base class keeps them if that run fails. */
  private unlocking(events: Observable<BaseEvent>): Observable<BaseEvent> {
    return events.pipe(
      tap(({ type }) => {
        if (type === EventType.RUN_STARTED) this.pendingInterrupts = [];
      }),
    );
  }

  private alone(runId: string, own: OwnRun, work: () => Promise<RunAgentResult>): Promise<RunAgentResult> {
    const { follower, session, messages } = this;
    return follower.standAside(async (earlier) => {
      own.earlier = earlier;
      this.ownRuns.set(runId, own);
      if (follower.applying) {
        await follower.applying;
        follower.feed = undefined;
        // The followed run's last events would overwrite what the app has just added.
        if (this.messages !== messages) session.memory(this.threadId).isCurrent = false;
        this.messages = messages;
      }
      try {
        return await work();
      } finally {
        session.stopsEarly = false;
        this.ownRuns.delete(runId);
        // The base class counts on one run at a time.
        this.isRunning = this.ownRuns.size > 0;
        this.dropCancelled();
      }
    });
  }
}

function stream(
  read: (signal: AbortSignal, deliver: (event: BaseEvent) => void) => Promise<void>,
): Observable<BaseEvent> {
  return new Observable((subscriber) => {
    const controller = new AbortController();
    read(controller.signal, (event) => subscriber.next(event)).then(
      () => subscriber.complete(),
      (error: unknown) => subscriber.error(error),
    );
    return () => controller.abort();
  });
}
