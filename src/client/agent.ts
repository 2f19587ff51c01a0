import {
  AbstractAgent,
  type AgentConfig,
  type AgentSubscriber,
  enforceOutgoingInput,
  type Middleware,
  type RunAgentParameters,
  type RunAgentResult,
} from "@ag-ui/client";
import type { BaseEvent, Event, RunAgentInput } from "@ag-ui/core";
import { mergeMap, Observable, Subject, takeUntil, tap } from "rxjs";
import { EventType } from "./event-type.ts";
import { Follower } from "./follower.ts";
import { randomId } from "./ids.ts";
import type { Endpoint } from "./options.ts";
import { type OwnRun, postAndRead } from "./own-run.ts";
import { Session } from "./session.ts";
import type { Connection } from "./status.ts";
import { type ThreadMemory, without } from "./thread-memory.ts";
import { Threads } from "./threads.ts";

export interface RelayAgentConfig extends AgentConfig, Endpoint {}

type Apply = AbstractAgent["apply"];

/** The base class would merge the relay's messages with this device's, and keep this device's copy and order. */
const REPLACE_MESSAGES: AgentSubscriber = {
  onMessagesSnapshotEvent: () => ({ messages: [] }),
  // A message that was queued belongs after whatever has come since.
  onRunStartedEvent: ({ event: { input }, messages }) =>
    input && {
      messages: without(
        messages,
        input.messages.filter(({ role }) => role === "user"),
      ),
    },
};

/** An agent behind the relay. Its members are not `#private`, which a clone would lack. */
export class RelayAgent extends AbstractAgent {
  /** @internal For `Sender`, `Decisions` and the hook. */
  session: Session;
  /** @internal For `Decisions`. */
  declare middlewares: Middleware[];
  /** Of the thread that it last ran on or read. */
  private memory: ThreadMemory | undefined;
  private follower = new Follower();
  /** The calls of `runAgent()` and `connectAgent()` that have not settled, by run id. */
  private ownRuns = new Map<string, OwnRun>();
  private detached = new Subject<void>();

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

  override run(input: RunAgentInput): Observable<BaseEvent> {
    return this.events(
      stream(async (signal, deliver) => {
        const memory = this.session.memory(input.threadId);
        // This device's whole copy would undo what a queued run has written.
        const state = memory.hasQueued ? memory.edits(input.state) : input.state;
        const upload = enforceOutgoingInput(
          { ...input, state, messages: memory.unsent(input) },
          { maxEntries: this.maxEnforcedEntries },
        );
        await postAndRead(this.session, upload, input, this.ownRuns.get(input.runId), signal, deliver);
      }),
    );
  }

  /** `own` is for `Sender`. */
  override runAgent(
    parameters?: RunAgentParameters,
    subscriber?: AgentSubscriber,
    own?: OwnRun,
  ): Promise<RunAgentResult> {
    const runId = parameters?.runId || randomId();
    return this.ownStream(runId, () => super.runAgent({ ...parameters, runId }, subscriber), own);
  }

  /** Restores the thread, and joins its run if one is live. */
  override connectAgent(
    parameters?: RunAgentParameters,
    subscriber?: AgentSubscriber,
  ): Promise<RunAgentResult> {
    return this.ownStream(randomId(), () =>
      super.connectAgent({ runId: randomId(), ...parameters }, subscriber),
    );
  }

  /** Restores the thread, then applies every device's runs until the signal aborts. Rejects if refused. */
  follow(signal: AbortSignal): Promise<void> {
    this.enterThread();
    return this.follower.follow(
      this.session,
      this.threadId,
      () => super.connectAgent({ runId: randomId() }),
      signal,
    );
  }

  /** Cancels the run on the relay, whichever device started it. `detachActiveRun()` only hangs up. */
  override abortRun(): void {
    this.session.cancel(this.isRunning);
  }

  /** The base class knows only the latest run, which may have been refused beside a live one. */
  override async detachActiveRun(): Promise<void> {
    await super.detachActiveRun();
    this.detached.next();
  }

  override clone(): RelayAgent {
    const clone: RelayAgent = super.clone();
    clone.session = new Session(this.endpoint, this.session);
    clone.follower = new Follower();
    clone.ownRuns = new Map();
    clone.detached = new Subject();
    return clone;
  }

  protected override connect({ threadId }: RunAgentInput): Observable<BaseEvent> {
    return this.events(
      this.follower.feed ?? stream((signal, deliver) => this.session.read({ threadId }, signal, deliver)),
    );
  }

  protected override apply(...[input, events, subscribers, options]: Parameters<Apply>): ReturnType<Apply> {
    return super.apply(input, events, [...subscribers, REPLACE_MESSAGES], options).pipe(
      tap(({ state, messages }) => {
        const memory = this.session.memory(input.threadId);
        if (state !== undefined) memory.noteState(state);
        if (messages) memory.lastId = messages.at(-1)?.id;
      }),
    );
  }

  /**
   * A run that starts has spent the thread's interrupts, but the base class keeps them until a RUN_FINISHED. A catch-up
   * that ends with one leaves them alone, so that they do not blink.
   */
  private events(batches: Observable<Event[]>): Observable<BaseEvent> {
    return batches.pipe(
      takeUntil(this.detached),
      mergeMap((events) => {
        if (events[0]?.type === EventType.RUN_STARTED && events.at(-1)?.type !== EventType.RUN_FINISHED)
          this.pendingInterrupts = [];
        return events;
      }),
    );
  }

  /** After a change of `threadId`, drops what came from the other thread, unless the app has replaced it already. */
  private enterThread(): ThreadMemory {
    // The base class would make this id, and each run's, with `crypto`.
    this.agentId ??= randomId();
    const left = this.memory;
    this.memory = this.session.memory(this.threadId);
    const end = this.messages.findIndex(({ id }) => id === left?.lastId) + 1;
    if (end && left && left.threadId !== this.threadId) {
      this.pendingInterrupts = [];
      this.state = left.edits(this.state);
      this.setMessages(this.messages.slice(end));
    }
    return this.memory;
  }

  /** Runs `runAgent()` or `connectAgent()` with the follower paused, so that no event is applied twice. */
  private ownStream(runId: string, work: () => Promise<RunAgentResult>, own?: OwnRun): Promise<RunAgentResult> {
    const memory = this.enterThread();
    const { follower, session, messages, ownRuns } = this;
    return follower.pauseFor(async (earlier) => {
      ownRuns.set(runId, { ...own, earlier });
      if (follower.applying) {
        await follower.applying;
        follower.feed = undefined;
        // The followed run's last events would overwrite what the app has just added.
        if (this.messages !== messages) memory.isCurrent = false;
        this.messages = messages;
      }
      try {
        return await work();
      } finally {
        session.stopsEarly = false;
        ownRuns.delete(runId);
        // The base class counts on one run at a time.
        this.isRunning = ownRuns.size > 0;
        const withdrawn = memory.withdrawn.filter(({ id }) => !memory.holds(id));
        // A run that is being applied has its own copy of the transcript, and may put them back.
        if (!this.isRunning) memory.withdrawn = [];
        if (withdrawn.length > 0) this.setMessages(without(this.messages, withdrawn));
      }
    });
  }
}

function stream(
  read: (signal: AbortSignal, deliver: (events: Event[]) => void) => Promise<void>,
): Observable<Event[]> {
  return new Observable((subscriber) => {
    const controller = new AbortController();
    read(controller.signal, (events) => subscriber.next(events)).then(
      () => subscriber.complete(),
      (error: unknown) => subscriber.error(error),
    );
    return () => controller.abort();
  });
}
