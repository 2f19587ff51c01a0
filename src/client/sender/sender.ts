import type { AgentSubscriber } from "@ag-ui/client";
import type { ContentPart, Message } from "@ag-ui/core";
import type { QueuedRun } from "../../wire/runs.ts";
import type { RelayAgent } from "../agent.ts";
import type { RunSettings } from "../approvals/decisions.ts";
import { hasCode, RelayClientError, stopped } from "../error.ts";
import { randomId } from "../ids.ts";
import { threadUrl } from "../options.ts";
import { without } from "../thread-memory.ts";
import { Delivery, leaveTranscript } from "./delivery.ts";
import { Files, nameOf } from "./files.ts";
import {
  type Content,
  type MessageStatus,
  type QueuedMessage,
  type SendOptions,
  type Upload,
  withRelayProps,
} from "./message.ts";
import { Queue } from "./queue.ts";
import { Rewind } from "./rewind.ts";
import { type MessageStorage, SavedMessages } from "./saved.ts";

export interface SenderOptions {
  /** Keeps unsent messages over a reload, without their files. They come back as `failed`. Default: none. */
  storage?: MessageStorage;
  /**
   * Where a message with no `files` stays once it has failed with `gave_up`. In `queued` it never goes out unasked. In
   * `messages` it goes with the next run. Default: `queued`, but `messages` for a hook with no `storage`.
   */
  failedIn?: "queued" | "messages";
}

/** What a retry needs besides the listed message. */
interface Draft {
  settings: RunSettings;
  uploaded: Map<Blob, ContentPart>;
}

/**
 * Sends a thread's user messages in order, with their files, and knows what became of each. Make one for each agent
 * and thread.
 *
 * @example
 * const sender = new Sender(agent);
 * sender.subscribe(() => show(agent.messages, sender.queued));
 * agent.follow(signal);
 * await sender.send("What is this?", { files: [photo] });
 */
export class Sender {
  readonly files: Files;
  readonly #agent: RelayAgent;
  readonly #queue: Queue;
  readonly #failedIn: SenderOptions["failedIn"];
  readonly #listeners = new Set<() => void>();
  readonly #drafts = new Map<string, Draft>();
  /** The tries that the relay has not answered, oldest first. They take turns, so that they keep their order. */
  readonly #deliveries = new Set<Delivery>();
  /** Messages that the app added to the agent itself, and whose run was refused. */
  readonly #refused = new Set<string>();
  /** The latest edit or regenerate. */
  #rewind: Rewind | undefined;
  #unwatch: (() => void) | undefined;
  /** The run that the agent is reading. */
  #liveRunId: string | undefined;
  /** A run that was posted beside another and started at once, until a stream reaches it. */
  #unreadRunId: string | undefined;
  /** A cancel on its way. The next message waits for it, or the stopped run might still be in the way. */
  #cancelling: Promise<unknown> | undefined;

