import { USAGE_COUNTS } from "../../src/wire/tenant.ts";
import type { StoredUsage, UsageLine, UsageQuery } from "../contracts.ts";

const KEY = ["day", "agent", "provider", "model"] as const;
const LAST_DAY = Number.MAX_SAFE_INTEGER;
const SUMS = USAGE_COUNTS.map((count) => `min(total(${count}), ${Number.MAX_SAFE_INTEGER}) AS ${count}`);

/**
 * What a tenant has used. It is kept twice: by user, and summed over them. The sums are few rows however many users
 * there are, and they stay when the tenant's erasure deletes the rows that name someone.
 */
export class UsageTables {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  get oldestDay(): number | null {
    return this.#sql.exec<{ day: number | null }>("SELECT min(day) AS day FROM usage").one().day;
  }

  /** Notes that a sender's statement is being counted. False if it has been, since each sends them in order. */
  take(sender: string, number: number, day: number): boolean {
    const query = `INSERT INTO senders VALUES (?1, ?2, ?3)
      ON CONFLICT DO UPDATE SET counted = ?2, day = ?3 WHERE counted < ?2 RETURNING 1`;
    return this.#sql.exec(query, sender, number, day).toArray().length > 0;
  }

  /** With no user, it counts for the tenant alone. */
  add(line: UsageLine, user: string | undefined): void {
    const values = [...KEY.map((column) => line[column]), ...USAGE_COUNTS.map((count) => line[count] ?? 0)];
    this.#addTo("usage", KEY, values);
    if (user !== undefined) this.#addTo("user_usage", ["user", ...KEY], [user, ...values]);
  }

  tokensOn(day: number): number {
    const query = "SELECT total(totalTokens) AS tokens FROM usage WHERE day = ?";
    return this.#sql.exec<{ tokens: number }>(query, day).one().tokens;
  }

  /** `columns` are the relay's own names, never a request's text. */
  page({ columns, from, to, user, after, limit }: UsageQuery): StoredUsage[] {
    const isByUser = columns.includes("user");
    const needsUsers = isByUser || user !== undefined;
    // The plus sign keeps SQLite from the index on days, by which it would sort every user's rows for each page.
    const conditions: [string, ...SqlStorageValue[]][] = [
      [`${needsUsers ? "+" : ""}day BETWEEN ? AND ?`, from, to],
    ];
    if (user !== undefined) conditions.push(["user = ?", user]);
    else if (isByUser) {
      // Each user but the first gives the page a row, so no others need to be read.
      const first = after?.[0] ?? "";
      const users =
        "SELECT DISTINCT user FROM user_usage WHERE user >= ? AND +day BETWEEN ? AND ? ORDER BY user LIMIT ?";
      conditions.push([
        `user BETWEEN ? AND (SELECT max(user) FROM (${users}))`,
        first,
        first,
        from,
        to,
        limit + 1,
      ]);
    }
    if (after) conditions.push([`(${columns}) > (${after.map(() => "?")})`, ...after]);
    const query = `SELECT ${[...columns, ...SUMS]} FROM ${needsUsers ? "user_usage" : "usage"}
      WHERE ${conditions.map(([text]) => text).join(" AND ")}
      GROUP BY ${columns} ORDER BY ${columns} LIMIT ?`;
    const values = conditions.flatMap(([, ...bound]) => bound);
    return this.#sql.exec<StoredUsage>(query, ...values, limit).toArray();
  }

  /** Deletes up to `limit` rows that name a user, of days up to that one. Returns whether more may be left. */
  forgetUsers(limit: number, throughDay = LAST_DAY): boolean {
    return this.#delete("user_usage", ["user", ...KEY], throughDay, limit);
  }

  /** The sums go last, since the alarm goes by them. */
  trim(throughDay: number, limit: number): void {
    if (this.forgetUsers(limit, throughDay) || this.#delete("senders", ["sender"], throughDay, limit)) return;
    this.#delete("usage", KEY, throughDay, limit);
  }

  #addTo(table: string, key: readonly string[], values: SqlStorageValue[]): void {
    this.#sql.exec(
      `INSERT INTO ${table} (${[...key, ...USAGE_COUNTS]}) VALUES (${values.map(() => "?")})
       ON CONFLICT DO UPDATE SET ${USAGE_COUNTS.map((count) => `${count} = ${count} + excluded.${count}`)}`,
      ...values,
    );
  }

  #delete(table: string, key: readonly string[], throughDay: number, limit: number): boolean {
    const query = `DELETE FROM ${table} WHERE (${key}) IN (SELECT ${key} FROM ${table} WHERE day <= ? LIMIT ?) RETURNING 1`;
    return this.#sql.exec(query, throughDay, limit).toArray().length === limit;
  }
}
