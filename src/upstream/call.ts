import { withDeadline } from "../base/deadline.ts";
import { RunFailure } from "../base/errors.ts";
import type { Agent } from "../config/agent.ts";
import { citeLimit } from "../config/limits.ts";
import { whyRefused, whyUnreachable } from "./diagnosis.ts";
import type { AgentHttpRequest } from "./request.ts";

/** How much of a refusal's body is read for its cause, and how long that may take. */
const REFUSAL = { bytes: 64, ms: 500 };

export interface CallEnd {
  /** The body ended cleanly, or the listener's own deadline came. */
  cause: "body" | "deadline";
  isEventStream: boolean;
}

export interface CallListener {
  /** Returns a promise if reading should pause until it settles. */
  onBytes(bytes: Uint8Array): Promise<void> | undefined;
  onEnd(end: CallEnd): void;
  /** Also gets whatever `onBytes` throws. */
  onFailure(failure: unknown): void;
  /** When to stop waiting for more, if sooner than the limits say. */
  deadline(): number | undefined;
}

/**
 * One request to an agent, read to its end within the run's time limits. It is never retried: a
 * request that failed cannot be told from one that was delivered.
 */
export class AgentCall {
  readonly #agent: Agent;
  readonly #listener: CallListener;
  readonly #abort = new AbortController();
  readonly #startedAt = Date.now();
  #receivedAt: number | undefined;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #timer: { id: ReturnType<typeof setTimeout>; at: number } | undefined;

  constructor(agent: Agent, listener: CallListener) {
    this.#agent = agent;
    this.#listener = listener;
  }

  async run(prepare: () => Promise<AgentHttpRequest[]>): Promise<void> {
    this.#watch();
    try {
      const response = await prepare().then((requests) => this.#sendAll(requests));
      if (response) await this.#read(response);
    } catch (failure) {
      this.#conclude(() => this.#listener.onFailure(failure));
    }
  }

  /** Hangs up. The listener hears nothing more. */
  stop(): void {
    if (this.#timer) clearTimeout(this.#timer.id);
    this.#reader?.cancel().catch(() => {});
    this.#abort.abort();
  }

  get #stopped(): boolean {
    return this.#abort.signal.aborted;
  }

  /** Apart from the reading, so that a whole transcript's body is not held for as long as the run lasts. */
  async #sendAll(requests: AgentHttpRequest[]): Promise<Response | undefined> {
    let response: Response | undefined;
    for (const request of requests) {
      await response?.body?.cancel();
      if (this.#stopped) return undefined;
      response = await this.#send(request);
    }
    return response;
  }

  async #send({ url = "https://agent.invalid/", init }: AgentHttpRequest): Promise<Response> {
    const { service } = this.#agent;
    // Following a redirect would hand the agent's credentials to whoever it names.
    const request = new Request(url, { ...init, redirect: "manual", signal: this.#abort.signal });
    try {
      return await (service ? service.fetch(request) : fetch(request));
    } catch {
      throw new RunFailure("upstream_unavailable", whyUnreachable(service ? undefined : url));
    }
  }

  async #read(response: Response): Promise<void> {
    const reader = response.body?.getReader();
    this.#reader = reader;
    if (this.#stopped) return this.stop();
    if (!response.ok) {
      const { service, url } = this.#agent;
      const cause = whyRefused(response.status, await startOf(reader), service ? undefined : url);
      throw new RunFailure("upstream_unavailable", cause);
    }
    while (reader) {
      this.#receivedAt = Date.now();
      this.#watch();
      const chunk = await reader.read().catch(connectionLost);
      if (chunk.done || this.#stopped) break;
      this.#receivedAt = Date.now();
      const pause = this.#listener.onBytes(chunk.value);
      if (pause) await pause;
    }
    const isEventStream = /^text\/event-stream/i.test(response.headers.get("Content-Type") ?? "");
    this.#conclude(() => this.#listener.onEnd({ cause: "body", isEventStream }));
  }

  #conclude(tell: () => void): void {
    if (this.#stopped) return;
    this.stop();
    tell();
  }

  /** Keeps one timer, moved only when a deadline comes closer, so that a token costs no timer of its own. */
  #watch(): void {
    if (this.#stopped) return;
    const { limits } = this.#agent;
    const quiet = this.#receivedAt === undefined ? "connectMs" : "silenceMs";
    const quietUntil = (this.#receivedAt ?? this.#startedAt) + limits[quiet];
    const own = this.#listener.deadline() ?? Number.POSITIVE_INFINITY;
    const at = Math.min(own, quietUntil, this.#startedAt + limits.runMs);
    if (at <= Date.now()) {
      const cause =
        at === quietUntil
          ? `was silent for ${citeLimit(limits, quiet)}`
          : `ran past ${citeLimit(limits, "runMs")}`;
      const timeout = new RunFailure("upstream_timeout", `The agent ${cause}.`);
      this.#conclude(() =>
        at === own
          ? this.#listener.onEnd({ cause: "deadline", isEventStream: true })
          : this.#listener.onFailure(timeout),
      );
    } else if (!this.#timer || at < this.#timer.at) {
      if (this.#timer) clearTimeout(this.#timer.id);
      const wake = (): void => {
        this.#timer = undefined;
        this.#watch();
      };
      this.#timer = { id: setTimeout(wake, at - Date.now()), at };
    }
  }
}

async function startOf(reader: ReadableStreamDefaultReader<Uint8Array> | undefined): Promise<string> {
  const chunk = await withDeadline(reader?.read(), REFUSAL.ms, () => new Error("late")).catch(() => undefined);
  return new TextDecoder().decode(chunk?.value?.subarray(0, REFUSAL.bytes) ?? new Uint8Array());
}

function connectionLost(): never {
  throw new RunFailure("upstream_truncated", "The connection to the agent was lost before the run finished.");
}
