import { type Event, EventType, type Message, type RunStartedEvent } from "@ag-ui/core";
import { isId } from "../../src/admission/input.ts";
import type { AppInput } from "../../src/admission/queue.ts";
import type { FirstPost, RunHistory } from "../../src/admission/repost.ts";
import { Batch } from "../../src/protocol/batch.ts";
import type { Conversation } from "../../src/protocol/conversation.ts";
import { errorOf, statusAfter, type TerminalEvent, tokensUsed } from "../../src/protocol/events.ts";
import { emptyLedger, type Ledger } from "../../src/protocol/ledger.ts";
import type { Closing } from "../../src/run/closing.ts";
import type { ConversationWriter } from "../../src/run/conversation-writer.ts";
import type { QueueEntry } from "../../src/run/step.ts";
import { Format } from "../format.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Documents } from "./documents.ts";
import type { EventLines } from "./event-lines.ts";
import { FileTable } from "./file-table.ts";
import { Log } from "./log.ts";
import { Pages } from "./pages.ts";
import { revive } from "./parts.ts";
import type {
  Header,
  QueuedJob,
  RunningJob,
  RunRecord,
  StartedRun,
  ThreadState,
  UnstartedRun,
} from "./records.ts";
import { THREAD_BASELINE, THREAD_MIGRATIONS } from "./schema.ts";
import { Tables } from "./tables.ts";

/** A run's record must fit in a row. */
const ADDED_IDS = 500;

/**
 * One thread's storage, and the conversation folded from it. All its methods are synchronous. Call those that
 * write inside a transaction.
 */
export class ThreadStore implements ConversationWriter, RunHistory {
  readonly header: Header;
  readonly log: Log;
  readonly files: FileTable;
  /** Whether the agent's side of the live run's events is stored. */
  keepsOriginals = true;
  /** Of the events flushed since the object woke, with snapshots at their full length. */
  flushedChars = 0;
  readonly #tables: Tables;
  readonly #checkpoints: Checkpoints;
  readonly #pages: Pages;
  readonly #shown = new Batch();
  readonly #original = new Batch();
  #writtenAtCheckpoint: number;
  #state: ThreadState;
  #latestRun: StartedRun | undefined;
  /** The conversation, from a run's first event until its checkpoint. */
  #changing: Conversation | undefined;
  /** Otherwise storage has all of it, so the isolate may take its memory back. */
  #idle: WeakRef<Conversation> | undefined;

