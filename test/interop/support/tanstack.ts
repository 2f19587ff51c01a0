import {
  chat,
  chatParamsFromRequestBody,
  mergeAgentTools,
  toolDefinition,
  toServerSentEventsResponse,
} from "@tanstack/ai";
import { createOpenaiChatCompletions } from "@tanstack/ai-openai";
import { z } from "zod";
import { httpAgent } from "../../support/deployment.ts";
import { startModel } from "./model.ts";

/** A TanStack AI agent with no store of its own, writing its own SSE. */
export async function startTanStack() {
  const model = await startModel();
  const payments = [];
  const adapter = createOpenaiChatCompletions("gpt-4o", "unused", { baseURL: model.url });
  const serverTools = [
    toolDefinition({ name: "get_balance", description: "Reads the balance", inputSchema: z.object({}) }).server(
      () => ({ balance: 120 }),
    ),
    toolDefinition({
      name: "send_payment",
      description: "Pays someone",
      inputSchema: z.object({ to: z.string(), amount: z.number() }),
      needsApproval: true,
    }).server((input) => {
      payments.push(input);
      return { sent: true };
    }),
  ];
  const server = await httpAgent(async (input, _send, response) => {
    const { messages, threadId, runId, parentRunId, resume, tools } = await chatParamsFromRequestBody(input);
    const events = chat({
      adapter,
      messages,
      threadId,
      runId,
      parentRunId,
      resume,
      tools: mergeAgentTools(serverTools, tools),
    });
    for await (const chunk of toServerSentEventsResponse(events).body) response.write(chunk);
    response.end();
  });
  return { ...server, model, payments };
}
