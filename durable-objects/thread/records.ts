import type { Message, Role } from "@ag-ui/core";
import type { FirstPost } from "../../src/admission/repost.ts";
import { Conversation } from "../../src/protocol/conversation.ts";
import { type Ledger, readLedger } from "../../src/protocol/ledger.ts";
import type { SubagentRecord } from "../../src/protocol/subagents.ts";
import { Transcript } from "../../src/protocol/transcript.ts";
import type { RunStatus } from "../../src/wire/run-status.ts";
import type { ThreadAddress } from "../contracts.ts";
import { joinParts, PARTS, revive, splitIntoParts } from "./parts.ts";
import { decodeTwinLines, encodeTwinLines } from "./twin-lines.ts";

/** Written once, with the thread's first run. */
export interface Header extends ThreadAddress {
  incarnation: string;
  upstreamThreadId: string;
}

/** Written as each run starts and ends. */
export interface Standing {
  ledger: Ledger;
  latestRunId: string;
  activeAt: number;
}

export interface RunRecord extends FirstPost {
  runId: string;
  upstreamRunId: string;
  traceId: string;
  status: RunStatus;
  startedAt: number;
  /** The log positions after the relay's opening, and of the terminal event. */
  openedAt: number;
  endsAt: number | null;
  tokens: number;
}

/** Storage keeps the digest under its first name. */
type StoredRun = Omit<RunRecord, "nonMessageDigest"> & { directivesDigest: string | null };

/** The conversation as of a log position, written as each run ends so that no reader replays the log. */
export interface Checkpoint {
  conversation: Conversation;
  position: number;
}

const Document = { header: 0, standing: 1, checkpoint: 2 };

/** Everything that a thread stores but its log. */
export class Records {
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

  readStanding(): Standing {
    const standing = revive<Standing>(this.#read(Document.standing));
    return { ...standing, ledger: readLedger(standing.ledger) };
  }

  writeStanding(standing: Standing): void {
    this.#write(Document.standing, JSON.stringify(standing));
  }

  readRun(runId: string): RunRecord | undefined {
    const [row] = this.#sql
      .exec<{ record: string }>("SELECT record FROM runs WHERE run_id = ?", runId)
      .toArray();
    if (!row) return undefined;
    const { directivesDigest, ...run } = revive<StoredRun>(row.record);
    return { ...run, nonMessageDigest: directivesDigest };
  }

  writeRun({ nonMessageDigest, ...rest }: RunRecord): void {
    const run: StoredRun = { ...rest, directivesDigest: nonMessageDigest };
    this.#sql.exec("INSERT OR REPLACE INTO runs VALUES (?, ?)", run.runId, JSON.stringify(run));
  }

  /** Each side's lines are the bookkeeping, the state, then one per message. */
  readCheckpoint(): Checkpoint {
    const text = this.#read(Document.checkpoint);
    if (text === "") return { conversation: new Conversation(), position: 0 };
    const { shown, original } = decodeTwinLines(text);
    const { position, displaced, subagents } = revive<{
      position: number;
      displaced: [string, Role][];
      subagents?: SubagentRecord[];
    }>(shown[0] ?? "");
    // Most lines are on both sides. Parsed once, their text is in memory once.
    const parsed = new Map<string, Message>();
    const message = (line: string): Message => {
      const known = parsed.get(line) ?? revive<Message>(line);
      parsed.set(line, known);
      return known;
    };
    const transcript = ([, state = "{}", ...messages]: string[]): Transcript =>
      new Transcript(messages.map(message), revive(state));
    return {
      conversation: new Conversation(transcript(shown), transcript(original), displaced, subagents),
      position,
    };
  }

  writeCheckpoint({ conversation, position }: Checkpoint): void {
    const bookkeeping = {
      position,
      displaced: [...conversation.removedOrMoved],
      subagents: conversation.subagents,
    };
    const lines = ({ state, messages }: Transcript): string[] =>
      [bookkeeping, state, ...messages].map((value) => JSON.stringify(value));
    this.#write(
      Document.checkpoint,
      encodeTwinLines({ shown: lines(conversation.shown), original: lines(conversation.original) }),
    );
  }

  #read(document: number): string {
    const query = "SELECT body FROM documents WHERE key >= ? AND key < ? ORDER BY key";
    return joinParts(this.#sql.exec<{ body: ArrayBuffer }>(query, document * PARTS, (document + 1) * PARTS));
  }

  #write(document: number, text: string): void {
    let key = document * PARTS;
    for (const part of splitIntoParts(text))
      this.#sql.exec("INSERT OR REPLACE INTO documents VALUES (?, ?)", key++, part);
    this.#sql.exec("DELETE FROM documents WHERE key >= ? AND key < ?", key, (document + 1) * PARTS);
  }
}
