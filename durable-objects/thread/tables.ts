import type { Message, Role } from "@ag-ui/core";
import { Conversation } from "../../src/protocol/conversation.ts";
import { readLedger } from "../../src/protocol/ledger.ts";
import type { SubagentRecord } from "../../src/protocol/subagents.ts";
import { Transcript } from "../../src/protocol/transcript.ts";
import { decodeLines, encodeLines } from "./event-lines.ts";
import { joinParts, PARTS, revive, splitIntoParts } from "./parts.ts";
import type { Header, QueuedJob, RunningJob, RunRecord, ThreadState } from "./records.ts";

/** The conversation as of a log position, written as each run ends so that no reader replays the log. */
export interface Checkpoint {
  conversation: Conversation;
  position: number;
}

interface CheckpointHead {
  position: number;
  displaced: [string, Role][];
  subagents?: SubagentRecord[];
}

/** A run's job is the document `jobs` plus the run's number. */
const Document = { header: 0, state: 1, checkpoint: 2, jobs: 1024 };

/** Reads and writes everything that a thread stores but its log. */
export class Tables {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  readHeader(): Header {
    return revive(this.#read(Document.header));
  }

  writeHeader(header: Header): void {
    this.#write(Document.header, JSON.stringify(header));
  }

  readState(): ThreadState {
    // Format 1 has neither list.
    const { queue = [], unstopped = [], ...state } = revive<ThreadState>(this.#read(Document.state));
    return { ...state, queue, unstopped, ledger: readLedger(state.ledger) };
  }

  writeState(state: ThreadState): void {
    this.#write(Document.state, JSON.stringify(state));
  }

  readRun(runId: string): RunRecord | undefined {
    return this.#runs("WHERE run_id = ?", runId)[0];
  }

  /** Newest first. */
  readRunsBefore(number: number | null, limit: number): RunRecord[] {
    return this.#runs("WHERE ?1 IS NULL OR number < ?1 ORDER BY number DESC LIMIT ?2", number, limit);
  }

  readLastRunNumber(): number {
    return this.#sql.exec<{ last: number }>("SELECT coalesce(max(number), 0) AS last FROM runs").one().last;
  }

  writeRun({ number, ...run }: RunRecord): void {
    this.#sql.exec("INSERT OR REPLACE INTO runs VALUES (?, ?, ?)", run.runId, JSON.stringify(run), number);
  }

  /** A queued run's is a `QueuedJob`, and a started run's a `RunningJob`. */
  readJob<Job extends QueuedJob | RunningJob>({ number }: RunRecord): Job | undefined {
    const text = this.#read(Document.jobs + number);
    return text === "" ? undefined : revive<Job>(text);
  }

  writeJob({ number }: RunRecord, job: QueuedJob | RunningJob | undefined): void {
    this.#write(Document.jobs + number, job && JSON.stringify(job));
  }

  /** Each side's lines are a `CheckpointHead`, the state, then one per message. */
  readCheckpoint(): Checkpoint {
    const text = this.#read(Document.checkpoint);
    if (text === "") return { conversation: new Conversation(), position: 0 };
    const { shown, original } = decodeLines(text);
    const { position, displaced, subagents } = revive<CheckpointHead>(shown[0] ?? "");
    // Most lines are on both sides. Parsed once, their text is in memory once.
    const parsed = new Map<string, Message>();
    const message = (line: string): Message => {
      const known = parsed.get(line) ?? revive<Message>(line);
      parsed.set(line, known);
      return known;
    };
    const transcript = ([, state = "{}", ...messages]: string[]): Transcript =>
      new Transcript(messages.map(message), revive(state));
    const conversation = new Conversation(transcript(shown), transcript(original), displaced, subagents);
    return { conversation, position };
  }

  writeCheckpoint({ conversation, position }: Checkpoint): void {
    const head: CheckpointHead = {
      position,
      displaced: [...conversation.removedOrMoved],
      subagents: conversation.subagents.toJSON(),
    };
    const lines = ({ state, messages }: Transcript): string[] =>
      [head, state, ...messages].map((value) => JSON.stringify(value));
    this.#write(
      Document.checkpoint,
      encodeLines({ shown: lines(conversation.shown), original: lines(conversation.original) }),
    );
  }

  #runs(clauses: string, ...values: SqlStorageValue[]): RunRecord[] {
    return this.#sql
      .exec<{ record: string; number: number }>(`SELECT record, number FROM runs ${clauses}`, ...values)
      .toArray()
      .map(({ record, number }) => ({ ...revive<RunRecord>(record), number }));
  }

  #read(document: number): string {
    const query = "SELECT body FROM documents WHERE key >= ? AND key < ? ORDER BY key";
    return joinParts(this.#sql.exec<{ body: ArrayBuffer }>(query, document * PARTS, (document + 1) * PARTS));
  }

  /** With no text, it deletes the document. */
  #write(document: number, text: string | undefined): void {
    let key = document * PARTS;
    for (const part of text === undefined ? [] : splitIntoParts(text))
      this.#sql.exec("INSERT OR REPLACE INTO documents VALUES (?, ?)", key++, part);
    this.#sql.exec("DELETE FROM documents WHERE key >= ? AND key < ?", key, (document + 1) * PARTS);
  }
}
