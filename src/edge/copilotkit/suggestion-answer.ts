import { type Event, EventType, type Message } from "@ag-ui/core";
import { z } from "zod";
import { parseJson } from "../../base/json.ts";
import type { Filters } from "../../guard/filters.ts";
import { callsOf } from "../../protocol/tool-results.ts";
import { SUGGEST_TOOL } from "./suggestion-prompt.ts";

export const SUGGESTION_CHARS = { title: 256, message: 4096 };

const argumentsSchema = z.object({
  suggestions: z.array(
    z.object({
      title: z.string().max(SUGGESTION_CHARS.title),
      message: z.string().max(SUGGESTION_CHARS.message),
    }),
  ),
});

/**
 * The agent's last sound call of the tool, written anew, or nothing if it made none. Whatever else the
 * agent sent stays behind: a snapshot would remove the message by which CopilotKit finds the call.
 */
export function suggestionEvents(
  shown: readonly Message[],
  most: number,
  filters: Filters,
): Event[] | undefined {
  const offered = shown
    .flatMap(callsOf)
    .filter((call) => call.function.name === SUGGEST_TOOL.name)
    .flatMap((call) => argumentsSchema.safeParse(parseJson(call.function.arguments)).data ?? [])
    .at(-1);
  if (!offered) return undefined;
  // A frontend call is guarded as data that must stay exact. These strings are displayed, so they are prose too.
  const filter = filters.at("text");
  const suggestions = offered.suggestions
    .slice(0, most)
    .map(({ title, message }) => ({ title: filter.prose(title), message: filter.prose(message) }));
  const toolCallId = crypto.randomUUID();
  return [
    { type: EventType.TOOL_CALL_START, toolCallId, toolCallName: SUGGEST_TOOL.name },
    { type: EventType.TOOL_CALL_ARGS, toolCallId, delta: JSON.stringify({ suggestions }) },
    { type: EventType.TOOL_CALL_END, toolCallId },
  ];
}
