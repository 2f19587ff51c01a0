// A TanStack AI agent behind the relay.
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import {
  chat,
  chatParamsFromRequestBody,
  mergeAgentTools,
  toolDefinition,
  toServerSentEventsResponse,
} from "@tanstack/ai";
import { openaiChatCompletions } from "@tanstack/ai-openai";
import { takeApproval } from "agui-relay/agent";
import { relayAgentListener } from "agui-relay/agent/node";
import { z } from "zod";

const { RELAY_URL = "http://127.0.0.1:8787", PORT = "8000" } = process.env;
const BALANCES = new Map([
  ["checking", 120],
  ["savings", 900],
]);

const getBalance = toolDefinition({
  name: "get_balance",
  description: "Read an account's balance.",
  inputSchema: z.object({ account: z.string() }),
}).server(({ account }) => {
  if (!BALANCES.has(account)) throw new Error(`No account is called ${account}`);
  return `Balance: ${BALANCES.get(account)}`;
});

const wait = toolDefinition({
  name: "wait",
  description: "Wait before checking again.",
  inputSchema: z.object({ seconds: z.number() }),
}).server(({ seconds }) => setTimeout(seconds * 1000, "Waited"));

const sendPayment = toolDefinition({
  name: "send_payment",
  description: "Pay someone.",
  inputSchema: z.object({ to: z.string(), amount: z.number() }),
  needsApproval: true,
}).server(async (payment) => {
  const approvers = payment.amount > 10_000 ? 1 : 0;
  if (!(await takeApproval({ tool: "send_payment", arguments: payment, approvers }))) return "Not approved";
  console.log(`Paid ${payment.amount} to ${payment.to}`);
  return "Sent";
});

async function run(request: Request): Promise<Response> {
  const { messages, threadId, runId, parentRunId, resume, tools } = await chatParamsFromRequestBody(
    await request.json(),
  );
  // The response aborts this when the run is stopped, which stops the model.
  const abortController = new AbortController();
  const events = chat({
    adapter: openaiChatCompletions("gpt-4o"),
    systemPrompts: ["Help with the user's bank accounts."],
    tools: mergeAgentTools([getBalance, wait, sendPayment], tools),
    messages,
    threadId,
    runId,
    abortController,
    // Without these two, no approval is accepted.
    parentRunId,
    resume,
  });
  return toServerSentEventsResponse(events, { abortController });
}

const relay = { keys: `${RELAY_URL}/.well-known/jwks.json`, audience: "agui-relay:agent:default" };
createServer(relayAgentListener(run, relay)).listen(Number(PORT), "127.0.0.1");
