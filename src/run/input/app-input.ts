import type { RunAgentInput, Tool } from "@ag-ui/core";
import { UI_PROPS } from "../../admission/generative-ui.ts";
import { isObject } from "../../base/json.ts";
import type { Agent } from "../../config/agent.ts";
import type { InputGuard } from "../../guard/input-guard.ts";

/** The relay acts on these itself. Answers and actions have guards of their own. */
const OWN_PROPS = ["relay", "command", ...UI_PROPS];

/**
 * Redacts context, properties and tools, even with `action: "reject"`. The app adds them to every request by itself,
 * so a refusal would ask the user for something that they cannot do.
 */
export function redactAppInput(guard: InputGuard, sent: RunAgentInput, agent: Agent): RunAgentInput {
  const text = (given: string): string => guard.text(given).value;
  const redactTool = (tool: Tool): Tool => ({
    ...tool,
    description: text(tool.description),
    ...(isObject(tool.parameters) && { parameters: guard.schema(tool.parameters).value }),
    ...(tool.metadata && { metadata: guard.object(tool.metadata).value }),
  });
  const props = Object.entries(isObject(sent.forwardedProps) ? sent.forwardedProps : {}).flatMap(
    ([key, value]) =>
      Object.entries(OWN_PROPS.includes(key) ? { [key]: value } : guard.object({ [key]: value }).value),
  );
  return {
    ...sent,
    context: sent.context.map(({ description, value }) => ({
      description: text(description),
      value: text(value),
    })),
    // Otherwise the agent gets the configuration's descriptions.
    tools: agent.tools === "client" ? sent.tools.map(redactTool) : sent.tools,
    forwardedProps: Object.fromEntries(props),
  };
}
