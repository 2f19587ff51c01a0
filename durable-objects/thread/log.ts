import { encodePieces, type Write } from "../../src/base/json-text.ts";
import { cursorExpired } from "../../src/protocol/cursor.ts";
import { countPieces, piecesOf } from "../../src/protocol/delta-pieces.ts";
import { socketMessage, writeFrame } from "../../src/protocol/framing.ts";
import {
  decodeLines,
  decodeShownLines,
  type EventLines,
  encodeLines,
  joinBatches,
  unified,
} from "./event-lines.ts";
import type { Pages } from "./pages.ts";
import { joinParts, PARTS, splitIntoParts } from "./parts.ts";

/** A subscriber that has fallen behind reads about this much at a time. */
const REPLAY_CHARS = 64 * 1024;
/** Trimming goes this far below the limit, so that it is not needed again after every run. */
const TRIM_TO = 0.75;
/** The most events that go out ahead of their row. A reset retires more positions than this, so it may never shrink. */
const MOST_AHEAD = 10_000;
/** A row grows until it is this large. A larger one would leave more of SQLite's 4 KiB pages unused. */
const ROW_BYTES = 1200;
/**
 * While the guard holds a word's end back, a row has its text twice. If the row ended there, it and the next would stay
 * so. It waits for the two sides to agree, up to this size, since after a redaction they never will.
 */
const DOUBLED_ROW_BYTES = 3 * ROW_BYTES;

const encoder = new TextEncoder();

export interface Frames {
  bytes: Uint8Array;
  /** The position that a subscriber has reached once it has these. */
  through: number;
}

interface Entry {
  first: number;
  last: number;
  text: string;
}

/** The latest row, while it has room. */
interface OpenRow {
  first: number;
  lines: EventLines;
  bytes: number;
}

/**
 * The thread's events in order. Positions count shown events from 1; a row of originals alone takes one position
 * too, which no frame names. With eager delivery the latest deltas have their positions before they are stored.
 *
 * A batch is one billed write. If it goes on with the delta that the latest row ends in, it rewrites that row, and
 * otherwise it begins the next. Neither a run nor its opening ends in a delta, so a row ends wherever they do.
 */
export class Log {
  readonly #sql: SqlStorage;
  readonly #incarnation: string;
  readonly #pages: Pages;
  #stored: number;
  /** The events after `#stored`, which clients may have been sent. */
  #ahead: string[] = [];
  #bytes: number;
  #openRow: OpenRow | undefined;
  /** The latest batch, framed once for all who are keeping up. It may be large, so an idle object does not keep it. */
  #latest: WeakRef<{ after: number; lines: string[]; frames?: Frames }> | undefined;

  constructor(sql: SqlStorage, incarnation: string, pages: Pages) {
    this.#sql = sql;
    this.#incarnation = incarnation;
    this.#pages = pages;
    const [last] = sql
      .exec<{ head: number; bytes: number }>(
        "SELECT last_position AS head, bytes_through AS bytes FROM log ORDER BY key DESC LIMIT 1",
      )
      .toArray();
    this.#stored = last?.head ?? 0;
    this.#bytes = last?.bytes ?? 0;
  }

  get head(): number {
    return this.#stored + this.#ahead.length;
  }

  /** In all its life, trimmed rows included. */
  get bytesWritten(): number {
    return this.#bytes;
  }

  /** The earliest position from which the log can still be read. */
  get floor(): number {
    const { key } = this.#sql.exec<{ key: number | null }>("SELECT min(key) AS key FROM log").one();
    return key === null ? this.head : Math.floor(key / PARTS) - 1;
  }

  /** The batch begins with all that was sent ahead. */
  append(batch: EventLines): void {
    const lines = unified(batch);
    const after = this.head;
    const sent = this.#ahead.length;
    const count = lines.shown.reduce((sum, line) => sum + countPieces(line), 0);
    const row = this.#openRow;
    const joined = row && isSmall(lines) ? joinBatches(row.lines, lines) : undefined;
    if (row && joined) this.#extend(row, joined, count);
    else this.#insert(lines, Math.max(1, count));
    const unsent = count > sent ? lines.shown.flatMap(piecesOf).slice(sent) : [];
    this.#latest = new WeakRef({ after, lines: unsent });
  }

  get roomAhead(): number {
    return MOST_AHEAD - this.#ahead.length;
  }

  /** Gives events their positions at once. The next batch stores them. */
  sendAhead(lines: string[]): void {
    if (lines.length > 0) this.#latest = new WeakRef({ after: this.head, lines });
    this.#ahead.push(...lines);
  }

  /** After a reset. An empty row takes every position that may have been sent ahead, so that none gets another event. */
  retireAhead(): void {
    this.#insert({ shown: [], original: [] }, MOST_AHEAD + 1);
  }

  /** Whether a reset took back the event at this position. */
  isRetired(position: number): boolean {
    const [row] = this.#sql
      .exec<{ last: number; bytes: number }>(
        "SELECT last_position AS last, length(body) AS bytes FROM log WHERE key < ? ORDER BY key DESC LIMIT 1",
        (position + 1) * PARTS,
      )
      .toArray();
    return row?.bytes === 0 && position < row.last;
  }

