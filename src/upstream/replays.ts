import { EventType } from "@ag-ui/core";
import { member } from "../base/json.ts";
import { isRunOfThread } from "./ids.ts";

export interface ReplayListener {
  onValue(value: unknown): void;
  /** The requested run starts, so whatever was passed on before belonged to another. */
  onRequestedRun(): void;
}

/**
 * AG-UI lets an agent replay earlier runs before the requested one. But some agents answer under a run id
 * of their own, and must stream all the same. So a run under another id is passed on, unless the relay gave
 * out that id before, or the requested run starts in the bytes that have already arrived.
 */
export class Replays {
  /** Whether values are being read under another run id, so that the requested run may yet come. */
  isInOtherRun = false;

  readonly #ids: { threadId: string; runId: string };
  readonly #strict: boolean;
  readonly #roomChars: number;
  readonly #listener: ReplayListener;
  #phase: "unstarted" | "other" | "earlier" | "requested" = "unstarted";
  #otherHasEnded = false;
  #buffered: unknown[] = [];
  #bufferedChars = 0;

  constructor(
    ids: { threadId: string; runId: string },
    strict: boolean,
    roomChars: number,
    listener: ReplayListener,
  ) {
    this.#ids = ids;
    this.#strict = strict;
    this.#roomChars = roomChars;
    this.#listener = listener;
  }

  take(value: unknown, chars: number): void {
    if (this.#phase !== "requested") this.#follow(value);
    if (this.#phase === "requested" || this.#phase === "unstarted") {
      this.#listener.onValue(value);
      return;
    }
    this.#bufferedChars += chars;
    if (this.#phase === "other" || this.#bufferedChars <= this.#roomChars) this.#buffered.push(value);
    else this.#buffered = [];
  }

  /** Call it when the bytes that have arrived are all read. */
  pause(): void {
    if (this.#phase === "other") this.flush();
  }

  /** Passes on the buffered values, which turned out to be the agent's answer and no replay. */
  flush(): void {
    const buffered = this.#buffered;
    this.#buffered = [];
    if (buffered.length > 0) this.#bufferedChars = 0;
    for (const value of buffered) this.#listener.onValue(value);
  }

  #follow(value: unknown): void {
    const type = member(value, "type");
    if (type === EventType.RUN_FINISHED || type === EventType.RUN_ERROR) this.#otherHasEnded = true;
    if (type !== EventType.RUN_STARTED) return;
    const { threadId, runId } = this.#ids;
    const id = member(value, "runId");
    const isRequested = id === runId;
    // A replayed run that a crash cut off has no end.
    const wasReplay = this.#phase === "earlier" || (this.#phase === "other" && this.#otherHasEnded);
    if (wasReplay && (isRequested || this.#phase === "earlier")) {
      this.#buffered = [];
      this.#bufferedChars = 0;
      if (isRequested) this.#listener.onRequestedRun();
    }
    // A strict agent may not answer under another id, so for it any such run is a replay.
    const isEarlier = this.#strict || (typeof id === "string" && isRunOfThread(id, threadId));
    if (isRequested || isEarlier) this.flush();
    this.#phase = isRequested ? "requested" : isEarlier ? "earlier" : "other";
    this.#otherHasEnded = false;
    this.isInOtherRun = !isRequested;
  }
}
