import { joinParts, mostPartsOf, PARTS, splitIntoParts } from "./parts.ts";

/** The numbers of a thread's documents. A run's job is `jobs` plus the run's number, and pages follow `pages`. */
export const Document = { header: 0, state: 1, checkpoint: 2, jobs: 1024, pages: 2 ** 40 };

/** Numbered texts of any size. */
export class Documents {
  readonly #sql: SqlStorage;
  /** The most rows that the header, the state and the checkpoint can have, once known. Most writes then need no DELETE. */
  readonly #mostRows = new Map<number, number>();

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  /** For a table that has just been made. */
  static empty(sql: SqlStorage): Documents {
    const documents = new Documents(sql);
    for (const document of [Document.header, Document.state, Document.checkpoint])
      documents.#noteRows(document, 0);
    return documents;
  }

  /** Empty if there is none. */
  read(document: number): string {
    if (this.#mostRows.get(document) === 0) return "";
    const query = "SELECT body FROM documents WHERE key >= ? AND key < ? ORDER BY key";
    const text = joinParts(
      this.#sql.exec<{ body: ArrayBuffer }>(query, document * PARTS, (document + 1) * PARTS),
    );
    this.#noteRows(document, mostPartsOf(text));
    return text;
  }

  /** With no text, it deletes the document. */
  write(document: number, text: string | undefined): void {
    const parts = text === undefined ? [] : splitIntoParts(text);
    let key = document * PARTS;
    for (const part of parts) this.#sql.exec("INSERT OR REPLACE INTO documents VALUES (?, ?)", key++, part);
    if (parts.length < (this.#mostRows.get(document) ?? PARTS))
      this.#sql.exec("DELETE FROM documents WHERE key >= ? AND key < ?", key, (document + 1) * PARTS);
    this.#noteRows(document, parts.length);
  }

  /** Reads one at a time the documents from `first` on, up to the first that is numbered `reach` or more. */
  readEach(first: number, reach: number, take: (text: string, document: number) => void): void {
    const rows = this.#sql.exec<{ key: number; body: ArrayBuffer }>(
      `SELECT key, body FROM documents
       WHERE key >= ? AND key < (SELECT min(key) FROM documents WHERE key >= ?) + ${PARTS} ORDER BY key`,
      first * PARTS,
      reach * PARTS,
    );
    let parts: { body: ArrayBuffer }[] = [];
    let document = first;
    for (const row of rows) {
      if (row.key % PARTS === 0 && parts.length > 0) {
        take(joinParts(parts), document);
        parts = [];
      }
      document = Math.floor(row.key / PARTS);
      parts.push(row);
    }
    if (parts.length > 0) take(joinParts(parts), document);
  }

  /** The bytes of each document from `first` up to `end`, in order. */
  sizes(first: number, end = Number.MAX_SAFE_INTEGER / PARTS): Map<number, number> {
    const query = "SELECT key, length(body) AS bytes FROM documents WHERE key >= ? AND key < ? ORDER BY key";
    const sizes = new Map<number, number>();
    for (const { key, bytes } of this.#sql.exec<{ key: number; bytes: number }>(
      query,
      first * PARTS,
      end * PARTS,
    )) {
      const document = Math.floor(key / PARTS);
      sizes.set(document, (sizes.get(document) ?? 0) + bytes);
    }
    return sizes;
  }

  get last(): number {
    return Math.floor(
      this.#sql.exec<{ key: number }>("SELECT max(key) AS key FROM documents").one().key / PARTS,
    );
  }

  #noteRows(document: number, count: number): void {
    if (document < Document.jobs) this.#mostRows.set(document, count);
  }
}
