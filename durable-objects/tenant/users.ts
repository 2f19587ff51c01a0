export type ListedUser = { place: number; subject: string };

/**
 * The users who have threads, as their Owners have said. `since` is no later than when a user's oldest thread began,
 * and `visit_at` keeps the tenant's erasure from asking the same Owner again at once.
 */
export class Users {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  /** With null, the user has no thread any more. One who comes back gets a new place. */
  note(subject: string, since: number | null): void {
    if (since === null) this.#sql.exec("DELETE FROM users WHERE subject = ?", subject);
    else {
      // An insert that is ignored would still write a row, to use up a place.
      const query = `INSERT INTO users (subject, since) SELECT ?1, ?2
        WHERE NOT EXISTS (SELECT 1 FROM users WHERE subject = ?1)`;
      this.#sql.exec(query, subject, since);
    }
  }

  after(place: number, limit: number): ListedUser[] {
    const query = "SELECT place, subject FROM users WHERE place > ? ORDER BY place LIMIT ?";
    return this.#sql.exec<ListedUser>(query, place, limit).toArray();
  }

  /** How many may have a thread that had begun by then. */
  count(begunBy = Number.MAX_SAFE_INTEGER): number {
    return this.#sql.exec<{ n: number }>("SELECT count(*) AS n FROM users WHERE since <= ?", begunBy).one().n;
  }

  due(begunBy: number, now: number, limit: number): ListedUser[] {
    const query = "SELECT place, subject FROM users WHERE since <= ? AND visit_at <= ? LIMIT ?";
    return this.#sql.exec<ListedUser>(query, begunBy, now, limit).toArray();
  }

  /** Null if nobody has a thread that had begun by then. */
  nextVisitAt(begunBy: number, now: number): number | null {
    // This spares reading every user while most have yet to be visited.
    if (this.due(begunBy, now, 1).length > 0) return now;
    const query = "SELECT min(visit_at) AS at FROM users WHERE since <= ?";
    return this.#sql.exec<{ at: number | null }>(query, begunBy).one().at;
  }

  postpone({ place }: ListedUser, visitAt: number): void {
    this.#sql.exec("UPDATE users SET visit_at = ? WHERE place = ?", visitAt, place);
  }

  /** Takes in an Owner's answer, which says nothing of a user who has left the list and come back since. */
  noteVisit({ place }: ListedUser, since: number | null, visitAt: number): void {
    if (since === null) this.#sql.exec("DELETE FROM users WHERE place = ?", place);
    else this.#sql.exec("UPDATE users SET since = ?, visit_at = ? WHERE place = ?", since, visitAt, place);
  }
}
