import { decodeBytes } from "../../src/base/base64.ts";
import type { Limits } from "../../src/config/limits.ts";
import type { InlineFile, StoredFile } from "../../src/protocol/files.ts";

/** A multiple of three, so that each chunk is base64 by itself. */
export const CHUNK_BYTES = 192 * 1024;
/** What an upload or a download holds in memory: a chunk, and the copy that is on its way. */
export const TRANSFER_BYTES = 2 * CHUNK_BYTES;
/** File `n` takes the keys from `n * CHUNKS` on. */
const CHUNKS = 2 ** 20;

export const FILE_TABLES = ["files", "file_chunks"];

/** A file, or an upload that is still arriving: then `id` is empty and `bytes` is 0. */
export interface FileRow extends StoredFile {
  number: number;
  /** When to delete it unless a message holds it. Null once one has been seen to. */
  checkAt: number | null;
}

/** A thread's files. The tables are made on first use, and have no version. Call what writes inside a transaction. */
export class FileTable {
  readonly #sql: SqlStorage;
  #loaded: Set<FileRow> | undefined;
  #exists = false;
  #lastNumber = 0;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  /** Whether the tables exist. The log may name a file that has been deleted since. */
  get wasUsed(): boolean {
    return this.#rows.size > 0 || this.#exists;
  }

  get bytes(): number {
    return [...this.#rows].reduce((sum, { bytes }) => sum + bytes, 0);
  }

  get nextCheckAt(): number {
    return Math.min(...[...this.#rows].flatMap(({ checkAt }) => checkAt ?? []));
  }

  list(): FileRow[] {
    return [...this.#rows];
  }

  find(id: string): FileRow | undefined {
    for (const row of this.#rows) if (row.id === id && id !== "") return row;
    return undefined;
  }

  has(row: FileRow): boolean {
    return this.#rows.has(row);
  }

  /** The limit that these would break. Those that are stored already take no room. */
  limitBrokenBy(files: readonly StoredFile[], limits: Limits): "threadFiles" | "threadFileBytes" | undefined {
    const added = files.filter(({ id }) => !this.find(id));
    if (added.length === 0) return undefined;
    if (this.list().filter(({ id }) => id !== "").length + added.length > limits.threadFiles)
      return "threadFiles";
    const total = added.reduce((sum, { bytes }) => sum + bytes, this.bytes);
    return total > limits.threadFileBytes ? "threadFileBytes" : undefined;
  }

  /** The bytes from `start` up to `end`. Throws if the file is deleted meanwhile. */
  *read({ id, bytes }: StoredFile, start = 0, end = bytes): Generator<Uint8Array> {
    for (let index = Math.floor(start / CHUNK_BYTES); index * CHUNK_BYTES < end; index++) {
      const key = (this.find(id)?.number ?? -1) * CHUNKS + index;
      const { body } = this.#sql
        .exec<{ body: ArrayBuffer }>("SELECT body FROM file_chunks WHERE key = ?", key)
        .one();
      const offset = index * CHUNK_BYTES;
      yield new Uint8Array(body).subarray(Math.max(start - offset, 0), end - offset);
    }
  }

  put({ base64, ...file }: InlineFile, checkAt: number | null): void {
    const bytes = this.find(file.id) ? undefined : decodeBytes(base64);
    if (!bytes) return;
    const row = this.begin(file, checkAt);
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES)
      this.writeChunk(row, start / CHUNK_BYTES, bytes.subarray(start, start + CHUNK_BYTES));
  }

  begin(file: StoredFile, checkAt: number | null): FileRow {
    if (!this.wasUsed)
      this.#sql.exec(
        `CREATE TABLE files (
           number INTEGER PRIMARY KEY, id TEXT NOT NULL, mime_type TEXT NOT NULL, bytes INTEGER NOT NULL, check_at INTEGER
         );
         CREATE TABLE file_chunks (key INTEGER PRIMARY KEY, body BLOB NOT NULL);`,
      );
    this.#exists = true;
    const row = { ...file, number: ++this.#lastNumber, checkAt };
    this.#rows.add(row);
    this.amend(row, {});
    return row;
  }

  writeChunk({ number }: FileRow, index: number, chunk: Uint8Array): void {
    this.#sql.exec("INSERT INTO file_chunks VALUES (?, ?)", number * CHUNKS + index, chunk);
  }

  amend(row: FileRow, change: Partial<FileRow>): void {
    const { number, id, mimeType, bytes, checkAt } = Object.assign(row, change);
    this.#sql.exec("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", number, id, mimeType, bytes, checkAt);
  }

  remove(row: FileRow): void {
    if (!this.#rows.delete(row)) return;
    const { number } = row;
    this.#sql.exec("DELETE FROM files WHERE number = ?", number);
    this.#sql.exec(
      "DELETE FROM file_chunks WHERE key >= ? AND key < ?",
      number * CHUNKS,
      (number + 1) * CHUNKS,
    );
  }

  /** The thread has been erased, and nothing that is still under way may reach the files of its next life. */
  forget(): void {
    this.#loaded = new Set();
  }

  get #rows(): Set<FileRow> {
    if (this.#loaded) return this.#loaded;
    this.#exists = this.#sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'files'").toArray().length > 0;
    // No upload outlives its object, so one that is unfinished now is due for deletion.
    const query = `SELECT number, id, mime_type AS mimeType, bytes, iif(id = '', ?, check_at) AS checkAt
                   FROM files ORDER BY number`;
    const rows = this.#exists
      ? this.#sql.exec<FileRow & Record<string, SqlStorageValue>>(query, Date.now()).toArray()
      : [];
    this.#lastNumber = rows.at(-1)?.number ?? 0;
    this.#loaded = new Set(rows);
    return this.#loaded;
  }
}
