import type { ToolCall } from "@ag-ui/core";
import { isObject, type JsonObject, jsonEqual, member } from "../base/json.ts";
import { parseArguments } from "../protocol/assertion.ts";
import { agentId } from "../protocol/history/ids.ts";
import { contradictedKey } from "../protocol/shown-arguments.ts";
import { type Evidence, keyShownOtherwise, type Mention, readEvidence } from "./interrupt-evidence.ts";

/** A call that an interrupt turns out to be about. */
export interface Tie {
  id: string | undefined;
  name: string;
  arguments: string;
  /** False if only the interrupt tells of it: some frameworks stream a call once it is approved. */
  isStreamed: boolean;
}

export interface Question {
  /** The call that it names in `toolCallId`, if it does. */
  toolCallId: string | undefined;
  /** Where it may speak of a call. The first that does counts. */
  values: readonly unknown[];
}

export interface TieSources {
  /** The agent's own calls that have no result yet. */
  waiting: readonly ToolCall[];
  /** Ids of those that the user has refused, and that the agent has not made again. */
  refused: readonly string[];
  isGated(tool: string): boolean;
  isFrontend(tool: string): boolean;
  /**
   * Called when the question at `index` is not tied to `call`, because its value under `key` contradicts that
   * call.
   */
  onContradiction(index: number, call: ToolCall, key: string): void;
}

/**
 * For each of a run's interrupts, the calls that it is plainly about, if any. One that names a waiting call
 * needs no tie. No waiting call is given to two interrupts, or to one that shows the user something else.
 */
export function tieInterrupts(questions: readonly Question[], sources: TieSources): Tie[][] {
  const free = new Set(sources.waiting.filter(({ id }) => !questions.some((it) => it.toolCallId === id)));
  return questions.map(({ toolCallId, values }, index) => {
    if (sources.waiting.some(({ id }) => id === toolCallId)) return [];
    const found = values.map(readEvidence);
    const mentions = found.find((evidence) => evidence.mentions.length > 0)?.mentions ?? [];
    if (mentions.some(({ tool }) => tool && sources.isFrontend(tool.name))) return [];
    if (toolCallId !== undefined) return describedAs(toolCallId, mentions);

    // When an interrupt lists several ids, its values cannot be matched to any one call.
    const shown = mentions.length > 1 ? [] : values;
    const reports = (call: ToolCall, mention: Mention | undefined): boolean => {
      const key = conflictWith(call, mention, shown);
      if (key !== undefined) sources.onContradiction(index, call, key);
      return key !== undefined;
    };
    const misnames = (mention: Mention): boolean =>
      [...free].some((call) => agentId(call.id) === mention.id && reports(call, mention));
    if (mentions.some(misnames)) return [];

    const ties = mentions.map((mention) => takeMentioned(mention, free) ?? described(mention));
    const stands = (tie: Tie): boolean =>
      tie.isStreamed || tie.id !== undefined || sources.waiting.length === 0 || sources.isGated(tie.name);
    if (ties.every((tie) => tie !== undefined) && ties.some(stands)) return ties;
    const [mention] = mentions;
    const fits = (call: ToolCall): boolean => conflictWith(call, mention, shown) === undefined;
    const isAboutOthers = mentions.length > 1 || mention?.id !== undefined;
    const [only] = questions.length === 1 && sources.waiting.length === 1 ? sources.waiting : [];
    // A refused call often gets no result, and what the agent asks next is more likely "What instead?".
    const call = only && !sources.refused.includes(only.id) ? only : withArgumentsIn(found, [...free]);
    if (call && !isAboutOthers && fits(call) && free.delete(call)) return [streamed(call)];
    const [likeliest] = call ? [call] : [...free].some(fits) ? [] : free;
    if (likeliest) reports(likeliest, mention);
    return [];
  });
}

/** The key under which an interrupt shows something else than this call, if it does. */
function conflictWith(
  { function: call }: ToolCall,
  mention: Mention | undefined,
  values: readonly unknown[],
): string | undefined {
  const given = parseArguments(call.arguments);
  if (mention?.tool?.name === call.name) return contradictedKey(mention.tool.arguments, given);
  if (mention?.tool && !mention.mayBeDialog) return "tool";
  return (
    contradictedKey(mention?.tool?.arguments, given) ??
    values.map((value) => keyShownOtherwise(value, call.name, given)).find((key) => key !== undefined)
  );
}

function describedAs(id: string, [mention, ...others]: Mention[]): Tie[] {
  if (!mention || others.length > 0 || (mention.id ?? agentId(id)) !== agentId(id)) return [];
  const tie = described({ ...mention, id });
  return tie ? [tie] : [];
}

function takeMentioned({ id, tool }: Mention, free: Set<ToolCall>): Tie | undefined {
  const call =
    [...free].find((call) => agentId(call.id) === id) ??
    [...free].find(
      ({ function: made }) =>
        made.name === tool?.name && jsonEqual(parseArguments(made.arguments), tool.arguments),
    );
  return call && free.delete(call) ? streamed(call) : undefined;
}

/** The call whose arguments the interrupt shows, as in `interrupt({question: "Pay?", amount, to})`. */
function withArgumentsIn(found: Evidence[], calls: ToolCall[]): ToolCall | undefined {
  const objects = found.flatMap((evidence) => evidence.objects);
  const [first, ...others] = calls.filter((call) => {
    const given = parseArguments(call.function.arguments);
    const entries = isObject(given) ? Object.entries(given) : [];
    const shows = (object: JsonObject): boolean =>
      entries.every(([key, value]) => jsonEqual(member(object, key), value));
    return entries.length > 0 && objects.some(shows);
  });
  return others.every((other) => jsonEqual(other.function, first?.function)) ? first : undefined;
}

function streamed({ id, function: call }: ToolCall): Tie {
  return { id, name: call.name, arguments: call.arguments, isStreamed: true };
}

function described({ id, tool }: Mention): Tie | undefined {
  return tool && { id, name: tool.name, arguments: JSON.stringify(tool.arguments), isStreamed: false };
}
