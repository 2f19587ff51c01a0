import { isObject } from "../base/json.ts";
import { BROKEN_EVENT } from "../protocol/assertion.ts";
import { FrameLog } from "./frame-log.ts";
import { FrameSplitter } from "./frames.ts";
import { comment, toBytes } from "./response.ts";
import type { Run } from "./runs.ts";

/** A frame is held whole before it is sent, so one may be this large even if `maxRunBytes` is less. */
const FRAME_BYTES = 64 * 1024 * 1024;

export interface RunSettings {
  rejoinSeconds: number;
  maxRunBytes: number;
  heartbeatSeconds: number | null;
  log(message: string): void;
}

/** What a run needs of the memory that it shares with the others. */
export interface SharedMemory {
  hasRoom(): boolean;
  resized(byBytes: number): void;
  ended(run: ResumableRun): void;
  forget(run: ResumableRun): void;
  unwinds(run: Run, cleanUp: Promise<unknown>): void;
}

/** Breaks a reader's stream off, since a clean end would say that the run had ended. */
export class ReaderDropped extends Error {}

interface Producer {
  abort: AbortController;
  splitter: FrameSplitter;
  /** The handler's answer, once it has given one. */
  body?: ReadableStreamDefaultReader<Uint8Array | string>;
  isBeingRead?: boolean;
}

interface Reader {
  stream: ReadableStreamDefaultController<Uint8Array>;
  /** It has asked for more, and has yet to get any. */
  isWaiting: boolean;
}

/**
 * A run that outlives its request. With a reader, the agent's answer is read as fast as that reader takes it.
 * Without one, it is read until memory is full, and the run is stopped after `rejoinSeconds`.
 */
export class ResumableRun {
  readonly run: Run;
  readonly #settings: RunSettings;
  readonly #memory: SharedMemory;
  readonly #frames = new FrameLog();
  /** Let go when the run ends, since it holds on to the handler's variables. */
  #producer: Producer | undefined;
  #reader: Reader | undefined;
  /** Until the next heartbeat while a reader waits, and otherwise until the run is stopped. */
  #timer: ReturnType<typeof setTimeout> | undefined;
  #bytes = 0;

  constructor(run: Run, abort: AbortController, settings: RunSettings, memory: SharedMemory) {
    this.run = run;
    this.#producer = { abort, splitter: new FrameSplitter() };
    this.#settings = settings;
    this.#memory = memory;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get hasAnswered(): boolean {
    return !this.#producer || this.#producer.body !== undefined;
  }

  get hasReader(): boolean {
    return this.#reader !== undefined;
  }

  get isDelivered(): boolean {
    return this.#frames.isDelivered;
  }

