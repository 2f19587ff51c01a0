import type { Message, ToolCall } from "@ag-ui/core";
import { isInstruction } from "../events.ts";
import type { Summary } from "../ledger.ts";
import { callsOf } from "../tool-results.ts";
import { agentId } from "./ids.ts";
import { keyOf } from "./pairing.ts";
import { pairResults } from "./sound.ts";
import { callSignature, splitTurns, type Turn, type Turns, wordsOf } from "./turns.ts";

export interface Summarised {
  summary: Summary | undefined;
  /** What the snapshot says should come before the thread's first question. */
  opening: Message[];
}

/**
 * Finds what a snapshot has put in the place of turns that it leaves out, and takes that out of `bodies`.
 * `lead` is what it has before its first question.
 */
export function takeSummary(
  stored: readonly Message[],
  { preamble, turns }: Turns,
  lead: Message[],
  bodies: Map<Turn | undefined, Message[]>,
): Summarised {
  const gap = turns.findIndex((turn) => !bodies.has(turn));
  const end = turns.findIndex((turn, index) => index > gap && bodies.has(turn));
  const opening = gap === 0 ? [] : lead;
  if (gap === -1 || end === -1) return { summary: undefined, opening };
  const known = new Set(stored.map(wordsOf));
  const isNew = (message: Message): boolean => !known.has(wordsOf(message));
  const omitted = turns.slice(gap, end).flatMap(({ question, body }) => [question, ...body]);

  const [before, lastOmitted, next] = [turns[gap - 1], turns[end - 1], turns[end]];
  const summedUp = new Set([...marksOf(omitted).values()].flat());
  // A call that the omitted turns never made belongs in the thread, where users and the gate see it.
  const withoutNewCalls = (messages: Message[]): Message[] => {
    const marks = marksOf(messages);
    const isOld = (call: ToolCall): boolean => marks.get(call)?.some((mark) => summedUp.has(mark)) ?? false;
    const start = messages.findIndex((one) => !callsOf(one).every(isOld));
    if (start === -1) return messages;
    const rest = messages.slice(start);
    const signatures = new Set(rest.flatMap(callsOf).map(callSignature));
    if (next?.body.flatMap(callsOf).some((call) => signatures.has(callSignature(call))))
      bodies.set(next, [...rest, ...(bodies.get(next) ?? [])]);
    else bodies.set(lastOmitted, [...(lastOmitted?.body ?? []), ...rest]);
    return messages.slice(0, start);
  };

  if (before) {
    const body = bodies.get(before) ?? [];
    const start = body.findIndex((one) => one.role === "user" && isNew(one));
    if (start === -1) return { summary: undefined, opening };
    bodies.set(before, body.slice(0, start));
    const replaced = [...(start === 0 ? before.body : []), ...omitted];
    return { summary: summaryOf(withoutNewCalls(body.slice(start)), replaced), opening };
  }

  const own = withoutNewCalls(lead);
  // A system prompt may change in each run, as when it holds the time. So only an additional one can be a
  // summary.
  const prompts = splitTurns(stored, ({ role }) => role === "user").preamble.filter(isInstruction).length;
  const instructions = own.filter(isInstruction);
  const summarises = own.some((one) => isNew(one) && (!isInstruction(one) || instructions.length > prompts));
  if (summarises) return { summary: summaryOf(own, [...preamble, ...omitted]), opening };
  return { summary: undefined, opening: instructions };
}

/** What shows a call to be one that was made before: its tool and arguments, with its id or with its result. */
function marksOf(messages: readonly Message[]): Map<ToolCall, string[]> {
  const results = pairResults(messages);
  return new Map(
    messages.flatMap(callsOf).map((call) => {
      const result = results.get(call);
      return [
        call,
        [keyOf(callSignature(call), agentId(call.id)), keyOf(callSignature(call), [result && wordsOf(result)])],
      ];
    }),
  );
}

function summaryOf(messages: Message[], omitted: Message[]): Summary {
  return { messages, omitted: omitted.map(({ id }) => id) };
}