  constructor(agent: RelayAgent, { storage, failedIn = "queued" }: SenderOptions = {}) {
    this.#agent = agent;
    this.#failedIn = failedIn;
    this.files = new Files(agent);
    const saved = storage && new SavedMessages(storage, threadUrl(agent.endpoint, agent.threadId));
    this.#queue = new Queue(agent, saved, () => this.#changed());
    for (const message of this.#queue.entries) {
      const delivery = Delivery.of(message);
      delivery?.adopt(this.#queue);
      if (delivery) this.#track(delivery);
    }
  }

  /** What is uploading, waits for its turn or has failed. Nothing is both here and in the agent's `messages`. */
  get queued(): QueuedMessage[] {
    return without(this.#queue.entries, this.#agent.messages);
  }

  /** The agent's run was stopped before the relay answered, and only its cancel remains to be sent. */
  get isStopping(): boolean {
    if (this.#rewind?.status === "stopping") return true;
    return [...this.#deliveries].some(({ isOwnRun, isStopped }) => isOwnRun && isStopped);
  }

  /** Of a user message in `queued` or in the agent's `messages`. */
  statusOf(id: string): MessageStatus {
    const memory = this.#agent.session.memory(this.#agent.threadId);
    const listed = this.#queue.get(id);
    if (listed) return listed.status;
    if (this.#rewind?.status === "sending" && this.#rewind.message.id === id) return "sending";
    if (memory.holds(id)) return "sent";
    if (memory.waiting.has(id)) return "queued";
    return this.#refused.has(id) ? "failed" : "sent";
  }

  /** Calls the listener when `queued` or a status changes. They are kept current only while it has one. Returns the undo. */
  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    this.#unwatch ??= this.#watch();
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      this.#unwatch?.();
      this.#unwatch = undefined;
    };
  }

  /**
   * With nothing in its way, a message runs as `runAgent()` does. Otherwise this resolves once the relay has it: it is
   * then in `queued` until its run is shown. If this rejects, the message is in `queued` as `failed`, unless its run had
   * started, or it was refused and has no files.
   */
  send(
    content: Content,
    { id = randomId(), files = [], whileRunning, ...given }: SendOptions = {},
  ): Promise<void> {
    const uploads = Array.from(files, (file) => uploadOf(file));
    const settings = whileRunning ? withRelayProps(given, { whileRunning }) : given;
    this.#drafts.set(id, { settings, uploaded: new Map() });
    const message = { id, runId: randomId(), content, ...(uploads.length > 0 && { uploads }) };
    return this.#deliver({ ...message, status: "sending" }, false);
  }

  /**
   * Sends a failed message again. It first asks whether the relay had it after all, so it never runs twice. `settings`
   * are for one that was written before a reload, or on another device.
   */
  async retry(id: string, settings: RunSettings = {}): Promise<void> {
    const failed = this.#queue.get(id);
    if (failed?.status !== "failed") throw notQueued("That message has not failed.");
    if (hasCode(failed.error, "files_lost")) throw failed.error;
    if (!this.#drafts.has(id)) this.#drafts.set(id, { settings, uploaded: new Map() });
    const uploads = failed.uploads?.map((upload) =>
      upload.status === "uploaded" ? upload : uploadOf(upload.file),
    );
    await this.#deliver({ ...failed, status: "sending", error: undefined, uploads }, true);
  }

  /**
   * Takes a message out of `queued`, for every device, and gives its content back. Rejects with `already_started` if
   * the agent has been sent it.
   */
  async takeBack(id: string): Promise<Content> {
    const [agent, queue] = [this.#agent, this.#queue];
    const delivery = [...this.#deliveries].findLast(({ message }) => message.id === id);
    // The relay is about to say whether it has started. Offline, that wait could be long.
    if (delivery?.isPosted && agent.connection.status.state === "open") await delivery.answered;
    const message = queue.get(id);
    if (!message) throw agent.session.memory(agent.threadId).holds(id) ? alreadyStarted() : notQueued();
    if (delivery && message.status === "sending") delivery.stop();
    if (message.status === "queued") await this.#cancelQueued(message);
    // It may have reached the relay unseen. It must leave the list at once all the same, also offline.
    else if (!delivery && hasCode(message.error, "gave_up", "stopped", "files_lost"))
      this.#cancel(message.runId);
    // Or a double click would give the text back twice.
    if (message.status === "queued" && queue.unwanted.has(message.runId)) throw notQueued();
    queue.unwanted.add(message.runId);
    queue.remove(id);
    if (message.status === "failed") leaveTranscript(agent, message);
    this.#drafts.delete(id);
    // Another client may have sent several messages as one run.
    for (const other of queue.waiting.filter(({ runId }) => runId === message.runId)) {
      const error = new RelayClientError({
        code: "cancelled",
        message: "It was sent with a message that was taken back.",
      });
      queue.update(other.id, { status: "failed", error });
    }
    return message.content;
  }

  /** The agent's `abortRun()`. It also fails every message that the relay does not have yet, at once, even offline. */
  stop(): void {
    for (const delivery of this.#deliveries) delivery.stop();
    if (this.#rewind?.stop()) this.#queue.unwanted.add(this.#rewind.runId);
    // If the cancel cannot get through, it is sent again when a catch-up shows that run.
    if (this.#liveRunId) this.#queue.unwanted.add(this.#liveRunId);
    if (this.#unreadRunId) this.#cancel(this.#unreadRunId);
    this.#agent.abortRun();
  }

  /**
   * Replaces a user message, removes all that follows it, and runs. A string replaces the text and keeps the files. Open
   * interrupts are cancelled. Its status is `sending` until the relay has it. If it is refused or stopped before
   * that, nothing changes.
   */
  edit(id: string, content: Content, settings: RunSettings = {}): Promise<void> {
    const message = this.#agent.messages.find((other) => other.id === id);
    return this.#rewindTo(message, content, settings);
  }

  /** As `edit`, with no change, of the user message at or before `id`. Default: the last. */
  regenerate(id?: string, settings: RunSettings = {}): Promise<void> {
    const { messages } = this.#agent;
    const end = id === undefined ? messages.length : messages.findIndex((other) => other.id === id) + 1;
    const message = messages.slice(0, end).findLast(({ role }) => role === "user");
    return this.#rewindTo(message, undefined, settings);
  }

  /** Empties `queued` without asking the relay, as when the thread has been erased. What is being sent goes on. */
  clear(): void {
    for (const { id, status } of this.#queue.entries) if (status !== "sending") this.#queue.remove(id);
  }

  async #rewindTo(
    message: Message | undefined,
    content: Content | undefined,
    settings: RunSettings,
  ): Promise<void> {
    if (message?.role !== "user")
      throw new RelayClientError({ code: "not_found", message: "The thread has no such user message." });
    this.#rewind = new Rewind(this.#agent, message, content, settings);
    this.#changed();
    await this.#rewind.outcome.finally(() => this.#changed());
  }

  async #deliver(message: QueuedMessage, isRetry: boolean): Promise<void> {
    const [agent, queue] = [this.#agent, this.#queue];
    const { settings = {}, uploaded = new Map() } = this.#drafts.get(message.id) ?? {};
    const ahead = [...this.#deliveries].map(({ answered }) => answered);
    const delivery = new Delivery({ agent, queue, files: this.files }, message, settings);
    const unsubscribe = this.subscribe(() => {});
    this.#track(delivery);
    queue.add(message);
    if (isRetry) leaveTranscript(agent, message);
    try {
      if (message.uploads) await delivery.upload(uploaded);
      if (ahead.length > 0) await Promise.all(ahead);
      if (this.#rewind?.status === "stopping") await this.#rewind.ended;
      if (this.#cancelling) await this.#cancelling;
      if (isRetry && (await this.#hadArrived(delivery))) return;
      if (delivery.isStopped) throw stopped();
      await this.#submit(delivery);
    } catch (thrown) {
      const error = delivery.isStopped && !delivery.isAccepted ? stopped() : thrown;
      const isKept = isRetry || message.uploads || hasCode(error, "gave_up", "stopped");
      const staysShown = this.#failedIn === "messages" && !message.uploads && hasCode(error, "gave_up");
      if (delivery.isStopped) this.#cancelIfUnsure(delivery, thrown);
      else if (!delivery.isAccepted && isKept) delivery.fail(error, staysShown);
      else if (!delivery.isAccepted) delivery.refuse(error);
      throw error;
    } finally {
      if (queue.get(message.id)?.status !== "failed" && queue.get(message.id)?.status !== "sending")
        this.#drafts.delete(message.id);
      delivery.end();
      unsubscribe();
    }
  }

  async #submit(delivery: Delivery): Promise<void> {
    const [agent, queue] = [this.#agent, this.#queue];
    // With no stream open, what was queued may have run long since. Only the relay's answer to this run can tell.
    const isFollowing = agent.connection.status.state === "open";
    const isBehindQueue = isFollowing && queue.waiting.length > 0 && agent.pendingInterrupts.length === 0;
    if (agent.isRunning || isBehindQueue) {
      if (await delivery.post()) this.#unreadRunId = delivery.message.runId;
      return;
    }
    await delivery.run();
    // Of the messages ahead, those that ran are in the transcript by now. The others failed or were taken back.
    if (!isFollowing) await queue.check();
  }

  /** The relay would take the last user message, sent again in a new run, for a request to regenerate. */
  async #hadArrived(delivery: Delivery): Promise<boolean> {
    const run = await this.#queue.runOf(delivery.message);
    if (delivery.isStopped) return false;
    this.#queue.unwanted.delete(delivery.message.runId);
    const hasArrived = run?.startedAt ? run.messageIds.includes(delivery.message.id) : run?.status === "queued";
    if (hasArrived) delivery.change({ status: "queued" });
    // That run is over. With no run the id is kept, in case an earlier request is still on its way.
    else if (run) delivery.change({ runId: randomId() });
    return hasArrived;
  }

  #track(delivery: Delivery): void {
    this.#deliveries.add(delivery);
    delivery.answered.then(() => {
      this.#deliveries.delete(delivery);
      this.#changed();
    });
  }

  /** The agent cancels its own run, unless it gives up on the relay first. */
  #cancelIfUnsure({ isPosted, isOwnRun, message }: Delivery, error: unknown): void {
    if (isPosted && (!isOwnRun || hasCode(error, "gave_up"))) this.#cancel(message.runId);
  }

  async #cancelQueued(message: QueuedMessage): Promise<void> {
    // A cancel also stops a run that has started, and its answer does not say which it did.
    let run = await this.#queue.runOf(message);
    if (run?.status === "queued") {
      await this.#agent.threads.cancel(this.#agent.threadId, message.runId);
      run = await this.#queue.runOf(message);
    }
    if (run?.startedAt) throw alreadyStarted({ runId: run.runId, status: run.status });
  }

  #cancel(runId: string): void {
    const { threads, threadId } = this.#agent;
    const cancelling = Promise.allSettled([this.#cancelling, threads.cancel(threadId, runId)]).then(() => {
      if (this.#cancelling === cancelling) this.#cancelling = undefined;
    });
    this.#cancelling = cancelling;
  }

  #watch(): () => void {
    const { unwanted } = this.#queue;
    const onEnd = (): void => {
      if (this.#liveRunId) unwanted.delete(this.#liveRunId);
      this.#liveRunId = undefined;
    };
    const subscriber: AgentSubscriber = {
      onRunStartedEvent: ({ event }) => {
        this.#liveRunId = event.runId;
        if (event.runId === this.#rewind?.runId) this.#changed();
        if (event.runId === this.#unreadRunId) this.#unreadRunId = undefined;
        const queued: QueuedRun[] = event.metadata?.relay?.queued ?? [];
        for (const { runId } of [event, ...queued]) if (unwanted.has(runId)) this.#cancel(runId);
      },
      onRunFinishedEvent: onEnd,
      onRunErrorEvent: onEnd,
      onRunFailed: ({ error }) => {
        const unsent = error instanceof RelayClientError && error.details.unsent;
        if (Array.isArray(unsent)) for (const { id } of unsent) this.#refused.add(id);
      },
    };
    const watching = new AbortController();
    const subscriptions = [subscriber, this.#queue.subscriber].map((one) => this.#agent.subscribe(one));
    this.#queue.watch(watching.signal);
    return () => {
      watching.abort();
      for (const { unsubscribe } of subscriptions) unsubscribe();
    };
  }

  #changed(): void {
    for (const listener of this.#listeners) listener();
  }
}

function uploadOf(file: Blob): Upload {
  return { file, name: nameOf(file), progress: 0, status: "uploading" };
}

function notQueued(message = "That message is not in the queue."): RelayClientError {
  return new RelayClientError({ code: "not_queued", message });
}

function alreadyStarted(run?: { runId: string; status: string }): RelayClientError {
  const status = run ? ` Its run's status is ${run.status}.` : "";
  const message = `That message had already been sent to the agent.${status}`;
  return new RelayClientError({ code: "already_started", message, ...run });
}
