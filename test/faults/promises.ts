import assert from "node:assert/strict";
import { sleep } from "../support/client.ts";

const promise = (number, text) => ({ number, title: `Promise ${number}`, text });

export const OWN_THREADS = promise(1, "Nobody reads or drives another's thread");
export const STORED_FIRST = promise(2, "Stored before sent");
export const EXACT_RECONNECT = promise(3, "Reconnecting is exact");
export const ONE_ENDING = promise(4, "Every run ends once");
export const ONE_APPROVAL = promise(5, "An approval reaches the agent at most once");
export const BUILT_INPUT = promise(6, "The agent sees only input that the relay built");
export const GUARDED_OUTPUT = promise(7, "Clients see only guarded output");
export const CLIENT_ACCEPTS = promise(8, "Whatever the relay sends, the official client accepts");

/** What the docs guarantee beyond the README's eight. */
const rule = (subject, text) => ({ title: `The rule on ${subject}`, text });

export const TRIMMING = rule("trimming", "A log past its limit loses its oldest events, and says so");
export const RUN_QUOTA = rule("concurrent runs", "A run holds one slot, for as long as it runs");
export const TOKEN_QUOTA = rule("tokens", "A run's tokens count exactly once");
export const USAGE = rule("usage", "A tenant counts each run and its tokens exactly once");
export const EXPIRY = rule("expiry", "An expired interrupt cannot be approved, and blocks nothing");
export const RETENTION = rule(
  "retention",
  "A thread is erased once it has been idle that long, and not before",
);
export const SUBAGENTS = rule("subagents", "Every client learns who ran, under whom, and how they ended");
export const QUEUE = rule("the queue", "A queued message is kept, and is sent once, in its turn");
export const REJOINING = rule(
  "rejoining",
  "A resumable agent's run outlasts cuts and resets, until it is stopped",
);
export const EAGER_DELIVERY = rule(
  "eager delivery",
  "A reset takes back only the last second of text, and its cursors expire",
);
export const RUN_HISTORY = rule(
  "statuses",
  "A thread's runs, and the list of threads, say how each run stands",
);
export const DECISIONS = rule(
  "decisions",
  "An answer or a vote that was acknowledged is kept, and the agent is told",
);
export const APPROVERS = rule(
  "approvers",
  "A call is approved once, by enough of the right people, for the arguments that they saw",
);
export const RECEIPTS = rule("receipts", "Each decision has one receipt, in a chain that verifies");
export const EVENTS = rule("events", "Each event is delivered at least once, under one id, with no content");
export const INBOX = rule("the inbox", "It comes to list just the requests that a person could decide");

/** Only ever spent on a failure, so it can be far more than a loaded machine needs. */
const PATIENCE_MS = 60_000;

export class Broken extends Error {
  constructor(promise, detail, options) {
    super(detail, options);
    this.promise = promise;
  }
}

export function must(promise, holds, otherwise) {
  if (!holds) throw new Broken(promise, otherwise);
}

export function mustEqual(promise, actual, expected, subject) {
  try {
    assert.deepEqual(actual, expected);
  } catch (error) {
    throw new Broken(promise, `${subject}. ${error.message}`);
  }
}

/** Waits for work that a promise says will succeed. */
export async function mustFinish(promise, subject, work) {
  const { promise: late, reject } = Promise.withResolvers();
  const timer = setTimeout(() => reject(new Error("it never happened")), PATIENCE_MS);
  try {
    return await Promise.race([work, late]);
  } catch (error) {
    throw error instanceof Broken
      ? error
      : new Broken(promise, `${subject}: ${error.message}`, { cause: error });
  } finally {
    clearTimeout(timer);
  }
}

export async function mustBecome(promise, subject, condition) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(1)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Broken(promise, `${subject}: it never happened`);
}
