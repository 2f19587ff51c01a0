import { type BaseEvent, type Event, EventType, type Message, type RunAgentInput } from "@ag-ui/core";
import { concatMap, defer, filter, type Observable } from "rxjs";
import { RelayAgent, type RelayAgentConfig } from "../agent.ts";
import { withRelayProps } from "../sender/message.ts";
import { Branch } from "./branch.ts";
import { awaitsApprovers, noticeEvents, noticeMessage, withInterrupts } from "./waiting.ts";

export interface AssistantUiAgentConfig<Repository> extends RelayAgentConfig {
  /**
   * Turns AG-UI's messages into assistant-ui's. The app supplies it, so that this package needs no assistant-ui.
   *
   * @example (messages) => ExportedMessageRepository.fromArray(fromAgUiMessages(messages))
   */
  toRepository(messages: Message[]): Repository;
  /** Shown as the assistant's words while approvers decide. Default "Waiting for approval." */
  waitingText?: string;
}

/** assistant-ui's `ThreadHistoryAdapter`. */
export interface HistoryAdapter<Repository> {
  /** Restores the thread. If a run is live, it resolves when that run has ended. */
  load(): Promise<Repository & { state: RelayAgent["state"] }>;
  append(): Promise<void>;
}

/**
 * A `RelayAgent` for assistant-ui, whose edit and reload buttons then rewind the thread. Make one for each thread.
 *
 * @example
 * const [agent] = useState(() => new AssistantUiAgent({ url, threadId, token, toRepository }));
 * const runtime = useAgUiRuntime({ agent, adapters: { history: agent.history } });
 */
export class AssistantUiAgent<Repository extends object> extends RelayAgent {
  /** For `adapters.history`. assistant-ui never calls `connectAgent()`, so this does. */
  readonly history: HistoryAdapter<Repository> = {
    load: () => this.load(),
    // The relay stores each message as it runs.
    append: async () => {},
  };
  private readonly toRepository: (messages: Message[]) => Repository;
  private readonly waitingText: string;
  /** Absent until the history has loaded: what a page never showed, its user cannot have edited. */
  private branch: Branch | undefined;
  private stops = 0;

  constructor({ toRepository, waitingText, ...config }: AssistantUiAgentConfig<Repository>) {
    super(config);
    this.toRepository = toRepository;
    this.waitingText = waitingText ?? "Waiting for approval.";
  }

  override run(input: RunAgentInput): Observable<BaseEvent> {
    return defer(() => {
      const { stops } = this;
      const branch = this.branch?.threadId === input.threadId ? this.branch : undefined;
      const rewindTo = branch?.rewindFor(input);
      const show = (event: Event): Event[] => {
        // After a stop, assistant-ui draws nothing more of that run.
        branch?.note(event, stops === this.stops);
        return awaitsApprovers(event) ? [...noticeEvents(input.runId, this.waitingText), event] : [event];
      };
      return super
        .run(rewindTo ? withRelayProps(input, { rewindTo }) : input)
        .pipe(filter(isEvent), concatMap(show));
    });
  }

  override abortRun(): void {
    this.stops++;
    super.abortRun();
  }

  /** A clone belongs to no page, so it is a plain `RelayAgent`. */
  override clone(): RelayAgent {
    return Object.setPrototypeOf(super.clone(), RelayAgent.prototype);
  }

  private async load(): ReturnType<HistoryAdapter<Repository>["load"]> {
    const { threadId } = this;
    let notice: Message[] = [];
    this.branch = undefined;
    // The relay sends no snapshot of a new thread, which would leave another thread's messages here.
    this.setMessages([]);
    await this.connectAgent(undefined, {
      onRunFinishedEvent: ({ event }) => {
        notice = awaitsApprovers(event) ? [noticeMessage("reload", this.waitingText)] : [];
      },
    });
    const repository = this.toRepository(withInterrupts([...this.messages, ...notice], this.pendingInterrupts));
    this.branch = new Branch(threadId, this.messages);
    return { ...repository, state: this.state };
  }
}

/** An agent's `run()` is typed loosely. The relay sends no other types of event. */
function isEvent(event: BaseEvent): event is Event {
  return event.type in EventType;
}
