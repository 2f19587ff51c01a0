import type { AgentSubscriber, RunAgentParameters } from "@ag-ui/client";
import type { Message, ResumeEntry } from "@ag-ui/core";
import type { InterruptDecision, ThreadInterrupts } from "../../wire/approvals.ts";
import type { RelayAgent } from "../agent.ts";
import { hasCode, runError } from "../error.ts";
import { threadUrl } from "../options.ts";
import { requestJson } from "../retry.ts";
import { unlessAbsent } from "../threads.ts";
import { onAbort, pause } from "../waiting.ts";
import { postAnswer } from "./post-answer.ts";

/** The wait before the relay is asked again. It grows by half each time, and starts again after a change. */
const FIRST_CHECK_MS = 500;
const LAST_CHECK_MS = 15_000;

/** What the app sends with a run of its own. */
export type RunSettings = Pick<RunAgentParameters, "tools" | "context" | "forwardedProps">;

/**
 * Answers a thread's interrupts one at a time, and knows what became of each. Make one for each agent and thread.
 *
 * @example
 * const decisions = new Decisions(agent);
 * decisions.subscribe(() => show(agent.pendingInterrupts, decisions.list));
 * decisions.follow(signal);
 * await decisions.answer({ interruptId, status: "resolved", payload: { approved: true } });
 */
export class Decisions {
  readonly #agent: RelayAgent;
  readonly #listeners = new Set<() => void>();
  #list: InterruptDecision[] = [];
  #unsubscribe: (() => void) | undefined;
  #followers = 0;
  /** Aborted, and replaced, at each change. */
  #change = new AbortController();
  /** Reads are numbered, so that a slow one does not undo a later one. */
  #reads = 0;
  #lastRead = 0;
  #isStale = false;
  #hadInterrupts = false;
  /** The run that the agent is applying, or applied last. */
  #runId: string | undefined;
  readonly #shownRuns = new Set<string | undefined>();
  /** Interrupts whose answer was stored while no run had yet taken it to the agent. */
  readonly #undelivered = new Set<string>();
  /** Answers take turns, since only the last may start the run. */
  #answering: Promise<unknown> | undefined;
  /** From the posting of a last answer until its run has been shown. */
  #resuming: { runId?: string } | undefined;
  /** Aborted, and replaced, by `stop()`, which so reaches only the answers given before it. */
  #stop = new AbortController();
  /** Interrupts whose answer was stopped while the relay could not say whether it had arrived. */
  readonly #unsure = new Set<string>();
  /** The transcript's results when a `resume` was refused. A catch-up would remove the unsent ones. */
  #refusedResults: Message[] = [];

  constructor(agent: RelayAgent) {
    this.#agent = agent;
  }

  /** What became of the latest 200 answered interrupts, oldest first. */
  get list(): InterruptDecision[] {
    return this.#list;
  }

  /** The last answer is on its way, or the run that it starts has not ended. */
  get isResuming(): boolean {
    return this.#resuming !== undefined;
  }

  /** Everything has its answer, and the run that tells the agent has yet to be shown. Only following can show it. */
  get awaitsRun(): boolean {
    return (
      this.#agent.pendingInterrupts.length === 0 &&
      this.#list.some(({ interruptId, runId }) => this.#undelivered.has(interruptId) && !this.#wasShown(runId))
    );
  }

