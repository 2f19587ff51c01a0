import { contentToText, type Message, type ToolCall } from "@ag-ui/core";
import { parseJson } from "../../base/json.ts";
import { callsOf } from "../tool-results.ts";
import { keyOf, Pairing } from "./pairing.ts";
import { soundArguments } from "./sound.ts";

export interface Turn {
  question: Message;
  /** All that follows, up to the next question. */
  body: Message[];
}

export interface Turns {
  /** What comes before the first question. */
  preamble: Message[];
  turns: Turn[];
}

export function splitTurns(messages: readonly Message[], isQuestion: (message: Message) => boolean): Turns {
  const split: Turns = { preamble: [], turns: [] };
  for (const message of messages) {
    if (isQuestion(message)) split.turns.push({ question: message, body: [] });
    else (split.turns.at(-1)?.body ?? split.preamble).push(message);
  }
  return split;
}

/** All that follows the last user message. */
export function afterLastQuestion(messages: readonly Message[]): Message[] {
  return messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1);
}

/** A message's words, however its agent stores parts and white space. */
export function wordsOf(message: Message): string {
  if (message.role === "activity") return "";
  return contentToText(message.content ?? "").replace(/\s+/g, "");
}

/** A call's tool and arguments, in the form that the agent is sent. */
export function callSignature({ function: call }: ToolCall): string {
  return keyOf(call.name, parseJson(soundArguments(call.arguments)));
}

/** Finds the thread's questions in a snapshot, which may have renumbered, reworded or left out any of them. */
export function findQuestions(snapshot: readonly Message[], stored: readonly Turn[]): Map<Message, Turn> {
  const restated = splitTurns(snapshot, ({ role }) => role === "user").turns;
  const id = ({ question }: Turn): string => question.id;
  // Most questions come back as they were, and their words need not be worked out.
  const asked = new Map(stored.map(({ question }) => [question.id, question.content]));
  const pairing = new Pairing(restated, stored).by(
    (turn) => (asked.get(id(turn)) === turn.question.content ? id(turn) : undefined),
    id,
  );
  const words = new Map(
    Object.values(pairing.rest)
      .flat()
      .map((turn) => [turn, wordsOf(turn.question)]),
  );
  pairing.by((turn) => keyOf(id(turn), words.get(turn)));
  const keepsIds = pairing.size > 0;

  // With the same words in the same order nothing is left out, however often a question repeats.
  const rest = pairing.rest;
  const isWhole =
    rest.restated.length === rest.stored.length &&
    rest.restated.every(
      (turn, index) => words.get(turn) === wordsOf(rest.stored[index]?.question ?? turn.question),
    );
  if (!isWhole) pairing.by(id);
  if (!isWhole) pairing.by((turn) => answerOf(turn) && keyOf(words.get(turn), answerOf(turn)));
  pairing.by((turn) => words.get(turn));
  pairReworded(pairing, restated, stored, keepsIds);

  return new Map(
    restated.flatMap((turn) => {
      const match = pairing.storedOf(turn);
      return match ? [[turn.question, match]] : [];
    }),
  );
}

function answerOf({ body }: Turn): string | undefined {
  const answer = body.find(({ role }) => role === "assistant");
  const tools = answer && callsOf(answer).map((call) => call.function.name);
  return answer && keyOf(wordsOf(answer), tools);
}

/**
 * An agent may wrap a user's message in context, or replace a photo with a caption. Such a message is matched
 * by its position, counted from the end. If a summary could be in that position too, its text must give more
 * evidence.
 */
function pairReworded(
  pairing: Pairing<Turn>,
  restated: readonly Turn[],
  stored: readonly Turn[],
  keepsIds: boolean,
): void {
  const places = new Map(stored.map((turn, index) => [turn, index]));
  const agentsOwn = new Set(
    stored.flatMap(({ body }) => body.filter(({ role }) => role === "user").map(wordsOf)),
  );
  const latest = stored.at(-1);
  const unpaired = restated.slice(restated.findLastIndex((turn) => pairing.storedOf(turn)) + 1);
  // The agent may go on to write user messages of its own.
  const wrapped = unpaired.findLast((turn) => latest && turn.body.length > 0 && isWrapped(turn, latest));
  if (latest && wrapped) pairing.join(wrapped, latest);

  let place = stored.length - 1;
  for (const turn of restated.toReversed()) {
    const candidate = stored[place];
    if (candidate && !pairing.storedOf(turn) && !agentsOwn.has(wordsOf(turn.question))) {
      const mayBeSummary = turn !== restated.at(-1) && (keepsIds || turn === restated[0]);
      const answersAlike =
        answerOf(turn) !== undefined &&
        answerOf(turn) === answerOf(candidate) &&
        (!keepsIds || turn.body[0]?.id === candidate.body[0]?.id);
      const endsEarlierTurn = lastWords(turn) !== undefined && lastWords(turn) === lastWords(stored[place - 1]);
      if (!(mayBeSummary || (keepsIds && endsEarlierTurn)) || answersAlike || isWrapped(turn, candidate))
        pairing.join(turn, candidate);
    }
    const match = pairing.storedOf(turn);
    if (match) place = (places.get(match) ?? 0) - 1;
  }
}

function lastWords(turn: Turn | undefined): string | undefined {
  const last = turn?.body.at(-1);
  return last && wordsOf(last);
}

/** A summary may quote a question too, but has no answer where the question had one. */
function isWrapped(restated: Turn, stored: Turn): boolean {
  const isAnswered = ({ body }: Turn): boolean => body.length > 0;
  return (
    wordsOf(restated.question).includes(wordsOf(stored.question)) &&
    (isAnswered(restated) || !isAnswered(stored))
  );
}
