import type { Event } from "@ag-ui/core";
import type { Attempt } from "../attempt.ts";
import { hasCode, RelayClientError } from "../error.ts";
import { isTerminal, Splice } from "../splice.ts";
import { type Batch, readSse } from "../sse.ts";
import type { RuntimeRequest } from "./request.ts";

/** One answer to a run or a connect, read over as many connections as that takes. It may hold several runs. */
export class ResumedStream {
  readonly #request: RuntimeRequest;
  readonly #deliver: (events: Event[]) => void;
  /** Until its own run has ended, a run is read by posting it again, which the relay takes only once. */
  #post: [url: string, body: string] | undefined;
  #cursor: string | undefined;
  #splice = new Splice();
  #position: "start" | "inRun" | "betweenRuns" = "start";
  #wasEmpty = false;
  #hadExpired = false;

  constructor(url: string, body: string, request: RuntimeRequest, deliver: (events: Event[]) => void) {
    this.#request = request;
    this.#deliver = deliver;
    this.#post = request.action === "run" ? [url, body] : undefined;
  }

  /** Resolves once the relay has ended the stream, and throws if anything else did. */
  async read(attempt: Attempt, onOpen: () => void): Promise<void> {
    const response = await this.#open(attempt);
    onOpen();
    const take = (batch: Batch): boolean => this.#take(attempt, batch);
    await readSse(attempt, response, take);
    // A new thread's empty stream looks just like one that was cut before its first event, so it is asked for twice.
    if (this.#position === "start" && !this.#post && !this.#wasEmpty) {
      this.#wasEmpty = true;
      return this.read(attempt, onOpen);
    }
    if (this.#position === "inRun" || this.#post) throw new Error("The stream ended before the run did.");
  }

  async #open(attempt: Attempt): Promise<Response> {
    const cursor = this.#cursor;
    const [url, body] = this.#post ?? this.#request.connect(cursor);
    try {
      const response = await attempt.request("POST", url, body, cursor ? ["Last-Event-ID", cursor] : undefined);
      this.#hadExpired = false;
      return response;
    } catch (error) {
      if (hasCode(error, "token_expired")) {
        // The app's `headers` were asked again and gave nothing newer, so waiting would not help.
        if (this.#hadExpired)
          throw new RelayClientError({ code: "unauthenticated", message: error.message }, error);
        this.#hadExpired = true;
      }
      const isExpired = hasCode(error, "cursor_expired") && cursor !== undefined;
      // The relay has the run, but cannot restate it while a later one is live.
      const isPast = hasCode(error, "run_in_progress") && error.details.accepted;
      if (!isExpired && !isPast) throw error;
      this.#cursor = undefined;
      this.#post = undefined;
      this.#position = "start";
      return this.#open(attempt);
    }
  }

  #take(attempt: Attempt, { cursor, events }: Batch): boolean {
    // A dropped attempt may still hold bytes, which its successor will be sent again.
    if (attempt.signal.aborted) return true;
    attempt.progressed = true;
    this.#cursor = cursor;
    const last = events.at(-1);
    if (!last) return false;
    this.#deliver(this.#splice.pass(events));
    this.#position = isTerminal(last) ? "betweenRuns" : "inRun";
    if (isTerminal(last)) {
      this.#post = undefined;
      this.#splice = new Splice();
    }
    return false;
  }
}
