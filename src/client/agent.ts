import {
  AbstractAgent,
  type AgentConfig,
  type AgentSubscriber,
  enforceOutgoingInput,
  type RunAgentParameters,
  type RunAgentResult,
} from "@ag-ui/client";
import { type BaseEvent, EventType, type RunAgentInput } from "@ag-ui/core";
import { defer, Observable, tap } from "rxjs";
import { Follower } from "./follower.ts";
import type { Endpoint } from "./options.ts";
import type { Source } from "./reading.ts";
import { Session } from "./session.ts";
import type { Connection } from "./status.ts";
import { Threads } from "./threads.ts";

export interface RelayAgentConfig extends AgentConfig, Endpoint {}

type Apply = AbstractAgent["apply"];

/** The relay's snapshots are whole. The base class would merge them, and keep this device's order. */
const REPLACE_MESSAGES: AgentSubscriber = { onMessagesSnapshotEvent: () => ({ messages: [] }) };

/** An agent behind the relay. Its members are not `#private`, which a clone would lack. */
export class RelayAgent extends AbstractAgent {
  private session: Session;
  private follower = new Follower();

  constructor(config: RelayAgentConfig) {
    super(config);
    this.session = new Session({ ...config });
  }

  get connection(): Connection {
    return this.session.connection;
  }

  get threads(): Threads {
    return new Threads(this.session.endpoint);
  }

  override run(input: RunAgentInput): Observable<BaseEvent> {
    return defer(() => {
      const { threadId, runId } = input;
      const messages = this.session.memory(threadId).unsent(input);
      const upload = enforceOutgoingInput({ ...input, messages }, { maxEntries: this.maxEnforcedEntries });
      return this.unlocking(this.stream({ threadId, post: { runId, body: JSON.stringify(upload) } }));
    });
  }

  override runAgent(parameters?: RunAgentParameters, subscriber?: AgentSubscriber): Promise<RunAgentResult> {
    return this.alone(() => super.runAgent(parameters, subscriber));
  }

  /** Restores the thread, and joins its run if one is live. */
  override connectAgent(
    parameters?: RunAgentParameters,
    subscriber?: AgentSubscriber,
  ): Promise<RunAgentResult> {
    return this.alone(() => super.connectAgent(parameters, subscriber));
  }

  /** Restores the thread, then applies every device's runs until the signal aborts. Rejects if refused. */
  follow(signal: AbortSignal): Promise<void> {
    return this.follower.follow(this.session, this.threadId, () => super.connectAgent(), signal);
  }

  /** Cancels the run on the relay, whichever device started it. `detachActiveRun()` only hangs up. */
  override abortRun(): void {
    this.session.cancel(this.isRunning);
  }

  override clone(): RelayAgent {
    const clone: RelayAgent = super.clone();
    clone.session = new Session(this.session.endpoint, this.session);
    clone.follower = new Follower();
    return clone;
  }

  protected override connect({ threadId }: RunAgentInput): Observable<BaseEvent> {
    return this.unlocking(this.follower.feed ?? this.stream({ threadId }));
  }

  protected override apply(...[input, events, subscribers, options]: Parameters<Apply>): ReturnType<Apply> {
    return super.apply(input, events, [...subscribers, REPLACE_MESSAGES], options);
  }

  private stream(source: Source): Observable<BaseEvent> {
    return new Observable((subscriber) => {
      const controller = new AbortController();
      this.session
        .read(source, controller.signal, (event) => subscriber.next(event))
        .then(
          () => subscriber.complete(),
          (error: unknown) => subscriber.error(error),
        );
      return () => controller.abort();
    });
  }

  /** A run that starts has spent the thread's interrupts. The base class keeps them if that run fails. */
  private unlocking(events: Observable<BaseEvent>): Observable<BaseEvent> {
    return events.pipe(
      tap(({ type }) => {
        if (type === EventType.RUN_STARTED) this.pendingInterrupts = [];
      }),
    );
  }

  private alone(work: () => Promise<RunAgentResult>): Promise<RunAgentResult> {
    const { follower, session, messages } = this;
    return follower.standAside(async () => {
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
      }
    });
  }
}
