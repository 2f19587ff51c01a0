import type { Event, Message, RunStartedEvent } from "@ag-ui/core";
import type { FirstPost, RunHistory } from "../../src/admission/repost.ts";
import { Batch } from "../../src/protocol/batch.ts";
import type { Conversation } from "../../src/protocol/conversation.ts";
import { statusAfter, tokensUsed } from "../../src/protocol/events.ts";
import { emptyLedger, type Ledger } from "../../src/protocol/ledger.ts";
import type { Closing } from "../../src/run/closing.ts";
import type { ConversationWriter } from "../../src/run/conversation-writer.ts";
import { Format } from "../format.ts";
import { Log } from "./log.ts";
import { revive } from "./parts.ts";
import { type Header, Records, type RunRecord } from "./records.ts";
import { THREAD_MIGRATIONS } from "./schema.ts";

type NewRun = Omit<RunRecord, "status" | "startsAfter" | "openedAt" | "endsAt" | "tokens">;

/** One thread's storage, and the conversation folded from it. All its methods are synchronous. */
export class Journal implements ConversationWriter, RunHistory {
  readonly header: Header;
  readonly log: Log;
  ledger = emptyLedger();
  latestRun: RunRecord | undefined;
  activeAt = 0;
  /** Whether this run's originals may be stored. */
  #keepsOriginals = true;
  readonly #records: Records;
  readonly #shown = new Batch();
  readonly #original = new Batch();
  #conversation: Conversation | undefined;

  private constructor(sql: SqlStorage, header: Header) {
    this.header = header;
    this.#records = new Records(sql);
    this.log = new Log(sql, header.incarnation);
  }

  static open(storage: DurableObjectStorage): Journal | undefined {
    if (!new Format(storage, THREAD_MIGRATIONS).open()) return undefined;
    const records = new Records(storage.sql);
    const journal = new Journal(storage.sql, records.readHeader());
    const { ledger, latestRunId, activeAt } = records.readStanding();
    return Object.assign(journal, { ledger, activeAt, latestRun: records.readRun(latestRunId) });
  }

  /** Call it in the transaction that begins the first run. */
  static create(storage: DurableObjectStorage, header: Header): Journal {
    new Format(storage, THREAD_MIGRATIONS).create();
    new Records(storage.sql).writeHeader(header);
    return new Journal(storage.sql, header);
  }

  /** Loaded on first use, since a reconnect by cursor needs only the log. */
  get conversation(): Conversation {
    this.#conversation ??= this.#restore();
    return this.#conversation;
  }

  /** The id by which the agent knows the thread now. */
  get upstreamThreadId(): string {
    return this.ledger.upstreamBranches.at(-1) ?? this.header.upstreamThreadId;
  }

  /** Every id by which it has known it, oldest first. */
  get upstreamThreadIds(): string[] {
    return [this.header.upstreamThreadId, ...this.ledger.upstreamBranches];
  }

  /** Roughly how much waits for `flush`. */
  get queuedChars(): number {
    return Math.max(this.#shown.chars, this.#original.chars);
  }

  run(runId: string): RunRecord | undefined {
    return this.#records.readRun(runId);
  }

  acceptedIn({ startsAfter }: FirstPost): readonly Message[] {
    if (startsAfter < this.log.floor) return [];
    return revive<RunStartedEvent>(this.log.lineAt(startsAfter + 1)).input?.messages ?? [];
  }

  remember(event: Event): void {
    if (this.#keepsOriginals) this.#original.add(event);
    this.conversation.remember(event);
  }

  show(event: Event): void {
    this.#shown.add(this.conversation.show(event));
  }

  /** Writes what is queued as one batch. */
  flush(): void {
    if (this.queuedChars === 0) return;
    const shown = this.#shown.take();
    this.log.append({ shown, original: this.#keepsOriginals ? this.#original.take() : shown });
  }

  /** `open` records the run's first events and returns the ledger with its locks spent. */
  begin(run: NewRun, keepsOriginals: boolean, open: () => Ledger): RunRecord {
    const startsAfter = this.log.head;
    this.#keepsOriginals = keepsOriginals;
    const ledger = open();
    this.flush();
    return this.#commit(
      { ...run, status: "running", startsAfter, openedAt: this.log.head, endsAt: null, tokens: 0 },
      ledger,
    );
  }

  end(run: RunRecord, { terminal, ledger }: Closing, logBytes: number): RunRecord {
    this.remember(terminal);
    this.show(terminal);
    this.flush();
    if (!this.#keepsOriginals) this.conversation.forgetOriginals();
    const position = this.log.head;
    this.#records.writeCheckpoint({ conversation: this.conversation, position });
    this.log.trim(logBytes, run.startsAfter);
    const tokens = tokensUsed(terminal);
    return this.#commit({ ...run, status: statusAfter(terminal), endsAt: position, tokens }, ledger);
  }

  #commit(run: RunRecord, ledger: Ledger): RunRecord {
    this.latestRun = run;
    this.ledger = ledger;
    this.activeAt = Date.now();
    this.#records.writeRun(run);
    this.#records.writeStanding({ ledger, latestRunId: run.runId, activeAt: this.activeAt });
    return run;
  }

  #restore(): Conversation {
    const { conversation, position } = this.#records.readCheckpoint();
    for (const { shown, original } of this.log.batchesAfter(position)) {
      for (const line of original) conversation.remember(revive(line));
      for (const line of shown) conversation.show(revive(line));
    }
    return conversation;
  }
}
