// The requests that have reached a thread to start a run, and do not yet wait for its mutex. They wait here, in order, for
// memory. A cancel or an erasure finds other requests by taking the mutex, and must withdraw these itself.
import { RelayError } from "../../src/base/errors.ts";
import type { Limits } from "../../src/config/limits.ts";
import { runCancelled, runStarted } from "../../src/protocol/catch-up.ts";
import { SSE_HEADERS, wholeFrames } from "../../src/protocol/framing.ts";
import { continueTrace } from "../../src/upstream/trace.ts";
import type { ThreadCommand } from "../contracts.ts";
import { outOfMemory } from "../memory-budget.ts";

const MOST_PLACES = 256;

/** One request's place in line. */
export interface Place {
  /** Aborted if the request is withdrawn. */
  signal: AbortSignal;
  /** Lets the next request go on, or throws if this one was withdrawn. Ask for the mutex before any other wait. */
  leave(): void;
}

interface Waiting {
  runId: string | undefined;
  withdrawal: AbortController;
  turn: PromiseWithResolvers<void>;
}

export class Line {
  #waiting: Waiting[] = [];
  /** The latest runs to have been withdrawn, so that a client's retry does not start one after all. */
  #withdrawn: string[] = [];

  /** Does `work` once all earlier requests have left. Resolves to undefined if this one is withdrawn before it has. */
  async join<Result>(
    runId: string | undefined,
    limits: Limits,
    work: (place: Place) => Promise<Result>,
  ): Promise<Result | undefined> {
    if (runId !== undefined && this.hasWithdrawn(runId)) return undefined;
    if (this.#waiting.length >= MOST_PLACES) throw outOfMemory(limits);
    const own = { runId, withdrawal: new AbortController(), turn: Promise.withResolvers<void>() };
    const { signal } = own.withdrawal;
    const leave = (): void => {
      signal.throwIfAborted();
      this.#remove([own]);
    };
    try {
      if (this.#waiting.push(own) > 1) await own.turn.promise;
      signal.throwIfAborted();
      return await work({ signal, leave });
    } catch (error) {
      if (signal.aborted) return undefined;
      throw error;
    } finally {
      this.#remove([own]);
    }
  }

  /** Withdraws the requests for one run, or with null all. Returns their runs' ids, where the edge has told them. */
  withdraw(runId: string | null): (string | undefined)[] {
    const matching = this.#waiting.filter((waiting) => runId === null || waiting.runId === runId);
    for (const { withdrawal, turn } of matching) {
      withdrawal.abort();
      turn.resolve();
    }
    this.#remove(matching);
    const runIds = matching.map((waiting) => waiting.runId);
    this.#withdrawn = [...this.#withdrawn, ...runIds.flatMap((id) => id ?? [])].slice(-MOST_PLACES);
    return runIds;
  }

  hasWithdrawn(runId: string): boolean {
    return this.#withdrawn.includes(runId);
  }

  #remove(gone: Waiting[]): void {
    this.#waiting = this.#waiting.filter((waiting) => !gone.includes(waiting));
    this.#waiting[0]?.turn.resolve();
  }
}

/** Nothing is stored of such a run, so there is no cursor to give. No client tries again after either answer. */
export function answerWithdrawn(command: ThreadCommand): Response {
  if (command.action !== "run" || command.runId === undefined || command.respondAsync)
    throw new RelayError("not_found", "The run was cancelled, or its thread erased, before it could start.", {
      details: { missing: "run" },
    });
  const { traceId } = continueTrace(command);
  const label = { threadId: command.address.threadId, runId: command.runId, traceId };
  return new Response(wholeFrames([runStarted(label), runCancelled(label)]), { headers: SSE_HEADERS });
}
