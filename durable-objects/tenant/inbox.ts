import type { Approval } from "../../src/wire/approvals.ts";
import type { Approver, InboxPage } from "../contracts.ts";

/** What one page may cost: the rows that it looks at, and the text that it returns. */
const PAGE = { rows: 2000, chars: 4 * 1024 * 1024 };

/** Who may decide a request: anyone with all the scopes of one list, who is not excluded. */
interface Audience {
  scopes: string[][];
  excluded: string[];
}

/** A tenant's open requests. They are copies: each thread stays the judge of its own. A decided one is deleted. */
export class Inbox {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  /** `place` orders a new request after all the others. A known one keeps its place. */
  put(approval: Approval, place: number): void {
    const audience: Audience = {
      scopes: approval.needs.map(({ scopes }) => scopes),
      excluded: [approval.requester, ...approval.votes.map(({ subject }) => subject)],
    };
    this.#sql.exec(
      `INSERT INTO inbox VALUES (?1, ?2, ?3, ?4, ?5)
       ON CONFLICT (id) DO UPDATE SET expires_at = ?3, audience = ?4, approval = ?5`,
      place,
      approval.id,
      Date.parse(approval.expiresAt),
      JSON.stringify(audience),
      JSON.stringify(approval),
    );
  }

  remove(id: string): void {
    this.#sql.exec("DELETE FROM inbox WHERE id = ?", id);
  }

  page(approver: Approver, after: number, limit: number, now: number): InboxPage {
    const rows = this.#sql.exec<{ place: number; expires_at: number; audience: string }>(
      "SELECT place, expires_at, audience FROM inbox WHERE place > ? ORDER BY place",
      after,
    );
    const places: number[] = [];
    const approvals: Approval[] = [];
    let chars = 0;
    for (const { place, expires_at, audience } of rows) {
      const isWanted = expires_at > now && includes(JSON.parse(audience), approver);
      const isFull = approvals.length === limit || chars >= PAGE.chars;
      if ((isWanted && isFull) || places.length === PAGE.rows)
        return { approvals, next: places.at(-1) ?? after };
      places.push(place);
      if (!isWanted) continue;
      const { approval } = this.#sql
        .exec<{ approval: string }>("SELECT approval FROM inbox WHERE place = ?", place)
        .one();
      chars += approval.length;
      approvals.push(JSON.parse(approval));
    }
    return { approvals, next: null };
  }
}

function includes({ scopes, excluded }: Audience, { subject, scopes: held }: Approver): boolean {
  return !excluded.includes(subject) && scopes.some((needed) => needed.every((scope) => held.includes(scope)));
}
