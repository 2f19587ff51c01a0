import type { AgentSubscriber } from "@ag-ui/client";
import { type ContentPart, PROTOCOL_VERSION, type RunAgentInput, type UserMessage } from "@ag-ui/core";
import type { RelayAgent } from "../agent.ts";
import type { RunSettings } from "../approvals/decisions.ts";
import { RelayClientError, stopped } from "../error.ts";
import { withRetries } from "../retry.ts";
import { without } from "../thread-memory.ts";
import type { Files } from "./files.ts";
import { partsOf, type QueuedMessage, type Upload } from "./message.ts";
import type { Queue } from "./queue.ts";

interface DeliveryParts {
  agent: RelayAgent;
  queue: Queue;
  files: Files;
}

/** Every try that the relay has not answered. One outlasts its view, and the thread's next view must find it. */
const live = new Set<Delivery>();

/** One try at getting a listed message to the relay: its files, and then its run. */
export class Delivery {
  /** Settles once the relay has the message or this try has ended, so that the next message may go. */
  readonly answered: Promise<void>;
  /** The relay has it. */
  isAccepted = false;
  /** A request has left, so the relay may have it. */
  isPosted = false;
  /** It went as the agent's own run. */
  isOwnRun = false;
  end: () => void = () => {};
  readonly #parts: DeliveryParts;
  readonly #settings: RunSettings;
  readonly #stop = new AbortController();
  /** Its own sender's, and those of the senders that have adopted it. */
  readonly #queues: Queue[];
  #message: QueuedMessage;

  /** The try that an earlier sender is still making for a message that was loaded from storage. */
  static of({ id, runId }: QueuedMessage): Delivery | undefined {
    return [...live].find(({ message }) => message.id === id && message.runId === runId);
  }

  constructor(parts: DeliveryParts, message: QueuedMessage, settings: RunSettings) {
    this.#parts = parts;
    this.#message = message;
    this.#settings = settings;
    this.#queues = [parts.queue];
    live.add(this);
    this.answered = new Promise((resolve) => {
      this.end = () => {
        live.delete(this);
        resolve();
      };
    });
  }

  get message(): QueuedMessage {
    return this.#message;
  }

  get isStopped(): boolean {
    return this.#stop.signal.aborted;
  }

