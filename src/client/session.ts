import type { Event, Message } from "@ag-ui/core";
import type { QueuedRun } from "../wire/runs.ts";
import { EventType } from "./event-type.ts";
import type { Endpoint } from "./options.ts";
import { type Deliver, Reading, type Source } from "./reading.ts";
import { Connection } from "./status.ts";
import { ThreadMemory, without } from "./thread-memory.ts";
import { onAbort } from "./waiting.ts";

/** Of the message that tells a stock client that approvers are deciding. It is no part of the thread. */
export const NOTICE_ID_PREFIX = "relay-notice-";

/**
 * One agent's open streams, its connection status and what it knows of its thread. A run goes from `RelayAgent.run`
 * through `postAndRead` to `read` here, which makes a `Reading`; that retries each `Attempt` until the run has ended.
 * This is a class of its own because the agent's `clone()` skips constructors, so the agent can have no `#private` state.
 */
export class Session {
  readonly endpoint: Endpoint;
  readonly connection: Connection;
  /** A stop that came before the run had a stream. The next stream takes it over. */
  stopsEarly = false;
  #memory: ThreadMemory | undefined;
  /** Each open stream, and whether it has a run. A second send during a run makes two, until it is refused. */
  readonly #readings = new Map<Reading, boolean>();
  /** The last stream to close. If it was left or lost, its run may still be going on. */
  #left: Reading | undefined;
  #cancelling: Promise<unknown> | undefined;

  constructor(endpoint: Endpoint, original?: Session) {
    this.endpoint = endpoint;
    this.connection = new Connection(endpoint.onStatus);
    const memory = original ? original.#memory : undefined;
    this.#memory = memory && new ThreadMemory(memory.threadId, memory);
  }

  /** Apps point one agent at one thread after another. */
  memory(threadId: string): ThreadMemory {
    if (this.#memory?.threadId !== threadId) {
      this.#memory = new ThreadMemory(threadId);
      this.#left = undefined;
    }
    return this.#memory;
  }

  cancel(isRunning: boolean): void {
    this.stopsEarly = isRunning && this.#readings.size === 0;
    if (this.#left && !isRunning) this.#stop(this.#left);
    // A follower that is only waiting has no run to stop.
    for (const [reading, hasRun] of this.#readings) if (isRunning || hasRun) this.#stop(reading);
  }

  #stop(reading: Reading): void {
    reading.cancel();
    this.#cancelling = reading.cancelling ?? this.#cancelling;
  }

  /** `shown` is the transcript that the device posted. */
  async read(source: Source, signal: AbortSignal, deliver: Deliver, shown: Message[] = []): Promise<void> {
    const memory = this.memory(source.threadId);
    // A run's own stream does not restate the thread, so it cannot make a device current.
    const endsCurrent = !source.runId && (!source.post || memory.isCurrent);
    let isEmpty = true;
    const reading: Reading = new Reading(this.endpoint, source, (batch, isLogged) => {
      isEmpty = memory.isCurrent = false;
      this.#readings.set(reading, true);
      const events = batch.filter(
        (event) => !("messageId" in event && event.messageId?.startsWith(NOTICE_ID_PREFIX)),
      );
      remember(memory, events, shown);
      deliver(events, isLogged);
    });
    this.#readings.set(reading, source.post !== undefined);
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

/**
 * Notes a batch. To a run that stays queued, the relay sends a snapshot with its guess of which queued messages the
 * device shows as sent. The device knows, so that snapshot is mended.
 */
function remember(memory: ThreadMemory, events: Event[], shown: Message[]): void {
  const staysQueued = events.at(-1)?.metadata?.relay?.status === "queued";
  const queued: QueuedRun[] = (staysQueued && events[0]?.metadata?.relay?.queued) || [];
  for (const event of events) {
    if (event.type !== EventType.MESSAGES_SNAPSHOT) {
      memory.note(event);
      continue;
    }
    for (const { messages } of queued) event.messages = without(event.messages, messages);
    memory.note(event);
    for (const { runId, messages } of queued)
      for (const message of messages) {
        if (!shown.some(({ id }) => id === message.id)) continue;
        event.messages.push(message);
        memory.waiting.set(message.id, runId);
      }
  }
}