  /** Takes the handler's answer over, and gives its first reader's stream. */
  start(body: ReadableStream<Uint8Array>, hangUp: AbortSignal): ReadableStream<Uint8Array> {
    if (this.#producer) this.#producer.body = body.getReader();
    return this.#attach(hangUp);
  }

  /** The frames after this id and all that follow, unless they cannot be had. It replaces any other reader. */
  follow(afterId: number, hangUp: AbortSignal): ReadableStream<Uint8Array> | undefined {
    return this.#frames.seek(afterId) ? this.#attach(hangUp) : undefined;
  }

  /** Stops the agent, if it is still going, and forgets the run. */
  stop(): void {
    this.#stopProducer();
    this.#dropReader("The run was stopped.");
    this.#clearTimer();
    this.#frames.clear();
    this.#account();
    this.#memory.forget(this);
  }

  /** Without a reader nothing is dropped: the last frames sent may have been lost with the connection. */
  trimTo(maxBytes: number): void {
    if (!this.#reader) return;
    this.#frames.trimTo(maxBytes - (this.#producer?.splitter.pendingBytes ?? 0));
    this.#account();
  }

  #attach(hangUp: AbortSignal): ReadableStream<Uint8Array> {
    this.#dropReader("A newer reader has taken over the run.");
    let reader: Reader;
    const leave = (): void => {
      if (this.#reader !== reader) return;
      // Its stream is left for the server to cancel. Some would log an error at every hang-up.
      this.#reader = undefined;
      this.#awaitReader();
      this.#advance();
    };
    hangUp.addEventListener("abort", leave);
    return new ReadableStream<Uint8Array>(
      {
        start: (stream) => {
          reader = { stream, isWaiting: false };
          this.#reader = reader;
          // Servers hold the headers back until the body's first bytes.
          this.#send(reader, comment());
        },
        pull: (stream) => {
          if (this.#reader !== reader) return stream.error(new ReaderDropped("The relay hung up."));
          reader.isWaiting = true;
          this.#awaitFrame(reader);
          this.#advance();
        },
        cancel: leave,
      },
      { highWaterMark: 0 },
    );
  }

  /** Takes the next step, whatever has changed. */
  #advance(): void {
    const reader = this.#reader;
    if (!reader) {
      if (this.#bytes < this.#settings.maxRunBytes && this.#memory.hasRoom()) void this.#readChunk();
    } else if (reader.isWaiting) {
      if (!this.#frames.isDelivered) {
        this.#send(reader, this.#frames.deliver());
        this.trimTo(this.#settings.maxRunBytes);
      } else if (this.#producer) void this.#readChunk();
      else {
        this.#reader = undefined;
        this.#awaitReader();
        reader.stream.close();
      }
    }
  }

  async #readChunk(): Promise<void> {
    const producer = this.#producer;
    const body = producer?.body;
    if (!body || producer.isBeingRead) return;
    producer.isBeingRead = true;
    try {
      // A lazy stream runs the agent's tools inside this read.
      const { done, value } = await this.run.enter(() => body.read());
      if (this.#producer !== producer) return;
      if (done) this.#end(producer);
      else this.#keep(producer, toBytes(value));
    } catch (error) {
      if (this.#producer !== producer) return;
      this.#settings.log(`The answer of run ${JSON.stringify(this.run.runId)} broke off: ${error}`);
      this.#stopProducer();
      this.#end(producer, toBytes(`event: ${BROKEN_EVENT}\ndata: {}\n\n`));
    }
    producer.isBeingRead = false;
    this.trimTo(this.#settings.maxRunBytes);
    this.#account();
    this.#advance();
  }

  #keep({ splitter }: Producer, chunk: Uint8Array): void {
    const { frames, hadComment } = splitter.feed(chunk);
    for (const frame of frames) this.#frames.append(frame);
    const maxBytes = Math.max(FRAME_BYTES, this.#settings.maxRunBytes);
    if (splitter.pendingBytes > maxBytes) throw new RangeError(`A frame exceeds ${maxBytes} bytes.`);
    // The agent's own heartbeat.
    if (hadComment && frames.length === 0 && this.#reader?.isWaiting) this.#send(this.#reader, comment());
  }

  #end({ splitter }: Producer, ...lastFrames: Uint8Array[]): void {
    for (const frame of [...splitter.end(), ...lastFrames]) this.#frames.append(frame);
    this.#producer = undefined;
    this.run.end();
    this.#memory.ended(this);
    if (!this.#reader) this.#awaitReader();
  }

  #stopProducer(): void {
    const producer = this.#producer;
    this.#producer = undefined;
    this.run.end();
    producer?.abort.abort();
    if (producer?.body) this.#memory.unwinds(this.run, producer.body.cancel());
  }

  #send(reader: Reader, bytes: Uint8Array): void {
    reader.isWaiting = false;
    this.#awaitReader();
    reader.stream.enqueue(bytes);
  }

  #dropReader(why: string): void {
    this.#reader?.stream.error(new ReaderDropped(why));
    this.#reader = undefined;
  }

  #account(): void {
    const before = this.#bytes;
    this.#bytes = this.#frames.bytes + (this.#producer?.splitter.pendingBytes ?? 0);
    if (this.#bytes !== before) this.#memory.resized(this.#bytes - before);
  }

  #awaitFrame(reader: Reader): void {
    const { heartbeatSeconds } = this.#settings;
    this.#clearTimer();
    if (heartbeatSeconds !== null)
      this.#timer = setTimeout(() => this.#send(reader, comment()), heartbeatSeconds * 1000);
  }

  /** A reader that takes nothing counts as none. */
  #awaitReader(): void {
    const { rejoinSeconds, log } = this.#settings;
    this.#clearTimer();
    this.#timer = setTimeout(() => {
      if (this.#producer) {
        log(
          `Stopped run ${JSON.stringify(this.run.runId)}, which nobody read for ${rejoinSeconds} seconds. Do the relay's GET and DELETE reach this handler, in this process?`,
        );
      }
      this.stop();
    }, rejoinSeconds * 1000);
    // On Node, a kept run must not hold up a process whose server has closed.
    const timer: unknown = this.#timer;
    if (isObject(timer) && typeof timer.unref === "function") timer.unref();
  }

  #clearTimer(): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
  }
}
