import type { Message, RunAgentInput } from "@ag-ui/core";
import { relayOption } from "../admission/input.ts";
import { hexDigest } from "../base/digest.ts";
import { isObject, member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { carriersOf } from "../protocol/a2ui/carriers.ts";
import { dialectOf } from "../upstream/dialects/index.ts";

/**
 * A model reads only messages, so it would never hear of a button in `forwardedProps`. If the client asks, the
 * admitted action is also told as A2UI's middleware tells it: as a call and its result. They are not stored.
 */
export function withActionLog(
  input: RunAgentInput,
  sent: RunAgentInput,
  agent: Agent,
  shown: readonly Message[],
): RunAgentInput {
  const action = member(member(input.forwardedProps, "a2uiAction"), "userAction");
  const isAsked = relayOption(sent, "logAction") === true;
  const readsOnlyPrompt = agent.history === "prompt" || dialectOf(agent).isPromptOnly;
  if (!isAsked || !isObject(action) || readsOnlyPrompt) return input;
  const { name, surfaceId, sourceComponentId, context } = action;
  // An agent that makes its own activities runs that middleware, and the model would hear of the button twice.
  if (isInActivity(String(surfaceId), shown)) return input;
  // Short, since some model providers take no call id of more than 40 characters.
  const id = `a2ui_${hexDigest(input.runId).slice(0, 24)}`;
  const log: Message[] = [
    {
      id: `${id}_call`,
      role: "assistant",
      content: "",
      toolCalls: [
        { id, type: "function", function: { name: "log_a2ui_event", arguments: JSON.stringify(action) } },
      ],
    },
    {
      id: `${id}_result`,
      role: "tool",
      toolCallId: id,
      content: `User performed action "${name}" on surface "${surfaceId}" (component: ${sourceComponentId}). Context: ${JSON.stringify(context)}`,
    },
  ];
  return { ...input, messages: [...input.messages, ...log] };
}

function isInActivity(surfaceId: string, shown: readonly Message[]): boolean {
  return shown.some(
    (message) =>
      message.role === "activity" && carriersOf(message, []).some(({ mayName }) => mayName(surfaceId)),
  );
}
