import { resultWithin } from "../base/deadline.ts";
import { RunFailure } from "../base/errors.ts";
import { citeLimit, type Limits } from "../config/limits.ts";
import { notRejoined, whyNotRejoined, whyRefused, whyUnreachable } from "./diagnosis.ts";
import { noteAnswer } from "./last-answers.ts";
import { type AgentHttpRequest, type AgentRun, rejoinRequest } from "./request.ts";
import { backOff, isRetryable, NOT_SIGNED, saysResumable, send } from "./send.ts";

/** How much of a refusal's body is read for its cause, and how long that may take. */
const REFUSAL = { bytes: 64, ms: 500 };
/** A connection that brings no frame and ends sooner than this did not follow a run that is still going. */
const BRIEF_MS = 1000;
/** How long a cancel leaves a POST open, to learn from its headers whether hanging up will stop the run. */
const LATE_ANSWER_MS = 2000;
const NEVER = Number.POSITIVE_INFINITY;

export type CallEnd =
  /** The body ended cleanly, or stayed open past the reader's `finishDeadline`. */
  | { cause: "body" | "deadline"; isEventStream: boolean }
  | { cause: "failure"; failure: unknown }
  | { cause: "cancel" };

interface Loss {
  at: number;
  by: "cut" | "reset";
  /** Why the latest GET failed. */
  trouble?: string | undefined;
}

/** What takes the agent's bytes: a `RunPipeline`. */
export interface AnswerReader {
  /** Throws to end the call. */
  feed(bytes: Uint8Array, now: number): void;
  makeRepeatable(): void;
  /** Forgets a frame that has only partly arrived. The next must be the one after `lastFrameId`. */
  restartAtFrame(): void;
  /** 0 before the first frame, and undefined if the agent did not number its latest. */
  readonly lastFrameId: number | undefined;
  /** Whether the agent's latest frame is a RUN_FINISHED, which some agents send after each model call. */
  readonly hasFinished: boolean;
  /** Defined if the agent's latest frame ended its run: when to stop waiting for its body to end too. */
  readonly finishDeadline: number | undefined;
}

export interface CallOptions {
  /** When the run started, which a call that rejoins it comes later than. Default: now. */
  startedAt?: number;
  /** Whether the agent was resumable before, if that is known, so that a cancel ahead of its answer reaches it. */
  wasResumable?: boolean | undefined;
  /** The POST's headers have come. Reading waits for this. */
  onAnswer?(isResumable: boolean): Promise<void> | undefined;
  /** Follows each `feed`. It may throw to end the call, or return a promise to pause it. */
  afterBytes?(bytes: Uint8Array): Promise<void> | undefined;
  /** A shorter time than `limits.runMs`, and what to say when it is up. */
  timeLimit?: { ms: number; message: string };
}

/**
 * Reads one run from an agent to its end, within the run's time limits. The POST is never repeated, since one that
 * failed cannot be told from one that was delivered. A resumable agent's run is rejoined with a GET instead.
 */
export class AgentCall {
  /** Whether the agent may be going on with a run that nobody reads. Send it `stopAgentRun` then. */
  needsStop = false;
  /** Whether the agent was streaming an unfinished run when the call ended, and so had that run for certain. */
  wasConnected = false;
  /**
   * Set by a cancel ahead of the answer of an agent of which nothing is known. Resolves once the call has hung up,
   * to what `needsStop` could not say.
   */
  needsLateStop: Promise<boolean> | undefined;

  readonly #run: AgentRun;
  readonly #reader: AnswerReader;
  readonly #options: CallOptions;
  readonly #startedAt: number;
  readonly #ended = Promise.withResolvers<CallEnd>();
  #hasEnded = false;
  #isResumable = false;
  #connection = new AbortController();
  #pendingAnswer: Promise<Response> | undefined;
  #body: ReadableStreamDefaultReader<Uint8Array> | undefined;
  /** When the agent last sent something of its own accord, and when the connection last showed any life. */
  #heardAt: number | undefined;
  #aliveAt = NEVER;
  /** While the relay reads nothing, it cannot tell whether the agent is silent. */
  #isPaused = false;
  /** Set from the loss of a connection until a GET is accepted. */
  #loss: Loss | undefined;
  #rejoinedAt = 0;
  #timer: { id: ReturnType<typeof setTimeout>; at: number } | undefined;

