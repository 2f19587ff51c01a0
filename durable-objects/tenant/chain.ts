import type { Head } from "../../src/protocol/receipts.ts";

/** Where the chain ends. It is stored apart from the receipts, since retention may delete them all. */
export type Tip = Pick<Head, "seq" | "hash" | "keys">;

const EMPTY_TIP: Tip = { seq: 0, hash: null, keys: [] };

export interface SignedReceipt {
  seq: number;
  jti: string;
  jws: string;
}

/** A tenant's stored receipts. */
export class Chain {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  get tip(): Tip {
    const [row] = this.#sql.exec<{ tip: string }>("SELECT tip FROM chain").toArray();
    return row ? JSON.parse(row.tip) : EMPTY_TIP;
  }

  set tip(tip: Tip) {
    this.#sql.exec("INSERT OR REPLACE INTO chain VALUES (0, ?)", JSON.stringify(tip));
  }

  get oldest(): { seq: number; storedAt: number } | undefined {
    const query = "SELECT seq, stored_at AS storedAt FROM receipts ORDER BY seq LIMIT 1";
    return this.#sql.exec<{ seq: number; storedAt: number }>(query).toArray()[0];
  }

  has(jti: string): boolean {
    return this.#sql.exec("SELECT 1 FROM receipts WHERE jti = ?", jti).toArray().length > 0;
  }

  append(receipts: readonly SignedReceipt[], tip: Tip, now: number): void {
    for (const { seq, jti, jws } of receipts)
      this.#sql.exec("INSERT INTO receipts VALUES (?, ?, ?, ?)", seq, jti, now, jws);
    this.tip = tip;
  }

  after(seq: number, limit: number): { seq: number; jws: string }[] {
    const query = "SELECT seq, jws FROM receipts WHERE seq > ? ORDER BY seq LIMIT ?";
    return this.#sql.exec<{ seq: number; jws: string }>(query, seq, limit).toArray();
  }

  /** Deletes up to `limit` that were stored by then, from the start only, so that what is left has no gap. */
  trim(storedBy: number, limit: number): void {
    const query = "SELECT seq, stored_at FROM receipts ORDER BY seq LIMIT ?";
    const oldest = this.#sql.exec<{ seq: number; stored_at: number }>(query, limit).toArray();
    const firstKept =
      oldest.find(({ stored_at }) => stored_at > storedBy)?.seq ?? (oldest.at(-1)?.seq ?? 0) + 1;
    this.#sql.exec("DELETE FROM receipts WHERE seq < ?", firstKept);
  }
}
