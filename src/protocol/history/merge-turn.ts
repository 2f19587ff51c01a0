import type { Message, ToolCall } from "@ag-ui/core";
import { callsOf } from "../tool-results.ts";
import { agentId } from "./ids.ts";
import { type CallScope, pairCalls } from "./pair-calls.ts";
import { keyOf, Pairing } from "./pairing.ts";
import { pairResults } from "./sound.ts";
import { wordsOf } from "./turns.ts";

/** What merging one turn must know of the whole thread. */
export interface MergeScope extends CallScope {
  /** Whether the agent is still streaming it. */
  isOpen(message: Message): boolean;
  /** Whether this run made it. */
  isFresh(message: Message): boolean;
  /** The public id of a call outside the turn, or undefined if that call has its result already. */
  outsideCall(id: string): string | undefined;
  /** Notes the id by which the snapshot knows a call of the latest turn. */
  nameCall(id: string, name: string): void;
  /** Reserve an id that nothing else in the thread has. */
  newMessageId(id: string): string;
  newCallId(id: string): string;
}

/**
 * - `past`: an earlier turn. It keeps its ids, and whatever the snapshot leaves out.
 * - `current`: the snapshot has the latest question, so it has the last word on the answer.
 * - `tail`: the snapshot has no question, so it can only add to the latest turn.
 */
export type TurnKind = "past" | "current" | "tail";

/** One turn as the snapshot states it, under the ids that clients know, with what it left out put back. */
export function mergeTurn(
  stored: readonly Message[],
  snapshot: readonly Message[],
  kind: TurnKind,
  scope: MergeScope,
): Message[] {
  const restated = withPublicCallIds(snapshot, stored, kind, scope);
  const pairing = pairMessages(restated, stored, kind, scope);

  const restatedCalls = new Set(restated.flatMap(callsOf).map(({ id }) => id));
  const omittedCalls = (message: Message): ToolCall[] =>
    callsOf(message).filter(({ id }) => !restatedCalls.has(id));
  const superseded = kind === "current" ? supersededText(restated, stored, pairing, scope) : new Set();

  // Each message that was left out goes back behind the one that it followed.
  const following = new Map<Message | undefined, Message[]>();
  let anchor: Message | undefined;
  for (const message of stored) {
    const match = pairing.restatedOf(message);
    if (match) anchor = match;
    const rest = match ? undefined : remainder(message, omittedCalls(message), superseded.has(message));
    if (rest) following.set(anchor, [...(following.get(anchor) ?? []), rest]);
  }
  return [
    ...(following.get(undefined) ?? []),
    ...restated.flatMap((message) => {
      const match = pairing.storedOf(message);
      const merged = match
        ? update(match, message, omittedCalls(match), kind, scope)
        : { ...message, id: scope.newMessageId(message.id) };
      return [merged, ...(following.get(message) ?? [])];
    }),
  ];
}

/** Also drops a second result for one call, which is the agent's own copy of the first. */
function withPublicCallIds(
  snapshot: readonly Message[],
  stored: readonly Message[],
  kind: TurnKind,
  scope: MergeScope,
): Message[] {
  const calls = pairCalls(snapshot, stored, kind !== "tail", scope);
  const results = pairResults(stored);
  // The app ran this call, perhaps with the approver's edits, so the agent's version must not replace it.
  const isSettled = (call: ToolCall): boolean => {
    const result = results.get(call);
    return kind === "past" || (result !== undefined && scope.isAccepted(result));
  };
  const ids = new Map<string, string>();
  for (const call of stored.flatMap(callsOf))
    ids.set(agentId(call.id), call.id).set(scope.sentId(call), call.id);
  const answered = new Set<string>();
  const issued = new Set<string>();
  return snapshot.flatMap((message): Message | [] => {
    if (message.role === "tool") {
      const toolCallId = ids.get(message.toolCallId) ?? scope.outsideCall(message.toolCallId);
      if (toolCallId === undefined || answered.has(toolCallId)) return [];
      answered.add(toolCallId);
      return { ...message, toolCallId };
    }
    if (message.role !== "assistant" || !message.toolCalls) return message;
    const toolCalls = message.toolCalls.map((call) => {
      const match = calls.storedOf(call);
      const id = match?.id ?? scope.newCallId(call.id);
      ids.set(call.id, id);
      // Threads stored with an id twice in one turn have a result for each use.
      if (issued.has(id)) answered.delete(id);
      issued.add(id);
      if (match && kind !== "past" && call.id !== scope.sentId(match)) scope.nameCall(id, call.id);
      return { ...match, ...call, id, ...(match && isSettled(match) && { function: match.function }) };
    });
    return { ...message, toolCalls };
  });
}