  constructor(run: AgentRun, reader: AnswerReader, options: CallOptions = {}) {
    this.#run = run;
    this.#reader = reader;
    this.#options = options;
    this.#startedAt = options.startedAt ?? Date.now();
  }

  /** Starts the run. `prepare` gives its requests, of which the last is answered with its events. */
  post(prepare: () => Promise<AgentHttpRequest[]>): Promise<CallEnd> {
    return this.#drive(async () => {
      // Not held in a variable, so that a whole transcript's body is not kept for as long as the run lasts.
      const response = await prepare().then((requests) => this.#postAll(requests));
      if (response) await this.#readAnswer(response);
    });
  }

  /** Reads from its first frame a run that a resumable agent was given before the relay was reset. */
  rejoin(prepare: () => Promise<void>): Promise<CallEnd> {
    this.#heardAt = Date.now();
    this.#isResumable = true;
    this.needsStop = true;
    this.#reader.makeRepeatable();
    return this.#drive(() => prepare().then(() => this.#rejoinUntilEnd("reset")));
  }

  /** Hangs up, at once or by `needsLateStop`. The reader gets nothing more. */
  cancel(): void {
    if (this.#hasEnded) return;
    if (this.#pendingAnswer && this.#options.wasResumable === undefined)
      this.needsLateStop = resultWithin(this.#pendingAnswer, LATE_ANSWER_MS)
        .then((answer) => answer !== undefined && saysResumable(answer))
        .finally(() => this.#hangUp());
    this.#end({ cause: "cancel" });
  }

  /** The result does not wait for `work`, so a service that ignores an abort cannot hold a run past its limits. */
  #drive(work: () => Promise<void>): Promise<CallEnd> {
    this.#watch();
    work().catch((failure: unknown) => {
      this.#end({ cause: "failure", failure });
    });
    return this.#ended.promise;
  }

  async #postAll(requests: AgentHttpRequest[]): Promise<Response | undefined> {
    const { agent } = this.#run;
    let response: Response | undefined;
    for (const request of requests) {
      await response?.body?.cancel();
      if (this.#hasEnded) return undefined;
      this.needsStop = this.#options.wasResumable ?? false;
      this.#pendingAnswer = send(agent, request, this.#connection.signal);
      response = await this.#pendingAnswer.catch(() => {
        throw new RunFailure("upstream_unavailable", whyUnreachable(agent.service ? undefined : request.url));
      });
      this.#pendingAnswer = undefined;
      noteAnswer(agent, response);
    }
    return response;
  }

  async #readAnswer(response: Response): Promise<void> {
    this.#body = response.body?.getReader();
    if (this.#hasEnded) return this.#hangUp();
    this.#isResumable = saysResumable(response);
    this.needsStop = this.#isResumable;
    if (!response.ok) {
      const { service, url } = this.#run.agent;
      const cause = whyRefused(response.status, await startOf(this.#body), service ? undefined : url);
      throw new RunFailure("upstream_unavailable", cause);
    }
    if (this.#isResumable) this.#reader.makeRepeatable();
    await this.#options.onAnswer?.(this.#isResumable);
    this.#heardAt = Date.now();
    const closed = await this.#readBody();
    // A proxy may close a connection cleanly in the middle of a run.
    if (closed && (this.#isComplete || !this.#canRejoin))
      return this.#endOfBody(/^text\/event-stream/i.test(response.headers.get("Content-Type") ?? ""));
    await this.#rejoinUntilEnd("cut", closed);
  }

  async #rejoinUntilEnd(by: "cut" | "reset", wasClosed = false): Promise<void> {
    let closed = wasClosed;
    const reader = this.#reader;
    let loss: Loss = { at: Date.now(), by };
    let emptyAnswers = 0;
    for (let failures = 0; !this.#hasEnded; ) {
      this.#hangUp();
      if (!this.#canRejoin)
        throw new RunFailure(
          "upstream_truncated",
          "The connection to the agent was lost before the run finished.",
        );
      // A close after a RUN_FINISHED that leaves a call unanswered is most likely the end. One GET checks that.
      const isLikelyOver = closed && reader.hasFinished;
      this.#loss = loss;
      reader.restartAtFrame();
      const from = reader.lastFrameId;
      if (failures++ > 0) await backOff(failures - 1);
      const reconnecting = this.#reconnect(from, loss);
      if (!(await (isLikelyOver ? reconnecting.catch(() => false) : reconnecting))) {
        if (isLikelyOver) return this.#endOfBody(true);
        continue;
      }

      this.#loss = undefined;
      this.#rejoinedAt = Date.now();
      closed = await this.#readBody();
      const wasIdle = reader.lastFrameId === from && Date.now() - this.#rejoinedAt < BRIEF_MS;
      // One answer with nothing new may be a proxy's doing. Two mean that the agent has no more.
      emptyAnswers = closed && wasIdle ? emptyAnswers + 1 : 0;
      const isOver = closed && (this.#isComplete || (wasIdle && reader.hasFinished));
      if (isOver) this.needsStop = false;
      if (isOver || emptyAnswers === 2) return this.#endOfBody(true);
      if (wasIdle) continue;
      loss = { at: Date.now(), by: "cut" };
      failures = 0;
    }
  }

  /** False if it is worth trying again. */
  async #reconnect(from: number | undefined, loss: Loss): Promise<boolean> {
    if (this.#hasEnded) return false;
    this.#connection = new AbortController();
    this.#aliveAt = Date.now();
    this.#watch();
    const { signal } = this.#connection;
    const request = await rejoinRequest(this.#run, "GET", from).catch(() => undefined);
    const response =
      request && !signal.aborted
        ? await send(this.#run.agent, request, signal).catch(() => undefined)
        : undefined;
    loss.trouble = request ? response && `The agent answered with HTTP ${response.status}.` : NOT_SIGNED;
    this.#body = response?.body?.getReader();
    if (signal.aborted) this.#hangUp();
    if (!response || signal.aborted || isRetryable(response.status)) return false;
    if (response.status === 404) this.needsStop = false;
    // Whatever else answers at that URL, such as a server that was deployed without its kit, has not got the run.
    if (response.status !== 200 || !saysResumable(response))
      throw notRejoined(loss.by, whyNotRejoined(response.status));
    loss.trouble = "The agent's answers broke off before their first event.";
    return true;
  }

  /** Resolves to whether the agent closed the body, which it did not if the connection broke or was given up. */
  async #readBody(): Promise<boolean> {
    const body = this.#body;
    const { signal } = this.#connection;
    // A GET is greeted with a comment, which must not make a silent agent seem to have spoken.
    let isGreeting = this.#rejoinedAt > 0;
    this.#aliveAt = Date.now();
    while (body) {
      this.#watch();
      let chunk: { done: true } | { done: false; value: Uint8Array };
      try {
        chunk = await body.read();
      } catch {
        return false;
      }
      if (signal.aborted) return false;
      if (chunk.done) break;
      const before = isGreeting && this.#reader.lastFrameId;
      this.#reader.feed(chunk.value, Date.now());
      const pause = this.#options.afterBytes?.(chunk.value);
      this.#isPaused = pause !== undefined;
      if (pause) await pause;
      this.#isPaused = false;
      this.#aliveAt = Date.now();
      if (pause || !isGreeting || before !== this.#reader.lastFrameId) this.#heardAt = this.#aliveAt;
      isGreeting = false;
    }
    return true;
  }

  get #isComplete(): boolean {
    return this.#reader.finishDeadline !== undefined;
  }

  get #canRejoin(): boolean {
    return this.#isResumable && this.#reader.lastFrameId !== undefined;
  }

  #endOfBody(isEventStream: boolean): void {
    if (!this.#hasEnded) this.needsStop &&= !this.#isComplete;
    this.#hangUp();
    this.#end({ cause: "body", isEventStream });
  }

  #end(end: CallEnd): void {
    if (!this.#hasEnded)
      this.wasConnected = this.#isResumable && !this.#loss && this.#aliveAt !== NEVER && !this.#isComplete;
    this.#hasEnded = true;
    if (this.#timer) clearTimeout(this.#timer.id);
    if (!this.needsLateStop) this.#hangUp();
    this.#ended.resolve(end);
  }

  #hangUp(): void {
    this.#aliveAt = NEVER;
    this.#body?.cancel().catch(() => {});
    this.#connection.abort();
  }

  /** Keeps one timer, moved only when a deadline comes closer, so that a token costs no timer of its own. */
  #watch(): void {
    if (this.#hasEnded) return;
    const { limits } = this.#run.agent;
    const { timeLimit } = this.#options;
    const now = Date.now();
    const loss = this.#loss;
    const quiet = this.#heardAt === undefined ? "connectMs" : "silenceMs";
    const quietUntil = this.#isPaused ? NEVER : (this.#heardAt ?? this.#startedAt) + limits[quiet];
    const runsUntil = this.#startedAt + Math.min(limits.runMs, timeLimit?.ms ?? NEVER);
    const lostUntil = loss ? loss.at + limits.rejoinMs : NEVER;
    // More may be on its way to a connection that was only just made.
    const finishAt = loss
      ? NEVER
      : Math.max(this.#reader.finishDeadline ?? NEVER, this.#rejoinedAt + limits.finishGraceMs);
    // A connection can die without either end being told.
    const stalledAt = this.#canRejoin && !this.#isPaused ? this.#aliveAt + limits.rejoinAfterMs : NEVER;
    const at = Math.min(finishAt, lostUntil, quietUntil, runsUntil, stalledAt);

    // Most calls end here. Bundlers name each function below as it is made, which would cost more than all of the above.
    if (at > now) {
      this.#wakeAt(at);
      return;
    }
    const fail = (failure: RunFailure): void => this.#end({ cause: "failure", failure });
    const timeOut = (message: string): void => fail(new RunFailure("upstream_timeout", message));
    if (at === finishAt) this.#end({ cause: "deadline", isEventStream: true });
    else if (loss && at === lostUntil) fail(notRejoined(loss.by, whyGivenUp(loss, limits)));
    else if (at === quietUntil) timeOut(`The agent was silent for ${citeLimit(limits, quiet)}.`);
    else if (at === runsUntil && timeLimit && timeLimit.ms < limits.runMs) timeOut(timeLimit.message);
    else if (at === runsUntil) timeOut(`The agent ran past ${citeLimit(limits, "runMs")}.`);
    else {
      this.#hangUp();
      this.#watch();
    }
  }

  #wakeAt(at: number): void {
    if (this.#timer && this.#timer.at <= at) return;
    if (this.#timer) clearTimeout(this.#timer.id);
    const wake = (): void => {
      this.#timer = undefined;
      this.#watch();
    };
    this.#timer = { id: setTimeout(wake, at - Date.now()), at };
  }
}

function whyGivenUp({ trouble = "The agent could not be reached." }: Loss, limits: Limits): string {
  return `${trouble} The relay tried for ${citeLimit(limits, "rejoinMs")}.`;
}

async function startOf(body: ReadableStreamDefaultReader<Uint8Array> | undefined): Promise<string> {
  const chunk = await resultWithin(body?.read(), REFUSAL.ms);
  return new TextDecoder().decode(chunk?.value?.subarray(0, REFUSAL.bytes) ?? new Uint8Array());
}
