import type { Message, MessagesSnapshotEvent } from "@ag-ui/core";
import { jsonEqual } from "../../base/json.ts";
import { isInstruction } from "../events.ts";
import type { Summary } from "../ledger.ts";
import { foldSnapshot } from "../snapshots.ts";
import { callsOf, keepResultsWithCalls } from "../tool-results.ts";
import { agentId, type CallNames, distinctId } from "./ids.ts";
import { type MergeScope, mergeTurn } from "./merge-turn.ts";
import { keyOf } from "./pairing.ts";
import { idsForAgent, isSupplied, pairResults } from "./sound.ts";
import { takeSummary } from "./summary.ts";
import { findQuestions, splitTurns, type Turn, wordsOf } from "./turns.ts";

export interface StoredThread
  extends Pick<MergeScope, "isAccepted" | "isOpen" | "isFresh" | "isFreshCall" | "nameCall"> {
  messages: readonly Message[];
  names: CallNames;
  /** Ids that a new message may not take, though the thread no longer holds them. */
  isRetired(id: string): boolean;
  /** Whether the agent first received it in this run. */
  isNews(message: Message): boolean;
}

export interface Merged {
  messages: readonly Message[];
  /** Set if the snapshot puts something of its own in place of older turns. */
  summary: Summary | undefined;
}

/**
 * Takes an agent's snapshot as its account of each turn that it covers. The official fold goes by ids alone,
 * which doubles the thread when an agent renumbers, and erases it when an agent leaves turns out.
 */
export function mergeSnapshot(thread: StoredThread, event: MessagesSnapshotEvent): Merged {
  const stored = withSnapshotsOwnKinds(thread, event);
  const { preamble, turns } = splitTurns(
    stored,
    (message) => message.role === "user" && thread.isAccepted(message),
  );
  const latest = turns.at(-1);
  const echoes = echoedResults(thread, event.messages);
  const scope = { ...scopeOf(thread, stored), followsInput: echoes.size > 0 };
  const storedActivities = new Set(stored.flatMap(({ id, role }) => (role === "activity" ? id : [])));
  const stated = keepResultsWithCalls(
    event.messages.filter(
      (message) => !isSupplied(message) && !echoes.has(message) && !storedActivities.has(message.id),
    ),
  );
  const questions = findQuestions(stated, turns);
  // Nothing may pass itself off as a message that the relay accepted.
  const accepted = new Set(stored.filter(thread.isAccepted).map(({ id }) => id));
  const snapshot = splitTurns(
    stated.filter((message) => questions.has(message) || message.role === "tool" || !accepted.has(message.id)),
    (message) => questions.has(message),
  );
  if (!latest) {
    return { messages: mergeTurn(preamble, snapshot.preamble, "current", scope), summary: undefined };
  }

  const bodies = new Map(snapshot.turns.map(({ question, body }) => [questions.get(question), body]));
  // Questions that came together have one answer, though the snapshot may hold only the first of them.
  const lastStated = turns.findLast((turn) => bodies.has(turn));
  if (lastStated && lastStated !== latest && lastStated.body.length === 0 && thread.isNews(lastStated.question))
    bodies.set(latest, bodies.get(lastStated) ?? []).set(lastStated, []);
  const first = turns.findIndex((turn) => bodies.has(turn));
  const lead = snapshot.preamble;
  const { summary, opening } = takeSummary(thread.messages, { preamble, turns }, lead, bodies);
  const mergeBody = (turn: Turn): Message[] => {
    if (first === -1 && turn === latest) return mergeTurn(turn.body, tailOf(lead, stored, turn), "tail", scope);
    const body = bodies.get(turn);
    if (!body || (turn !== latest && jsonEqual(body, turn.body))) return turn.body;
    return mergeTurn(turn.body, body, turn === latest ? "current" : "past", scope);
  };
  const messages = [
    ...mergeTurn(preamble, opening, "past", scope),
    ...turns.flatMap((turn) => [turn.question, ...mergeBody(turn)]),
  ];
  return { messages: keepResultsWithCalls(messages), summary };
}

/**
 * The results that the app sent with this run, if the snapshot begins with them. A call after them is a new
 * call.
 */
function echoedResults(thread: StoredThread, stated: readonly Message[]): Set<Message> {
  const news = new Set(thread.messages.filter((one) => one.role === "tool" && thread.isNews(one)).map(wordsOf));
  const end = stated.findIndex(({ role }) => role === "user" || role === "assistant");
  return new Set(
    stated.slice(0, Math.max(end, 0)).filter((one) => one.role === "tool" && news.has(wordsOf(one))),
  );
}

/**
 * Instructions and activities belong to no turn, so the snapshot changes them exactly as it would in the
 * official client.
 */
function withSnapshotsOwnKinds(thread: StoredThread, event: MessagesSnapshotEvent): Message[] {
  const isActivity = ({ role }: Message): boolean => role === "activity";
  const folded = foldSnapshot(thread.messages.filter(isActivity), {
    ...event,
    messages: event.messages.filter(isActivity),
  });
  const activities = new Map(folded.map((message) => [message.id, message]));
  return thread.messages.flatMap((message) => {
    if (isActivity(message)) return activities.get(message.id) ?? [];
    return isInstruction(message) && !thread.isOpen(message) ? [] : message;
  });
}

/** Of a snapshot that has none of the questions, the part that does not repeat earlier turns. */
function tailOf(snapshot: Message[], stored: readonly Message[], latest: Turn): Message[] {
  const gist = (message: Message): string =>
    keyOf(
      message.role,
      wordsOf(message),
      callsOf(message).map((call) => call.function),
    );
  const earlier = stored.slice(0, stored.indexOf(latest.question));
  const exact = new Set(earlier.map((message) => keyOf(agentId(message.id), gist(message))));
  const gists = new Set(earlier.map(gist));
  const lastAnswer = snapshot.findLastIndex(({ role }) => role === "assistant");
  const repeats = (message: Message, index: number): boolean =>
    exact.has(keyOf(agentId(message.id), gist(message))) ||
    (index < lastAnswer &&
      message.role === "assistant" &&
      callsOf(message).length === 0 &&
      gists.has(gist(message)));
  return snapshot.slice(snapshot.findLastIndex(repeats) + 1);
}

function scopeOf(thread: StoredThread, stored: readonly Message[]): Omit<MergeScope, "followsInput"> {
  const calls = stored.flatMap(callsOf);
  const sentIds = idsForAgent(calls, thread.names);
  const results = pairResults(stored);
  const bySentId = new Map(calls.map((call) => [sentIds.get(call), call]));
  const reserve = (taken: Set<string>, id: string, isRetired: (id: string) => boolean): string => {
    const free = distinctId(id, (candidate) => taken.has(candidate) || isRetired(candidate));
    taken.add(free);
    return free;
  };
  const messageIds = new Set(stored.map(({ id }) => id));
  const callIds = new Set(calls.map(({ id }) => id));
  return {
    ...thread,
    sentId: (call) => sentIds.get(call) ?? call.id,
    outsideCall(id) {
      const call = bySentId.get(id);
      return call && results.has(call) ? undefined : (call?.id ?? id);
    },
    newMessageId: (id) => reserve(messageIds, id, thread.isRetired),
    newCallId: (id) => reserve(callIds, id, () => false),
  };
}
