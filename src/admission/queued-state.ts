// A stock client sends its whole state with every request, and during a run its copy is behind the thread's.
// These two steps keep the user's edits in a queued request, and nothing that would undo what a run wrote.
import { digestJson } from "../base/digest.ts";
import { isObject, type JsonObject, jsonEqual, member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import type { Conversation } from "../protocol/conversation.ts";

/** For each writable key of a queued request. */
export type StateDigests = Record<
  string,
  {
    sent: string;
    /** If the value is an edit, the values that it may replace. */
    replaces?: string[];
  }
>;

export interface StateHistory {
  current: unknown;
  /** As it was before the live run's agent wrote to it. */
  atOpening(): unknown;
  /** Of the runs in the queue, next first. */
  queued(): StateDigests[];
}

const digestOf = (state: unknown, key: string): string => digestJson([member(state, key)]);

/** Leaves out the values that the client only echoes, from the thread or from its own last queued request. */
export function stateToQueue(
  sent: unknown,
  agent: Agent,
  history: StateHistory,
): { state: JsonObject; digests: StateDigests } {
  const state = new Map(Object.entries(isObject(sent) ? sent : {}));
  const writable = agent.state.writable.filter((key) => state.has(key));
  const queued = writable.length > 0 ? history.queued() : [];
  let atOpening: unknown;
  const digests = writable.map((key): [string, StateDigests[string]] => {
    const [digest, current] = [digestOf(sent, key), digestOf(history.current, key)];
    const earlier = queued.flatMap((others) => (Object.hasOwn(others, key) && others[key]) || []);
    const isEcho = (): boolean => {
      if (digest === current || digest === earlier.at(-1)?.sent) return true;
      atOpening ??= history.atOpening();
      return jsonEqual(state.get(key), member(atOpening, key));
    };
    if (isEcho()) {
      state.delete(key);
      return [key, { sent: digest }];
    }
    const edits = earlier.filter(({ replaces }) => replaces).map((edit) => edit.sent);
    return [key, { sent: digest, replaces: [current, ...edits] }];
  });
  return { state: Object.fromEntries(state), digests: Object.fromEntries(digests) };
}

/** The edits that still apply when the run starts, and the keys that a run has written since they were made. */
export function stateToApply(
  queued: unknown,
  digests: StateDigests,
  { shown }: Conversation,
): { state: JsonObject; overtaken: string[] } {
  const state = new Map<string, unknown>();
  const overtaken: string[] = [];
  for (const [key, { replaces }] of Object.entries(digests)) {
    if (replaces?.includes(digestOf(shown.state, key))) state.set(key, member(queued, key));
    else if (replaces) overtaken.push(key);
  }
  return { state: Object.fromEntries(state), overtaken };
}
