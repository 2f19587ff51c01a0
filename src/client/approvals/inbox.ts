import type { Approval, ApprovalPage, Ballot, VoteAccepted } from "../../wire/approvals.ts";
import { RelayClientError } from "../error.ts";
import { query, type RelayOptions } from "../options.ts";
import { requestJson } from "../retry.ts";

export interface InboxConfig extends RelayOptions {
  /** The relay's, without `/v1`: `https://relay.example`. */
  url: string;
}

/**
 * Other people's requests that this user may decide. Every call is safe to repeat, so all are retried.
 *
 * @example
 * const inbox = new Inbox({ url: "https://relay.example", token });
 * const { approvals } = await inbox.list();
 * await inbox.decide(approvals[0], "deny", "Ask for an invoice first.");
 */
export class Inbox {
  readonly #options: RelayOptions;
  readonly #url: string;

  constructor({ url, ...options }: InboxConfig) {
    if (/\/v1(\/agents\/[^/]+|\/approvals)?\/?$/.test(url)) {
      const message = "Inbox takes the relay's url, without /v1 and what follows it.";
      throw new RelayClientError({ code: "bad_options", message });
    }
    this.#options = options;
    this.#url = `${url.replace(/\/$/, "")}/v1/approvals`;
  }

  /** Oldest first. It may lag a moment behind `get`. */
  list(paging: { limit?: number; page?: string } = {}): Promise<ApprovalPage> {
    return requestJson(this.#options, "GET", this.#url + query(paging));
  }

  /** Rejects with `interrupt_spent` or `interrupt_expired` if it has ended: `details.decision` says how. */
  get(id: string): Promise<Approval> {
    return requestJson(this.#options, "GET", this.#urlOf(id));
  }

  /** Pass the request that the user was shown. Rejects with `approval_changed` if its call has been edited since. */
  decide(
    { id, argumentsSha256 }: Pick<Approval, "id" | "argumentsSha256">,
    decision: Ballot["decision"],
    comment?: string,
  ): Promise<VoteAccepted> {
    const ballot: Ballot = { decision, argumentsSha256, comment };
    return requestJson(this.#options, "POST", this.#urlOf(id), JSON.stringify(ballot));
  }

  #urlOf(id: string): string {
    return `${this.#url}/${encodeURIComponent(id)}`;
  }
}
