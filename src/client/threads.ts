import type { ThreadStatus } from "../wire/run-status.ts";
import type { RunPage, RunState } from "../wire/runs.ts";
import type { ThreadChange } from "../wire/thread-change.ts";
import type { Thread, ThreadPage, ThreadSummary, Ticket } from "../wire/threads.ts";
import { hasCode } from "./error.ts";
import { type Endpoint, query, threadsUrl, threadUrl } from "./options.ts";
import { requestJson } from "./retry.ts";

/** The thread routes. All are idempotent, so all are retried. */
export class Threads {
  readonly #endpoint: Endpoint;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** Most recently updated first. `status` is that of a thread's latest run to have started. */
  list(
    filter: { limit?: number; page?: string; archived?: boolean; status?: ThreadStatus } = {},
  ): Promise<ThreadPage> {
    return requestJson(this.#endpoint, "GET", threadsUrl(this.#endpoint.url) + query(filter));
  }

  /** Undefined if there is no such thread. */
  get(threadId: string): Promise<Thread | undefined> {
    return unlessAbsent(requestJson(this.#endpoint, "GET", this.#url(threadId)));
  }

  /** The thread's runs, last posted first. Undefined if there is no such thread. */
  runs(threadId: string, paging: { limit?: number; page?: string } = {}): Promise<RunPage | undefined> {
    return unlessAbsent(requestJson(this.#endpoint, "GET", `${this.#url(threadId)}/runs${query(paging)}`));
  }

  update(threadId: string, changes: ThreadChange): Promise<ThreadSummary> {
    return requestJson(this.#endpoint, "PATCH", this.#url(threadId), JSON.stringify(changes));
  }

  /** An absent thread is no error: an attempt whose answer was lost may have erased it. */
  async delete(threadId: string): Promise<void> {
    await unlessAbsent(requestJson(this.#endpoint, "DELETE", this.#url(threadId)));
  }

  /** Undefined if there is no such run. */
  cancel(threadId: string, runId: string): Promise<RunState | undefined> {
    return unlessAbsent(
      requestJson(this.#endpoint, "POST", `${this.#url(threadId)}/runs/${encodeURIComponent(runId)}/cancel`),
    );
  }

  /** Lets `EventSource` or a WebSocket, which send no headers, open the thread's events. */
  async ticket(threadId: string): Promise<string> {
    return (await requestJson<Ticket>(this.#endpoint, "POST", `${this.#url(threadId)}/tickets`)).ticket;
  }

  #url(threadId: string): string {
    return threadUrl(this.#endpoint, threadId);
  }
}

export function unlessAbsent<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    // Otherwise the route or the agent is missing, and the thread may well exist.
    if (hasCode(error, "not_found") && error.details.missing) return undefined;
    throw error;
  });
}
