import { type Event, EventType, type Message } from "@ag-ui/core";
import { Memory } from "./memory.ts";
import type { Endpoint } from "./options.ts";
import { Queue, without } from "./queue.ts";
import { Reading, type Source } from "./reading.ts";
import { Connection } from "./status.ts";
import { Threads } from "./threads.ts";
import { onAbort } from "./waiting.ts";

/** Of the message that tells a stock client that approvers are deciding. It is no part of the thread. */
const NOTICE_ID_PREFIX = "relay-notice-";

/** An agent's dealings with the relay. They live apart from it because `clone()` skips constructors. */
export class Session {
  readonly endpoint: Endpoint;
  readonly connection: Connection;
  /** A stop that came before the run had a stream. The next stream takes it over. */
  stopsEarly = false;
  readonly queueListeners = new Set<() => void>();
  #memory: Memory | undefined;
  #queue: Queue | undefined;
  /** Each open stream, and whether it has a run. A second send during a run makes two, until it is refused. */
  readonly #readings = new Map<Reading, boolean>();
  /** The last stream to close. If it was left or lost, its run may still be going on. */
  #left: Reading | undefined;
  #cancelling: Promise<unknown> | undefined;

  constructor(endpoint: Endpoint, original?: Session) {
    this.endpoint = endpoint;
    this.connection = new Connection(endpoint.onStatus);
    const memory = original ? original.#memory : undefined;
    this.#memory = memory && new Memory(memory.threadId, memory);
  }

  /** Apps point one agent at one thread after another. */
  memory(threadId: string): Memory {
    if (this.#memory?.threadId !== threadId) {
      this.#memory = new Memory(threadId);
      this.#left = this.#queue = undefined;
    }
    return this.#memory;
  }

  queue(threadId: string): Queue {
    this.memory(threadId);
    this.#queue ??= new Queue(this.endpoint, threadId, () => {
      for (const listener of this.queueListeners) listener();
    });
    return this.#queue;
  }

  cancel(isRunning: boolean): void {
    this.stopsEarly = isRunning && this.#readings.size === 0;
    if (this.#left && !isRunning) this.#stop(this.#left);
    // A follower that is only waiting has no run to stop.
    for (const [reading, hasRun] of this.#readings) if (isRunning || hasRun) this.#stop(reading);
    const runId = this.#queue?.unreadRunId;
    if (runId && this.#memory) {
      const cancelling = new Threads(this.endpoint).cancel(this.#memory.threadId, runId);
      this.#cancelling = Promise.allSettled([this.#cancelling, cancelling]);
    }
  }

  #stop(reading: Reading): void {
    reading.cancel();
    this.#cancelling = reading.cancelling ?? this.#cancelling;
  }

  /** `shown` is the transcript that the device posted. */
  async read(
    source: Source,
    signal: AbortSignal,
    deliver: (event: Event, isLogged: boolean) => void,
    shown: Message[] = [],
  ): Promise<void> {
    const memory = this.memory(source.threadId);
    const queue = this.queue(source.threadId);
    // A run's own stream does not restate the thread, so it cannot make a device current.
    const endsCurrent = !source.runId && (!source.post || memory.isCurrent);
    let isEmpty = true;
    const reading: Reading = new Reading(this.endpoint, source, (events, isLogged) => {
      isEmpty = memory.isCurrent = false;
      this.#readings.set(reading, true);
      const last = events.at(-1);
      const staysQueued = last?.type === EventType.RUN_FINISHED && last.metadata?.relay?.status === "queued";
      for (const event of events) {
        if (staysQueued && "messageId" in event && event.messageId?.startsWith(NOTICE_ID_PREFIX)) continue;
        // The relay guesses which queued messages this device shows as sent. The device knows.
        const mendsSnapshot = staysQueued && event.type === EventType.MESSAGES_SNAPSHOT;
        if (mendsSnapshot) event.messages = without(event.messages, [...queue.waiting, ...queue.cancelled]);
        memory.note(event);
        queue.note(event, (id) => memory.holds(id));
        if (mendsSnapshot)
          event.messages.push(...shown.filter(({ id }) => queue.waiting.some((entry) => entry.id === id)));
        deliver(event, isLogged);
      }
    });
    this.#readings.set(reading, source.post !== undefined);
    if (source.post) memory.isCurrent = false;
    if (this.stopsEarly) reading.cancel();
    this.stopsEarly = false;
    // Released as it is aborted, so that the next run's stop is not spent on a stream that is closing.
    const release = (): void => {
      if (this.#readings.get(reading) && !reading.isLeftQueued) this.#left = reading;
      this.#readings.delete(reading);
    };
    const unlink = onAbort(signal, release);
    try {
      // Or the run that was just stopped might still be in the way.
      await this.#cancelling;
      await reading.read(this.connection, signal);
      memory.cursor = reading.endCursor;
      memory.isCurrent = endsCurrent && (isEmpty || reading.endCursor !== undefined);
    } finally {
      unlink();
      release();
    }
  }
}