  /** Calls the listener when `list` or the agent's `pendingInterrupts` may have changed. Returns the undo. */
  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    if (!this.#unsubscribe) {
      const { messages, pendingInterrupts } = this.#agent;
      this.#unsubscribe = this.#agent.subscribe(this.#subscriber).unsubscribe;
      this.#hadInterrupts = pendingInterrupts.length > 0;
      // An agent that is up to date already gets no catch-up.
      if (this.#hadInterrupts || messages.some(({ role }) => role === "assistant")) this.#check();
    }
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      this.#unsubscribe?.();
      this.#unsubscribe = undefined;
    };
  }

  /** Use it in place of the agent's `follow()`. Answers and votes are not in the thread's log, so it also asks for them. */
  async follow(signal: AbortSignal): Promise<void> {
    const following = new AbortController();
    const unlink = onAbort(signal, () => following.abort());
    const unsubscribe = this.subscribe(() => {});
    this.#followers++;
    this.#poll(following.signal);
    try {
      await this.#agent.follow(signal);
    } finally {
      this.#followers--;
      unlink();
      following.abort();
      this.#changed();
      unsubscribe();
    }
  }

  /** Reads `list` again, and takes what another device has answered out of the agent's `pendingInterrupts`. */
  refresh(): Promise<void> {
    return this.#read();
  }

  /** Empties `list`, as when the thread has been erased. */
  clear(): void {
    this.#lastRead = ++this.#reads;
    this.#take([]);
  }

  /**
   * Stores one answer at the relay, for every device. If it was the last, this resolves when its run has ended, or
   * once approvers have been asked. A refused answer rejects, and can be given again.
   */
  async answer(entry: ResumeEntry, settings: RunSettings = {}): Promise<void> {
    const { signal } = this.#stop;
    this.#unsure.delete(entry.interruptId);
    const sending = Promise.allSettled([this.#answering]).then(() => this.#send(entry, settings, signal));
    this.#answering = sending;
    try {
      const runId = await sending;
      if (runId) await this.#untilShown(runId);
    } catch (error) {
      // Another device was first.
      if (hasCode(error, "interrupt_spent")) await this.#check();
      if (signal.aborted && hasCode(error, "gave_up")) this.#unsure.add(entry.interruptId);
      throw error;
    } finally {
      if (this.#answering === sending) this.#resuming = undefined;
      this.#changed();
    }
  }

  /** Takes back a yes that waits for approvers, or cancels an open interrupt. */
  withdraw(interruptId: string, settings?: RunSettings): Promise<void> {
    return this.answer({ interruptId, status: "cancelled" }, settings);
  }

  /**
   * The agent's `abortRun()`, which also reaches a run that this device's answer is about to start. An answer that the
   * relay does not have yet is not sent, and its interrupt stays open.
   */
  async stop(): Promise<void> {
    const agent = this.#agent;
    const runId = this.#resuming?.runId;
    this.#stop.abort();
    this.#stop = new AbortController();
    if (!runId) this.#resuming = undefined;
    this.#changed();
    if (runId && !agent.isRunning) await agent.threads.cancel(agent.threadId, runId);
    else agent.abortRun();
  }

  /** Gives the id of the run that the relay starts for it, if there is one to wait for. */
  async #send(entry: ResumeEntry, settings: RunSettings, stop: AbortSignal): Promise<string | undefined> {
    const agent = this.#agent;
    const { interruptId } = entry;
    this.#resuming = undefined;
    this.#restoreResults();
    // The relay's own run repeats the interrupted run's input, and only a follower would see it.
    const needsOwnRun = this.#followers === 0 || hasOwnInput(agent) || Object.values(settings).some(Boolean);
    if (needsOwnRun && agent.pendingInterrupts.length > 1) await this.#check();
    const [first, second] = agent.pendingInterrupts;
    const isLast = first?.id === interruptId && !second;
    if (isLast && needsOwnRun && !stop.aborted) return this.#resume(entry, settings).then(() => undefined);

    if (isLast && !stop.aborted) this.#resuming = {};
    this.#changed();
    const { runId, decision } = await postAnswer(agent.endpoint, this.#url, entry, stop);
    this.#undelivered.add(interruptId);
    if (runId && stop.aborted) await agent.threads.cancel(agent.threadId, runId);
    this.#resuming = runId ? { runId } : undefined;
    // Only the relay's list has the call and its votes, but the answer holds even if that cannot be read.
    await this.#check();
    if (this.#isStale && !this.#list.some((known) => known.interruptId === interruptId))
      this.#take([...this.#list, { interruptId, decision }]);
    return runId;
  }

  async #resume(entry: ResumeEntry, settings: RunSettings): Promise<void> {
    const results = this.#agent.messages.filter(({ role }) => role === "tool");
    try {
      await this.#agent.runAgent({ ...settings, resume: [entry] });
    } catch (error) {
      this.#refusedResults = results;
      throw error;
    }
    await this.#check();
  }

  #restoreResults(): void {
    const { messages } = this.#agent;
    const unanswered = new Set(
      messages.flatMap(
        (message) => (message.role === "assistant" && message.toolCalls?.map(({ id }) => id)) || [],
      ),
    );
    for (const message of messages) if (message.role === "tool") unanswered.delete(message.toolCallId);
    for (const result of this.#refusedResults.splice(0))
      if (result.role === "tool" && unanswered.has(result.toolCallId)) this.#agent.addMessage(result);
  }

  /** A run that is refused in the queue is not in the log, so the relay is asked if the follower sees nothing. */
  async #untilShown(runId: string): Promise<void> {
    const agent = this.#agent;
    for (
      let delayMs = FIRST_CHECK_MS;
      this.#followers > 0 && !this.#wasShown(runId);
      delayMs = longer(delayMs)
    ) {
      const { signal } = this.#change;
      await pause(delayMs, signal);
      if (signal.aborted || this.#runId === runId) continue;
      const page = await agent.threads.runs(agent.threadId);
      const run = page?.runs.find((listed) => listed.runId === runId);
      if (run?.status === "queued" || run?.status === "running" || this.#runId === runId) continue;
      await this.#check();
      if (!run?.error || run.startedAt) return;
      throw runError(run.error);
    }
  }

  async #poll(following: AbortSignal): Promise<void> {
    let delayMs = FIRST_CHECK_MS;
    while (!following.aborted) {
      const { signal } = this.#change;
      if (this.#mayChange) await pause(delayMs, signal, this.#agent.endpoint);
      else await new Promise((resolve) => onAbort(signal, () => resolve(undefined)));
      delayMs = signal.aborted ? FIRST_CHECK_MS : longer(delayMs);
      if (!signal.aborted) await this.#check();
    }
  }

  /** Another device may answer, an approver may vote, or a yes may come to nothing before its run starts. */
  get #mayChange(): boolean {
    const isUndeliveredYes = ({ decision, runId }: InterruptDecision): boolean =>
      !runId && (decision === "pending" || decision === "approved");
    return this.#isStale || this.#agent.pendingInterrupts.length > 0 || this.#list.some(isUndeliveredYes);
  }

  readonly #subscriber: AgentSubscriber = {
    onRunStartedEvent: ({ event }) => {
      // A catch-up has no input, and may stand for runs that this device never saw.
      const missedRuns = !event.input && event.runId !== this.#runId;
      this.#runId = event.runId;
      if (missedRuns || this.#hadInterrupts || this.#list.some(({ runId }) => !runId)) this.#check();
      this.#hadInterrupts = false;
    },
    onRunFinishedEvent: ({ event }) => {
      // This stream only said that its run still waits.
      if (event.metadata?.relay?.status === "queued") this.#runId = undefined;
    },
    onRunFinalized: () => {
      this.#shownRuns.add(this.#runId);
      this.#hadInterrupts = this.#agent.pendingInterrupts.length > 0;
      this.#changed();
    },
  };

  #wasShown(runId: string | undefined): boolean {
    return runId !== undefined && this.#shownRuns.has(runId);
  }

  /** One try, for when a later one will do. It never rejects. */
  #check(): Promise<void> {
    return this.#read({ ...this.#agent.endpoint, maxAttempts: 1 }).catch(() => {
      if (this.#isStale) return;
      this.#isStale = true;
      this.#changed();
    });
  }

  async #read(endpoint = this.#agent.endpoint): Promise<void> {
    const read = ++this.#reads;
    const found = await unlessAbsent(requestJson<ThreadInterrupts>(endpoint, "GET", this.#url));
    if (read < this.#lastRead) return;
    this.#lastRead = read;
    this.#isStale = false;
    this.#take(found?.decisions ?? []);
    const { threads, threadId } = this.#agent;
    const unwanted = this.#list.filter(({ interruptId }) => this.#unsure.has(interruptId));
    for (const { runId } of unwanted) if (runId) await threads.cancel(threadId, runId);
    this.#unsure.clear();
  }

  #take(list: InterruptDecision[]): void {
    const agent = this.#agent;
    const answered = new Set(list.map(({ interruptId }) => interruptId));
    const open = agent.pendingInterrupts.filter(({ id }) => !answered.has(id));
    const isSame = JSON.stringify(list) === JSON.stringify(this.#list);
    if (isSame && open.length === agent.pendingInterrupts.length) return;
    for (const { interruptId, runId } of list) if (!runId) this.#undelivered.add(interruptId);
    agent.pendingInterrupts = open;
    this.#list = list;
    this.#changed();
  }

  get #url(): string {
    return `${threadUrl(this.#agent.endpoint, this.#agent.threadId)}/interrupts`;
  }

  #changed(): void {
    this.#change.abort();
    this.#change = new AbortController();
    for (const listener of this.#listeners) listener();
  }
}

/** Whether a run from here would bring what the relay lacks: results, messages, state, or a middleware's part. */
function hasOwnInput({ session, threadId, middlewares, state, messages }: RelayAgent): boolean {
  const memory = session.memory(threadId);
  return (
    middlewares.length > 0 ||
    Object.keys(memory.edits(state)).length > 0 ||
    messages.some(({ id, role }) => (role === "tool" || role === "user") && !memory.holds(id))
  );
}

function longer(delayMs: number): number {
  return Math.min(1.5 * delayMs, LAST_CHECK_MS);
}
