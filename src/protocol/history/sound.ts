import { contentToText, type Message, type ToolCall, type ToolMessage } from "@ag-ui/core";
import { isObject, parseJson } from "../../base/json.ts";
import { callsOf } from "../tool-results.ts";
import { agentCallId, type CallNames } from "./ids.ts";

const SUPPLIED = "relay-unknown-";
const UNKNOWN = "This call was cut off and its outcome is unknown: it may or may not have run.";
export const NOT_APPROVED = "The user did not approve this call.";

export interface CallFates {
  /** Calls that will never get a result. Any other call without one is about to be resumed. */
  cutOff: ReadonlySet<string>;
  /** Calls whose approval was denied or withdrawn. */
  refused: ReadonlySet<string>;
  names: CallNames;
}

/**
 * The history as a model provider accepts it: every call has an object for arguments, an id of its own, and
 * one result directly after it. Nothing here is stored, so a real result that comes late still finds its call.
 */
export function soundHistory(messages: readonly Message[], { cutOff, refused, names }: CallFates): Message[] {
  const results = pairResults(messages);
  const ids = idsForAgent(messages.flatMap(callsOf), names);
  const latest = new Map(messages.flatMap(callsOf).map((call) => [call.id, call]));
  const isOpen = (call: ToolCall): boolean => !cutOff.has(call.id) && latest.get(call.id) === call;
  return messages.flatMap((message): Message[] => {
    if (message.role === "tool" || message.role === "activity") return [];
    if (message.role !== "assistant") return [message];
    const calls = callsOf(message);
    if (calls.length === 0) {
      const { toolCalls: _none, ...text } = message;
      return text.content || text.encryptedValue ? [text] : [];
    }
    const answers = calls.flatMap((call) => {
      const toolCallId = ids.get(call) ?? call.id;
      const result = results.get(call);
      if (result) return { ...result, toolCallId };
      return isOpen(call) ? [] : supplyResult(toolCallId, refused.has(call.id) ? NOT_APPROVED : UNKNOWN);
    });
    const toolCalls = calls.map((call) => ({
      ...call,
      id: ids.get(call) ?? call.id,
      function: { ...call.function, arguments: soundArguments(call.function.arguments) },
    }));
    return [{ ...message, toolCalls }, ...answers];
  });
}

/** The calls to give up on as a run starts: all that have no result, but for those its resume may concern. */
export function cutOffCalls(
  messages: readonly Message[],
  resumes: boolean,
  before: readonly string[],
): string[] {
  const results = pairResults(messages);
  const lastAnswer = messages.findLastIndex(({ role }) => role === "assistant");
  const turnStart = messages.findLastIndex(({ role }, index) => role === "user" && index < lastAnswer);
  const given = new Set(before);
  const waiting = new Set(
    (resumes ? messages.slice(turnStart + 1) : [])
      .flatMap(callsOf)
      .flatMap(({ id }) => (given.has(id) ? [] : id)),
  );
  return messages
    .flatMap(callsOf)
    .flatMap((call) => (results.has(call) || waiting.has(call.id) ? [] : call.id));
}

/** Whether this is the agent's echo of a result that `soundHistory` made up, under whatever id. */
export function isSupplied(message: Message): boolean {
  if (message.role !== "tool") return false;
  const text = contentToText(message.content);
  return message.id.startsWith(SUPPLIED) || text.includes(UNKNOWN) || text.includes(NOT_APPROVED);
}

function supplyResult(toolCallId: string, error: string): ToolMessage {
  return { id: SUPPLIED + toolCallId, role: "tool", toolCallId, content: JSON.stringify({ error }), error };
}

export function soundArguments(text: string): string {
  return isObject(parseJson(text)) ? text : "{}";
}

/** A result belongs to the nearest call before it that has its id and no result, or else to the next in its turn. */
export function pairResults(messages: readonly Message[]): Map<ToolCall, ToolMessage> {
  const paired = new Map<ToolCall, ToolMessage>();
  const waiting = new Map<string, ToolCall[]>();
  const early = new Map<string, ToolMessage>();
  for (const message of messages) {
    for (const call of callsOf(message)) {
      const namesakes = waiting.get(call.id) ?? [];
      const result = waiting.has(call.id) ? undefined : early.get(call.id);
      if (result) paired.set(call, result);
      else namesakes.push(call);
      waiting.set(call.id, namesakes);
    }
    if (message.role === "user") early.clear();
    if (message.role !== "tool") continue;
    const call = waiting.get(message.toolCallId)?.pop();
    if (call) paired.set(call, message);
    else if (!early.has(message.toolCallId)) early.set(message.toolCallId, message);
  }
  return paired;
}

/**
 * The latest use of an id keeps it, since that is the call which the agent may be waiting on. Earlier uses
 * get a suffix, in the characters that providers allow.
 */
export function idsForAgent(calls: readonly ToolCall[], names: CallNames): Map<ToolCall, string> {
  const uses = Map.groupBy(calls, ({ id }) => agentCallId(id, names));
  const ids = new Map<ToolCall, string>();
  for (const [id, namesakes] of uses) {
    let suffix = 0;
    for (const call of namesakes.slice(0, -1)) {
      do suffix++;
      while (uses.has(`${id}_${suffix}`));
      ids.set(call, `${id}_${suffix}`);
    }
    for (const call of namesakes.slice(-1)) ids.set(call, id);
  }
  return ids;
}
