import type { RunAgentInput } from "@ag-ui/core";
import type { Agent } from "../../config/agent.ts";
import type { InputGuard } from "../../guard/input-guard.ts";
import { redactAppInput } from "./app-input.ts";

/**
 * `guard.input` on a request for suggestions, which quotes the client's own copy of what the user typed. No user sent
 * it, so nobody could act on a refusal: a message that a run would be refused for is left out instead.
 */
export function guardSuggestionRequest(guard: InputGuard, sent: RunAgentInput, agent: Agent): RunAgentInput {
  const messages = sent.messages.flatMap((message) => {
    // The app's own prompt has the request's thread id.
    const isPrompt = message.id === sent.threadId;
    if (message.role !== "user") return isPrompt ? [] : message;
    const { value, rules } = guard.message(message);
    return guard.rejects && rules.length > 0 && !isPrompt ? [] : value;
  });
  return { ...redactAppInput(guard, sent, agent), messages };
}