  /** Keeps another sender's entry for the message in step with this try. */
  adopt(queue: Queue): void {
    this.#queues.push(queue);
    if (this.isStopped) queue.unwanted.add(this.#message.runId);
    queue.add(this.#message);
  }

  /** Marks the message as failed at once, whether or not the relay can be reached. */
  stop(): void {
    if (this.isStopped) return;
    this.#stop.abort();
    for (const { unwanted } of this.#queues) unwanted.add(this.#message.runId);
    this.fail(stopped());
    if (this.isOwnRun) this.#parts.agent.abortRun();
  }

  /** Its caller gets the text back. A sender that adopted it has no caller, and so keeps it. */
  refuse(error: unknown): void {
    leaveTranscript(this.#parts.agent, this.#message);
    this.#parts.queue.remove(this.#message.id);
    this.change({ status: "failed", error });
  }

  /** `staysShown` keeps it in the transcript, to go with the next run. */
  fail(error: unknown, staysShown = false): void {
    const { agent } = this.#parts;
    const uploads = this.#message.uploads?.map((upload): Upload => {
      return upload.status === "uploading" ? { ...upload, status: "failed", error } : upload;
    });
    if (uploads) this.change({ uploads });
    this.change({ status: "failed", error });
    if (!staysShown) leaveTranscript(agent, this.#message);
    else if (!agent.messages.some(({ id }) => id === this.#message.id)) agent.addMessage(this.#userMessage);
  }

  change(change: Partial<QueuedMessage>): void {
    const { id, runId } = this.#message;
    this.#message = { ...this.#message, ...change };
    // Otherwise it was taken back, and its id has been used again.
    for (const queue of this.#queues) if (queue.get(id)?.runId === runId) queue.update(id, change);
  }

  /**
   * One file at a time, so that a weak connection finishes some. `done` has the parts of those that an earlier try
   * finished. A refused file fails the message, but the others are still tried, so that every refusal is shown.
   */
  async upload(done: Map<Blob, ContentPart>): Promise<void> {
    const { uploads = [], content } = this.#message;
    const { signal } = this.#stop;
    const refusals: unknown[] = [];
    for (const [index, { file, name }] of uploads.entries()) {
      const note = (change: Partial<Upload>): void => {
        if (signal.aborted) return;
        this.change({
          uploads: this.#message.uploads?.map((one, at) => (at === index ? { ...one, ...change } : one)),
        });
      };
      try {
        const onProgress = (progress: number): void => note({ progress });
        done.set(file, done.get(file) ?? (await this.#parts.files.upload(file, { name, signal, onProgress })));
        note({ status: "uploaded", progress: 1 });
      } catch (error) {
        if (!(error instanceof RelayClientError) || error.code === "gave_up") throw error;
        note({ status: "failed", error });
        refusals.push(error);
      }
    }
    if (refusals.length > 0) throw refusals[0];
    const added = uploads.flatMap(({ file }) => done.get(file) ?? []);
    const given = partsOf(content).filter((part) => !added.includes(part));
    this.change({ content: [...given, ...added] });
  }

  /** Sends it as the agent's own run, and reads that run unless the relay queues it. */
  async run(): Promise<void> {
    const { agent, queue } = this.#parts;
    if (agent.pendingInterrupts.length > 0)
      throw new RelayClientError({ code: "interrupt_pending", message: "Answer the open interrupts first." });
    const onAccepted = (isQueued: boolean): boolean => {
      if (!isQueued) queue.remove(this.#message.id);
      this.#accept();
      return !isQueued;
    };
    agent.addMessage(this.#userMessage);
    this.isPosted = this.isOwnRun = true;
    const { id, runId } = this.#message;
    let reason: string | undefined;
    const subscriber: AgentSubscriber = {
      onRunStartedEvent({ event: { input, metadata } }) {
        if (input?.runId !== runId || input.messages.some((message) => message.id === id)) return;
        const dropped: { name: string; reason: string }[] = metadata?.relay?.dropped ?? [];
        reason = dropped.find(({ name }) => name === id)?.reason;
      },
    };
    await agent.runAgent({ ...this.#settings, runId }, subscriber, { onAccepted });
    if (reason) {
      // A relay that stores no files takes the run, but not a message that had only refused files.
      this.isAccepted = false;
      queue.add(this.#message);
      throw new RelayClientError({ code: "invalid_input", message: `The message was not taken: ${reason}.` });
    }
    // The app aborted or detached the agent itself.
    if (!this.isAccepted) throw stopped();
  }

  /** Posts it beside a live run, without reading it. Returns whether it started at once. */
  async post(): Promise<boolean> {
    const { endpoint, threadId, session } = this.#parts.agent;
    const { tools = [], context = [], forwardedProps = {} } = this.#settings;
    const input: RunAgentInput = {
      threadId,
      runId: this.#message.runId,
      protocolVersion: PROTOCOL_VERSION,
      messages: [this.#userMessage],
      // The state is the live run's to change, and this device's copy of it may be behind.
      state: {},
      tools,
      context,
      forwardedProps,
    };
    // A stop does not cut a request short, or its cancel might reach the relay first.
    const { status, redacted } = await withRetries(endpoint, (attempt) => {
      if (this.isStopped) throw stopped();
      this.isPosted = true;
      attempt.isStopped = () => this.isStopped;
      return attempt.submit(endpoint.url, JSON.stringify(input));
    });
    if (this.isStopped) throw stopped();
    session.memory(threadId).hasQueued = true;
    const stored = redacted?.find(({ id }) => id === this.#message.id);
    if (stored?.role === "user") this.change({ content: stored.content });
    this.#accept();
    return status === "running";
  }

  #accept(): void {
    this.isAccepted = true;
    if (!this.isStopped) this.change({ status: "queued" });
    this.end();
  }

  get #userMessage(): UserMessage {
    const { id, content } = this.#message;
    return { id, role: "user", content };
  }
}

/** Takes a message that the relay lacks out of the transcript, or it would go out unasked with the next run. */
export function leaveTranscript(agent: RelayAgent, message: QueuedMessage): void {
  const rest = without(agent.messages, [message]);
  const isInThread = agent.session.memory(agent.threadId).holds(message.id);
  if (rest.length < agent.messages.length && !isInThread) agent.setMessages(rest);
}