  private constructor(sql: SqlStorage, documents: Documents, header: Header, state: ThreadState) {
    this.header = header;
    this.#pages = new Pages(documents);
    this.log = new Log(sql, header.incarnation, this.#pages);
    this.#checkpoints = new Checkpoints(documents, this.#pages);
    this.#writtenAtCheckpoint = this.#written;
    this.files = new FileTable(sql);
    this.#tables = new Tables(sql, documents);
    this.#state = state;
    const latest = state.liveRun ?? (state.latestRunId ? this.run(state.latestRunId) : undefined);
    if (latest?.startedAt !== null) this.#latestRun = latest;
  }

  /** Undefined while the thread stores nothing. */
  static open(storage: DurableObjectStorage): ThreadStore | undefined {
    if (!new Format(storage, THREAD_MIGRATIONS).open()) return undefined;
    const documents = new Documents(storage.sql);
    const tables = new Tables(storage.sql, documents);
    return new ThreadStore(storage.sql, documents, tables.readHeader(), tables.readState());
  }

  /** Call it in the transaction that starts the first run, or that stores a file ahead of it. */
  static create(storage: DurableObjectStorage, header: Header): ThreadStore {
    new Format(storage, THREAD_MIGRATIONS, THREAD_BASELINE).create();
    const documents = Documents.empty(storage.sql);
    new Tables(storage.sql, documents).writeHeader(header);
    return new ThreadStore(storage.sql, documents, header, {
      ledger: emptyLedger(),
      latestRunId: "",
      activeAt: 0,
      lastRunNumber: 0,
      conversationChars: 0,
      queue: [],
      unstopped: [],
    });
  }

  get state(): Readonly<ThreadState> {
    return this.#state;
  }

  get ledger(): Ledger {
    return this.#state.ledger;
  }

  /** The latest run to have started. */
  get latestRun(): StartedRun | undefined {
    return this.#latestRun;
  }

  /** The id by which the agent knows the thread now. */
  get upstreamThreadId(): string {
    return this.ledger.upstreamBranches.at(-1) ?? this.header.upstreamThreadId;
  }

  /** Every id by which it has known it, oldest first. */
  get upstreamThreadIds(): string[] {
    return [this.header.upstreamThreadId, ...this.ledger.upstreamBranches];
  }

  /** Whether it holds only files that await its first message. Its user has no such thread yet. */
  get isDraft(): boolean {
    return this.#latestRun === undefined;
  }

  /** Whether it is a draft whose uploads have all failed, and so holds nothing of its user's. */
  get isBlank(): boolean {
    return this.isDraft && this.files.list().length === 0;
  }

  /** Puts off a draft's deletion. */
  touch(): void {
    this.#saveState({ activeAt: Date.now() });
  }

  // The conversation and its log.

  /** Loaded on use, since a reconnect by cursor needs only the log. */
  get conversation(): Conversation {
    const held = this.#changing ?? this.#idle?.deref();
    if (held) return held;
    const { conversation, position } = this.#checkpoints.read();
    for (const batch of this.log.batchesAfter(position)) fold(conversation, batch);
    this.#idle = new WeakRef(conversation);
    return conversation;
  }

  /** A replay that has caught up with the log has the same conversation, and the originals that the log lacks. */
  set conversation(conversation: Conversation) {
    this.#changing = conversation;
  }

  /** Roughly how much the conversation held at its checkpoint. This does not load it. */
  get conversationChars(): number {
    this.#state.conversationChars ??= this.#checkpoints.storedBytes;
    return this.#state.conversationChars;
  }

  /** The most that it can have grown since then, or since the object woke. */
  get addedChars(): number {
    return this.#written - this.#writtenAtCheckpoint;
  }

  /** A separate copy, as it was before the live run's agent had said anything. The opening is one row. */
  conversationAtOpening({ opening }: Pick<RunningJob, "opening">): Conversation {
    const { conversation, position } = this.#checkpoints.read();
    const [batch] = this.log.batchesAfter(position);
    if (batch) fold(conversation, { shown: batch.shown, original: opening ?? batch.original });
    return conversation;
  }

  remember(event: Event): void {
    this.#changing ??= this.conversation;
    if (this.keepsOriginals) this.#add(this.#original, event);
    this.#changing.remember(event);
  }

  show(event: Event): void {
    this.#changing ??= this.conversation;
    this.#add(this.#shown, this.#changing.show(event));
  }

  /** Roughly how much waits for `flush`. */
  get unwrittenChars(): number {
    return Math.max(this.#shown.chars, this.#original.chars);
  }

  /** Writes what waits as one batch. */
  flush(): void {
    if (this.unwrittenChars === 0) return;
    this.flushedChars += this.unwrittenChars;
    const shown = this.#shown.take();
    this.log.append({ shown, original: this.keepsOriginals ? this.#original.take() : shown });
  }

  /** Whether the live run's text and reasoning may go to subscribers ahead of its row. */
  set isEager(isEager: boolean) {
    this.#shown.isEager = isEager;
  }

  /** Does that with what waits. False if it must be written first. */
  sendAhead(): boolean {
    const lines = this.#shown.takeAhead(this.log.roomAhead);
    if (lines) this.log.sendAhead(lines);
    return lines !== undefined;
  }

  acceptedIn({ startsAfter }: FirstPost): readonly Message[] {
    if (startsAfter < this.log.floor) return [];
    return revive<RunStartedEvent>(this.log.lineAt(startsAfter + 1)).input?.messages ?? [];
  }

  // Runs and their jobs.

  run(runId: string): RunRecord | undefined {
    return runId === this.#latestRun?.runId ? this.#latestRun : this.#tables.readRun(runId);
  }

  /** Newest first. */
  runsBefore(number: number | null, limit: number): RunRecord[] {
    const runs = this.#tables.readRunsBefore(number, limit);
    const { liveRun } = this.#state;
    if (!liveRun || (number !== null && liveRun.number >= number)) return runs;
    // If it was queued, it has a row that still says so.
    return [liveRun, ...runs.filter(({ runId }) => runId !== liveRun.runId)]
      .sort((left, right) => right.number - left.number)
      .slice(0, limit);
  }

  get nextRunNumber(): number {
    return this.#lastRunNumber + 1;
  }

  queuedJob(runId: string): { run: UnstartedRun; job: QueuedJob } {
    const run = this.run(runId);
    const job = run?.startedAt === null && this.#tables.readJob<QueuedJob>(run);
    if (!job) throw new Error("The queue names a run that has no job.");
    return { run, job };
  }

  runningJob(run: StartedRun): RunningJob | undefined {
    return this.#tables.readJob(run);
  }

  /** The queued run that will take the stored answers to the agent. */
  get resuming(): QueueEntry | undefined {
    return this.#state.queue.find(({ resumes }) => resumes);
  }

  /** A run that is queued already is replaced. */
  enqueue(run: UnstartedRun, entry: QueueEntry, job: QueuedJob): void {
    this.#tables.writeJob(run, job);
    const others = this.#queueWithout(run.runId);
    this.#save(run, { queue: entry.resumes ? [entry, ...others] : [...others, entry] });
  }

  /** The resuming run's wait starts again, so that the time which approvers took is not held against it. */
  saveAnswers(ledger: Ledger): void {
    const queue = this.#state.queue.map((entry) =>
      entry.resumes ? { ...entry, queuedAt: Date.now() } : entry,
    );
    this.#saveState({ ledger, queue });
  }

  amendQueued(runId: string, change: Partial<QueueEntry>): void {
    const queue = this.#state.queue.map((entry) => (entry.runId === runId ? { ...entry, ...change } : entry));
    this.#saveState({ queue });
  }

  /** Ends a run that never started. */
  dropQueued(runId: string, terminal: TerminalEvent): void {
    const { run } = this.queuedJob(runId);
    this.#tables.writeJob(run, undefined);
    this.#save({ ...run, ...outcomeOf(terminal) }, { queue: this.#queueWithout(runId) });
  }

  /** Stores a run whose opening has been flushed, and the ledger with its locks spent. */
  start(run: StartedRun, ledger: Ledger, job: RunningJob | undefined): void {
    const queue = this.#queueWithout(run.runId);
    const hadJob = queue.length < this.#state.queue.length;
    if (job || hadJob) this.#tables.writeJob(run, job);
    this.#save(run, { ledger, latestRunId: run.runId, activeAt: Date.now(), queue, appInput: undefined });
  }

  /** Changes the live run's record, and with it whether it can be rejoined. */
  amend(run: StartedRun, job?: RunningJob): void {
    if (job || !run.resumable) this.#tables.writeJob(run, job);
    this.#save(run, {});
  }

  /** If the agent must be told to stop, the job stays until `noteStopped`. */
  end(run: StartedRun, closing: Closing, logBytes: number, needsStop: boolean, appInput?: AppInput): void {
    const { terminal, ledger, subagents } = closing;
    this.remember(terminal);
    this.show(terminal);
    this.flush();
    const { conversation } = this;
    if (!this.keepsOriginals) conversation.forgetOriginals();
    const endsAt = this.log.head;
    const conversationChars = this.#checkpoints.write(conversation, this.log);
    this.#idle = new WeakRef(conversation);
    this.#changing = undefined;
    this.#writtenAtCheckpoint = this.#written;
    this.log.trim(logBytes, run.startsAfter);
    if (!needsStop) this.#tables.writeJob(run, undefined);
    const unstopped = needsStop ? [...this.#state.unstopped, run.runId] : this.#state.unstopped;
    const { usage = [] } = terminal;
    const addedIds = conversation.addedInRun.filter(isId).slice(0, ADDED_IDS);
    const ended = {
      ...run,
      ...outcomeOf(terminal),
      endsAt,
      tokens: tokensUsed(terminal),
      usage,
      subagents,
      addedIds,
    };
    this.#save(ended, {
      ledger,
      liveRun: undefined,
      activeAt: Date.now(),
      conversationChars,
      unstopped,
      appInput: ledger.locks.length > 0 ? appInput : undefined,
    });
  }

  noteStopped(run: RunRecord): void {
    this.#tables.writeJob(run, undefined);
    this.#saveState({ unstopped: this.#state.unstopped.filter((runId) => runId !== run.runId) });
  }

  #add(batch: Batch, event: Event): void {
    if (event.type === EventType.MESSAGES_SNAPSHOT)
      batch.addLine(this.#checkpoints.lineOf(event, this.conversation));
    else batch.add(event);
  }

  get #written(): number {
    return this.log.bytesWritten + this.#pages.charsWritten;
  }

  get #lastRunNumber(): number {
    return this.#state.lastRunNumber ?? this.#tables.readLastRunNumber();
  }

  #queueWithout(runId: string): QueueEntry[] {
    return this.#state.queue.filter((entry) => entry.runId !== runId);
  }

  #save(run: RunRecord, change: Partial<ThreadState>): void {
    const lastRunNumber = Math.max(run.number, this.#lastRunNumber);
    if (run.startedAt !== null) this.#latestRun = run;
    const isLive = run.startedAt !== null && run.status === "running";
    if (!isLive) this.#tables.writeRun(run);
    this.#saveState({ ...change, lastRunNumber, ...(isLive && { liveRun: run }) });
  }

  #saveState(change: Partial<ThreadState>): void {
    this.#state = { ...this.#state, ...change };
    this.#tables.writeState(this.#state);
  }
}

function fold(conversation: Conversation, { shown, original }: EventLines): void {
  for (const line of original) conversation.remember(revive(line));
  for (const line of shown) conversation.show(revive(line));
}

function outcomeOf(terminal: TerminalEvent): Pick<RunRecord, "status" | "endedAt" | "error"> {
  return { status: statusAfter(terminal), endedAt: Date.now(), error: errorOf(terminal) };
}
