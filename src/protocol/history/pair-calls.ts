import type { Message, ToolCall } from "@ag-ui/core";
import { callsOf, isPlaceholderResult } from "../tool-results.ts";
import { agentId } from "./ids.ts";
import { type Key, keyOf, Pairing } from "./pairing.ts";
import { pairResults } from "./sound.ts";
import { callSignature, wordsOf } from "./turns.ts";

export interface CallScope {
  isAccepted(message: Message): boolean;
  /** The id under which a stored call was last sent to the agent. */
  sentId(call: ToolCall): string;
  /** Whether this run made it. */
  isFreshCall(call: ToolCall): boolean;
  /** Whether the snapshot has an app's result from this run's input, and not its call. What follows is then newer. */
  followsInput: boolean;
}

/**
 * Matches a snapshot's calls with those that the turn has already. A missed match shows a payment twice, and a
 * false match hides one. So matching an earlier run's answered call takes more evidence than the rest, and most
 * of all if the snapshot does not cover the whole turn.
 */
export function pairCalls(
  snapshot: readonly Message[],
  stored: readonly Message[],
  coversTurn: boolean,
  scope: CallScope,
): Pairing<ToolCall> {
  const storedResults = pairResults(stored);
  const results = new Map([...pairResults(snapshot), ...storedResults]);
  const isOver = (call: ToolCall): boolean => storedResults.has(call) && !scope.isFreshCall(call);
  const candidates = stored
    .flatMap(callsOf)
    .filter((call) => coversTurn || !scope.followsInput || !isOver(call));
  const pairing = new Pairing(snapshot.flatMap(callsOf), candidates);

  const tool: Key<ToolCall> = (call) => call.function.name;
  const result: Key<ToolCall> = (call) => {
    const message = results.get(call);
    return message && keyOf(tool(call), wordsOf(message));
  };
  const standIn: Key<ToolCall> = (call) => {
    const message = results.get(call);
    return message && isPlaceholderResult(message) ? callSignature(call) : undefined;
  };
  const unlessOver =
    (key: Key<ToolCall>): Key<ToolCall> =>
    (call) =>
      isOver(call) ? undefined : key(call);
  const byIdAnd = (key: Key<ToolCall>, storedKey = key): void => {
    pairing.byFirst(
      both(({ id }) => id, key),
      both(scope.sentId, storedKey),
    );
    pairing.byFirst(
      both(({ id }) => agentId(id), key),
      both(({ id }) => agentId(id), storedKey),
    );
  };

  byIdAnd(callSignature);
  byIdAnd(result);
  byIdAnd(
    () => "",
    unlessOver(() => ""),
  );
  if (coversTurn) byIdAnd(tool);
  pairing.byFirst(both(callSignature, result)).byFirst(standIn, callSignature);
  if (!coversTurn) return pairing.byFirst(callSignature, unlessOver(callSignature));
  // The app ran the call as its approver edited it, and the agent may remember it as it was made.
  const appResult: Key<ToolCall> = (call) => {
    const message = storedResults.get(call);
    return message && scope.isAccepted(message) ? result(call) : undefined;
  };
  return pairing.byFirst(callSignature).byFirst(result, appResult);
}

function both(first: Key<ToolCall>, second: Key<ToolCall>): Key<ToolCall> {
  return (call) => {
    const parts = [first(call), second(call)];
    return parts.includes(undefined) ? undefined : keyOf(...parts);
  };
}
