import type { Message, RunAgentInput, UserMessage } from "@ag-ui/core";
import { MAX_ID_CHARS } from "../config/limits.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { wordsOf } from "../protocol/history/turns.ts";

/**
 * Gives ids to messages that came without, as the .NET client's do. One that the thread already holds gets
 * its id there. A new one gets an id made from the run's, so that posting the run again repeats it.
 * `queued` gives the messages that wait in the thread's queue. `asStored` gives a message as the thread would store
 * it, which is how one that was redacted is known again.
 */
export function withMessageIds(
  input: RunAgentInput,
  conversation: Conversation | undefined,
  queued: () => Message[],
  asStored = (message: UserMessage): Message => message,
): RunAgentInput {
  if (input.messages.every(({ id }) => id !== "")) return input;
  const waiting = queued();
  const matches = matchStored(input.messages, [...(conversation?.shown.messages ?? []), ...waiting], asStored);
  const isKnown = (id: string): boolean =>
    conversation?.knowsMessage(id) || waiting.some((message) => message.id === id);
  const messages = input.messages.map((message, index) => {
    if (message.id !== "") return message;
    const made = `${input.runId.slice(0, MAX_ID_CHARS - 16).toWellFormed()}:${index}`;
    return { ...message, id: isKnown(made) ? made : (matches.get(message)?.id ?? made) };
  });
  return { ...input, messages };
}

function matchStored(
  sent: readonly Message[],
  stored: readonly Message[],
  asStored: (message: UserMessage) => Message,
): Map<Message, Message> {
  const places = new Map(stored.map(({ id }, index) => [id, index]));
  const words = stored.map(wordsOf);
  const asked = Map.groupBy(stored.keys(), (index) =>
    stored[index]?.role === "user" ? words[index] : undefined,
  );
  const turnStart = sent.findLastIndex(({ role }) => role === "assistant" || role === "tool") + 1;
  const matches = new Map<Message, Message>();
  let next = 0;
  let question = -1;
  /** Where the first question after `next` stands. */
  const nextQuestion = (): number => {
    for (question = Math.max(question, next); question < stored.length && stored[question]?.role !== "user"; )
      question++;
    return question;
  };
  const placeOf = (message: Message, index: number): number | undefined => {
    if (message.id !== "") return places.get(message.id);
    if (message.role !== "user") {
      // Clients join and split an answer's parts, so any of the turn's messages in that role will do.
      const offset = stored.slice(next, nextQuestion()).findIndex(({ role }) => role === message.role);
      return offset === -1 || message.role === "tool" ? undefined : next + offset;
    }
    const typed = wordsOf(message);
    const said = asked.has(typed) ? typed : wordsOf(asStored(message));
    if (index < turnStart) return asked.get(said)?.find((place) => place >= next);
    // Users repeat themselves, so the latest messages match stored ones only if their positions agree too.
    return words[nextQuestion()] === said ? nextQuestion() : undefined;
  };
  for (const [index, message] of sent.entries()) {
    const place = placeOf(message, index);
    const match = place === undefined ? undefined : stored[place];
    if (place === undefined || !match) continue;
    matches.set(message, match);
    next = Math.max(next, place + 1);
  }
  // A client that sends only its new turn may happen to repeat the thread's first words.
  const isLoneRepeat = turnStart === 0 && matches.size === sent.length && nextQuestion() < stored.length;
  return isLoneRepeat ? new Map() : matches;
}