function pairMessages(
  restated: Message[],
  stored: readonly Message[],
  kind: TurnKind,
  scope: MergeScope,
): Pairing<Message> {
  const words = new Map([...restated, ...stored].map((message) => [message, wordsOf(message)]));
  const said = (message: Message): string | undefined =>
    message.role !== "tool" && words.get(message) ? keyOf(message.role, words.get(message)) : undefined;
  const named = ({ id, role }: Message): string | undefined =>
    role === "tool" ? undefined : keyOf(role, agentId(id));
  const pairing = new Pairing(restated, stored)
    .by((message) => (message.role === "tool" ? message.toolCallId : undefined))
    .by((message) => keyOf(named(message) ?? message.id, said(message), callsOf(message)[0]?.id))
    .by((message) => callsOf(message)[0] && keyOf(callsOf(message)[0]?.id, said(message)))
    .by(said);
  const holders = new Map(
    stored.flatMap((message) => callsOf(message).map(({ id }) => [id, message] as const)),
  );
  for (const message of pairing.rest.restated) {
    for (const { id } of callsOf(message)) {
      const holder = holders.get(id);
      if (holder) pairing.join(message, holder);
    }
  }
  pairing.by(named);
  // The remaining messages differ in both id and text. They may replace only this run's messages, never an
  // earlier run's.
  const isText = (message: Message): boolean => said(message) !== undefined && callsOf(message).length === 0;
  const beforeCalls = new Set([...beforeLastCall(restated), ...beforeLastCall(stored)]);
  const place = (message: Message): string | undefined =>
    isText(message) ? keyOf(message.role, beforeCalls.has(message)) : undefined;
  const isReplaceable = (message: Message): boolean => {
    if (kind !== "tail") return kind === "past" || scope.isFresh(message);
    const own = words.get(message) ?? "";
    return scope.isFresh(message) && restated.some((other) => words.get(other)?.includes(own));
  };
  return pairing.by(place, (message) => (isReplaceable(message) ? place(message) : undefined));
}

function beforeLastCall(messages: readonly Message[]): Message[] {
  const last = messages.findLastIndex((message) => callsOf(message).length > 0);
  return messages.slice(0, Math.max(last, 0));
}

/** Streamed text that the snapshot's answer replaces: it includes that text, concludes it, or withdraws it. */
function supersededText(
  restated: Message[],
  stored: readonly Message[],
  pairing: Pairing<Message>,
  scope: MergeScope,
): Set<Message> {
  const answers = restated.filter((message) => message.role === "assistant" && wordsOf(message) !== "");
  const last = answers.at(-1);
  const match = last && pairing.storedOf(last);
  const answeredAt = match ? stored.indexOf(match) : -1;
  // A snapshot that stops short of a call is merely behind the stream.
  const isFinal = match && scope.isFresh(match) && stored.slice(answeredAt).flatMap(callsOf).length === 0;
  const said = answers.map(wordsOf).join("");
  return new Set(
    stored.filter(
      (message, index) =>
        message.role === "assistant" &&
        scope.isFresh(message) &&
        !scope.isOpen(message) &&
        (isFinal || index < answeredAt || said.includes(wordsOf(message))),
    ),
  );
}

function remainder(message: Message, toolCalls: ToolCall[], isSuperseded: boolean): Message | undefined {
  if (message.role !== "assistant") return message;
  const { toolCalls: all = [], content, ...rest } = message;
  if (!isSuperseded && toolCalls.length === all.length) return message;
  const text = content && !isSuperseded ? { content } : undefined;
  if (toolCalls.length > 0) return { ...rest, ...text, toolCalls };
  return text && { ...rest, ...text };
}

function update(
  stored: Message,
  restated: Message,
  omitted: ToolCall[],
  kind: TurnKind,
  scope: MergeScope,
): Message {
  if (scope.isAccepted(stored)) return stored;
  const isNamed = agentId(stored.id) === agentId(restated.id);
  // An agent with its own memory takes a message under any other id for a new one, so the latest turn gets its ids.
  const keepsId = isNamed || kind === "past" || scope.isOpen(stored) || restated.id === "";
  const id = keepsId ? stored.id : scope.newMessageId(restated.id);
  const keepsText = !restated.content || (!isNamed && (kind === "past" || scope.isOpen(stored)));
  if (restated.role !== "assistant" || stored.role !== "assistant")
    return { ...(keepsText ? stored : restated), id };
  // New calls go last, since the latest use of an id is the one that the agent means by it.
  const wasStored = ({ id }: ToolCall): boolean => callsOf(stored).some((call) => call.id === id);
  const stated = callsOf(restated);
  const toolCalls =
    omitted.length > 0
      ? [...stated.filter(wasStored), ...omitted, ...stated.filter((call) => !wasStored(call))]
      : stated;
  const content = (keepsText && stored.content) || restated.content;
  const encryptedValue = restated.encryptedValue ?? stored.encryptedValue;
  return {
    ...restated,
    id,
    ...(content === undefined ? {} : { content }),
    ...(encryptedValue === undefined ? {} : { encryptedValue }),
    ...(toolCalls.length > 0 ? { toolCalls } : {}),
  };
}