  /** Counts bytes that are stored elsewhere as part of the latest row, which has ended a run. */
  addBytes(bytes: number): void {
    this.#bytes += bytes;
    this.#sql.exec(
      `UPDATE log SET bytes_through = ? WHERE key >= (SELECT max(key) FROM log) / ${PARTS} * ${PARTS}`,
      this.#bytes,
    );
  }

  /** Some of what lies after `after`. No row spans two runs, so stopping at `until` is exact. */
  framesAfter(after: number, until: number): Frames {
    const latest = this.#latest?.deref();
    if (latest?.after === after) {
      latest.frames ??= {
        bytes: encodePieces((write) => this.#writeFrames(latest.lines, after, write)),
        through: this.head,
      };
      return latest.frames;
    }
    let through = after;
    let chars = 0;
    const bytes = encodePieces((write) => {
      while (through < Math.min(until, this.head) && chars < REPLAY_CHARS) {
        const entry = this.#entryAt(through + 1);
        this.#writeFrames(decodeShownLines(entry.text).slice(through + 1 - entry.first), through, (piece) => {
          chars += piece.length;
          write(piece);
        });
        through = entry.last;
      }
    });
    return { bytes, through };
  }

  /** The rest of the row that holds the position after `after`, as a WebSocket message. */
  messageAfter(after: number): { text: string | undefined; through: number } {
    const latest = this.#latest?.deref();
    const entry = latest?.after === after ? undefined : this.#entryAt(after + 1);
    const lines = this.#expand(
      entry ? decodeShownLines(entry.text).slice(after + 1 - entry.first) : (latest?.lines ?? []),
    );
    const through = entry?.last ?? this.head;
    return {
      text:
        lines.length > 0
          ? socketMessage(lines, { incarnation: this.#incarnation, position: through })
          : undefined,
      through,
    };
  }

  /** The JSON of the event at a position. */
  lineAt(position: number): string {
    const { first, text } = this.#entryAt(position);
    return this.#jsonOf(decodeShownLines(text)[position - first] ?? "");
  }

  /** The lines of each row after the end of a run or of its opening. */
  *batchesAfter(position: number): Generator<EventLines> {
    for (let through = position; through < this.head; ) {
      const entry = this.#entryAt(through + 1);
      const lines = decodeLines(entry.text);
      const shown = this.#expand(lines.shown);
      yield { shown, original: lines.original === lines.shown ? shown : this.#expand(lines.original) };
      through = entry.last;
    }
  }

  /** Drops the oldest rows once the log is past `limit`, but none after `keepAfter`. */
  trim(limit: number, keepAfter: number): void {
    const oldest = this.#sql
      .exec<{ bytes: number }>("SELECT bytes_through - length(body) AS bytes FROM log ORDER BY key LIMIT 1")
      .one();
    if (this.#bytes - oldest.bytes <= limit) return;
    const { key } = this.#sql
      .exec<{ key: number }>(
        "SELECT key FROM log WHERE bytes_through > ? OR last_position > ? ORDER BY key LIMIT 1",
        this.#bytes - limit * TRIM_TO,
        keepAfter,
      )
      .one();
    this.#sql.exec("DELETE FROM log WHERE key < ?", key);
  }

  #insert(lines: EventLines, positions: number): void {
    const [first, last] = [this.#stored + 1, this.#stored + positions];
    const parts = splitIntoParts(encodeLines(lines));
    const bytes = parts.reduce((sum, part) => sum + part.byteLength, 0);
    this.#bytes += bytes;
    for (const [index, part] of parts.entries())
      this.#sql.exec("INSERT INTO log VALUES (?, ?, ?, ?)", first * PARTS + index, last, this.#bytes, part);
    this.#noteStored({ first, lines, bytes }, last);
  }

  #extend(row: OpenRow, lines: EventLines, positions: number): void {
    const last = this.#stored + positions;
    const body = encoder.encode(encodeLines(lines));
    this.#bytes += body.byteLength - row.bytes;
    const update = "UPDATE log SET last_position = ?2, bytes_through = ?3, body = ?4 WHERE key = ?1";
    this.#sql.exec(update, row.first * PARTS, last, this.#bytes, body);
    this.#noteStored({ first: row.first, lines, bytes: body.byteLength }, last);
  }

  #noteStored(row: OpenRow, last: number): void {
    this.#stored = last;
    this.#ahead = [];
    const { shown, original } = row.lines;
    const hasRoom = row.bytes < (original === shown ? ROW_BYTES : DOUBLED_ROW_BYTES);
    // A row with no shown event has used up its position.
    this.#openRow = hasRoom && shown.length > 0 ? row : undefined;
  }

  #writeFrames(lines: string[], after: number, write: Write): void {
    for (const [offset, line] of lines.entries()) {
      const cursor = { incarnation: this.#incarnation, position: after + 1 + offset };
      writeFrame(write, cursor, () => this.#pages.writeEvent(line, write));
    }
  }

  #expand(lines: string[]): string[] {
    return lines.map((line) => this.#jsonOf(line));
  }

  #jsonOf(line: string): string {
    let json = "";
    this.#pages.writeEvent(line, (piece) => {
      json += piece;
    });
    return json;
  }

  #entryAt(position: number): Entry {
    if (position > this.#stored)
      return { first: this.#stored + 1, last: this.head, text: this.#ahead.join("\n") };
    const [tail] = this.#sql
      .exec<{ key: number; last: number; body: ArrayBuffer }>(
        "SELECT key, last_position AS last, body FROM log WHERE key < ? ORDER BY key DESC LIMIT 1",
        (position + 1) * PARTS,
      )
      .toArray();
    if (!tail) throw cursorExpired();
    const first = Math.floor(tail.key / PARTS);
    if (tail.body.byteLength === 0 && position > first) throw cursorExpired();
    const earlier =
      tail.key % PARTS === 0
        ? []
        : this.#sql.exec<{ body: ArrayBuffer }>(
            "SELECT body FROM log WHERE key >= ? AND key < ? ORDER BY key",
            first * PARTS,
            tail.key,
          );
    return { first, last: tail.last, text: joinParts([...earlier, tail]) };
  }
}

function isSmall({ shown, original }: EventLines): boolean {
  return [shown, original].every((lines) => lines.reduce((sum, line) => sum + line.length, 0) < ROW_BYTES);
}
