import type { RunAccepted } from "../wire/runs.ts";
import { aborted, refusalOf } from "./error.ts";
import { DEFAULT_STALL_MS, type RelayOptions } from "./options.ts";
import { onAbort, onWake } from "./waiting.ts";

/** A connection that still brings bytes this long after its first counts as progress, even if it had no events. */
const STEADY_MS = 2000;

/** One try at a request or a stream, which ends when it falls silent. */
export class Attempt {
  // `declare` keeps a field with no first value out of the bundle, whose size is limited.
  declare stallMs: number;
  /** It brought something, so if it fails, the count towards `maxAttempts` starts again. */
  progressed = false;
  /** It was dropped because the network or the app returned, so the next need not wait. */
  woken = false;
  /** Asked just before a body leaves, since a stop may come while `token` waits for the network. */
  declare isStopped: (() => boolean) | undefined;
  readonly #options: RelayOptions;
  readonly #controller = new AbortController();
  readonly #expired: boolean;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #firstActiveAt: number | undefined;
  #lastActiveAt: number | undefined;

  constructor(options: RelayOptions, expired: boolean) {
    this.#options = options;
    this.stallMs = options.stallMs ?? DEFAULT_STALL_MS;
    this.#expired = expired;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  async run<T>(work: (attempt: Attempt) => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    const drop = (): void => this.#controller.abort();
    const unlink = onAbort(signal, drop);
    // A socket from before the network changed is dead, but would take `stallMs` to look it.
    const unwatch = onWake(this.#options, () => {
      this.woken = Date.now() - (this.#lastActiveAt ?? Date.now()) >= STEADY_MS;
      if (this.woken) drop();
    });
    this.#watch();
    try {
      // The app's `token` and `fetch` may ignore the signal.
      return await new Promise<T>((resolve, reject) => {
        onAbort(this.signal, () => reject(new Error("The connection stalled.")));
        work(this).then(resolve, reject);
      });
    } finally {
      clearTimeout(this.#timer);
      unlink();
      unwatch();
      drop();
    }
  }

  /** Notes that something arrived, if only a heartbeat, and restarts the stall timer. */
  touch(): void {
    this.#lastActiveAt = Date.now();
    this.#firstActiveAt ??= this.#lastActiveAt;
    this.progressed ||= this.#lastActiveAt - this.#firstActiveAt >= STEADY_MS;
    this.#watch();
  }

  /** Sends a request with a fresh token. Throws unless it succeeds. */
  async request(
    method: string,
    url: string,
    body?: string | Blob,
    extra?: [string, string],
  ): Promise<Response> {
    const { token, credentials, fetch: send = fetch } = this.#options;
    const headers = new Headers(this.#options.headers);
    const bearer = await token?.({ expired: this.#expired });
    if (body && this.isStopped?.()) throw aborted();
    if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
    if (body) headers.set("Content-Type", "application/json");
    if (extra) headers.set(...extra);
    const response = await send(url, { method, body, headers, credentials, signal: this.signal });
    if (!response.ok) throw await refusalOf(response);
    this.#watch();
    return response;
  }

  /** Posts a run without asking for its stream. */
  async submit(url: string, body: string): Promise<RunAccepted> {
    const response = await this.request("POST", url, body, ["Prefer", "respond-async"]);
    // An agent itself would stream, and must not be sent the run again.
    if (response.status !== 202) throw await refusalOf(response);
    return response.json();
  }

  #watch(): void {
    clearTimeout(this.#timer);
    if (!this.signal.aborted) this.#timer = setTimeout(() => this.#controller.abort(), this.stallMs);
  }
}
