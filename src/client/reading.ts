import type { Event } from "@ag-ui/core";
import type { Thread } from "../wire/threads.ts";
import type { Attempt } from "./attempt.ts";
import { aborted, hasCode } from "./error.ts";
import { EventType } from "./event-type.ts";
import { type Endpoint, query, threadUrl } from "./options.ts";
import { withRetries } from "./retry.ts";
import { readSocket } from "./socket.ts";
import { isTerminal, Splice } from "./splice.ts";
import { type Batch, endedInQueue, readSse } from "./sse.ts";
import type { Connection, ConnectionStatus } from "./status.ts";
import { Threads, unlessAbsent } from "./threads.ts";
import { onAbort } from "./waiting.ts";

export interface Source {
  threadId: string;
  /** A run to start. Without it, the thread's latest run is read. `onAccepted` returns whether to read it. */
  post?: { runId: string; body: string; onAccepted?(isQueued: boolean): boolean };
  /** A run that the relay has, to read instead. */
  runId?: string;
  /** Wait for the first run after `cursor`. */
  follow?: true;
  cursor?: string;
}

/** `isLogged` is false for a run that was cancelled or refused in the queue. */
export type Deliver = (events: Event[], isLogged: boolean) => void;

/** One run, read to its terminal event over as many connections as that takes. */
export class Reading {
  /** The position after the terminal event, if the relay named it. */
  endCursor: string | undefined;
  /** Its run was queued and is not being read, so a later stop is not meant for it. */
  isLeftQueued = false;
  /** Settles once the relay has answered a cancel. It never rejects. */
  cancelling: Promise<void> | undefined;
  readonly #endpoint: Endpoint;
  readonly #source: Source;
  readonly #deliver: Deliver;
  readonly #splice = new Splice();
  readonly #controller = new AbortController();
  /** Set once the relay is known to have the run. From then on it is asked for, never posted. */
  #runId: string | undefined;
  #cursor: string | undefined;
  #ended = false;
  #posted = false;
  #wantsCancel = false;
  #failure: unknown;

  constructor(endpoint: Endpoint, source: Source, deliver: Deliver) {
    this.#endpoint = endpoint;
    this.#source = source;
    this.#deliver = deliver;
    this.#cursor = source.cursor;
    this.#runId = source.runId;
  }

  /** Resolves only after the terminal event, or for a thread that has no run. */
  async read(connection: Connection, signal?: AbortSignal | null): Promise<void> {
    const report = (status: ConnectionStatus): void => connection.report(this, status);
    const unlink = onAbort(signal, () => this.hangUp());
    report({ state: "connecting" });
    try {
      await withRetries(
        this.#endpoint,
        (attempt) => this.#try(attempt, () => report({ state: "open" })),
        this.#controller.signal,
        (error) => report({ state: "reconnecting", error }),
      );
      report({ state: "idle" });
    } catch (thrown) {
      const error = this.#failure ?? thrown;
      report(
        this.#controller.signal.aborted && !this.#failure ? { state: "idle" } : { state: "failed", error },
      );
      // Its answer was lost, but the run may be going on, and `cancel` must reach it.
      if (this.#posted) this.#runId ??= this.#source.post?.runId;
      throw error;
    } finally {
      unlink();
    }
  }

  /** Stops reading. The run goes on. */
  hangUp(): void {
    this.#controller.abort();
  }

  /** Cancels the run as soon as the relay is known to have it. The stream then ends as the relay ends it. */
  cancel(): void {
    this.#wantsCancel = true;
    if (this.#runId === undefined || this.#ended) return;
    this.cancelling ??= new Threads(this.#endpoint).cancel(this.#source.threadId, this.#runId).then(
      () => {},
      (error: unknown) => {
        this.cancelling = undefined;
        this.#failure = error;
        this.hangUp();
      },
    );
  }

  async #try(attempt: Attempt, onOpen: () => void): Promise<void> {
    const thread = threadUrl(this.#endpoint, this.#source.threadId);
    try {
      await this.#connect(attempt, thread, onOpen);
    } catch (error) {
      const isExpired = hasCode(error, "cursor_expired") && this.#cursor !== undefined;
      // The relay cannot restate an ended run while a later one is live.
      const mustWait = hasCode(error, "run_in_progress") && error.details.accepted;
      if (!isExpired && !mustWait) throw error;
      this.#cursor = undefined;
      throw new Error("The stream ended early.", { cause: error });
    }
    if (this.#ended) return;
    if (this.#runId === undefined && !this.#source.follow) {
      // A new thread's empty stream looks just like one that was cut before its first event.
      const known: Thread | null = await (await attempt.request("GET", `${thread}?optional=true`)).json();
      if (!known?.run) return;
    }
    throw new Error("The stream ended early.");
  }

  async #connect(attempt: Attempt, thread: string, onOpen: () => void): Promise<void> {
    const { url, transport = globalThis.navigator?.product === "ReactNative" ? "websocket" : "sse" } =
      this.#endpoint;
    const { post, follow } = this.#source;
    const take = (batch: Batch): boolean => this.#take(attempt, batch);
    let response: Response | undefined;

    if (post && this.#runId === undefined) {
      let status: string | null | undefined;
      if (this.#wantsCancel) {
        // Posting now could start the very run that the user has stopped.
        const cancel = `${thread}/runs/${encodeURIComponent(post.runId)}/cancel`;
        if (!this.#posted || !(await unlessAbsent(attempt.request("POST", cancel)))) {
          this.hangUp();
          throw aborted();
        }
      } else {
        this.#posted = true;
        attempt.isStopped = () => this.#wantsCancel;
        if (transport === "sse") {
          response = await attempt.request("POST", url, post.body);
          status = response.headers.get("Relay-Run-Status");
        } else ({ cursor: this.#cursor, status } = await attempt.submit(url, post.body));
      }
      this.#identify(post.runId);
      this.isLeftQueued = post.onAccepted?.(status === "queued") === false;
      if (this.isLeftQueued) {
        this.hangUp();
        throw aborted();
      }
    }

    const position = { cursor: this.#cursor, run: this.#runId, follow: this.#runId ? undefined : follow };
    if (transport === "sse") {
      response ??= await attempt.request("GET", `${thread}/events${query(position)}`);
      onOpen();
      return readSse(attempt, response, take);
    }
    const { ticket }: { ticket: string } = await (await attempt.request("POST", `${thread}/tickets`)).json();
    return readSocket(attempt, `${thread}/events${query({ ticket, ...position })}`, onOpen, take);
  }

  #take(attempt: Attempt, { cursor, events }: Batch): boolean {
    // A dropped attempt may still hold bytes, which its successor will be sent again.
    if (attempt.signal.aborted) return true;
    attempt.progressed = true;
    this.#cursor = cursor;
    const [first] = events;
    if (!first) return false;
    const length = events.findIndex(isTerminal) + 1;
    this.#ended = length > 0;
    const isLogged = !endedInQueue(events);
    if (isLogged && length === events.length) this.endCursor = cursor;
    if (first.type === EventType.RUN_STARTED) this.#identify(first.runId);
    this.#deliver(this.#splice.pass(this.#ended ? events.slice(0, length) : events), isLogged);
    return this.#ended;
  }

  #identify(runId: string): void {
    this.#runId = runId;
    if (this.#wantsCancel) this.cancel();
  }
}
