import { MastraAgent } from "@ag-ui/mastra";
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { Memory } from "@mastra/memory";
import { z } from "zod";
import { httpAgent } from "../../support/deployment.ts";
import { startModel } from "./model.ts";

const payment = {
  id: "send_payment",
  description: "Pays someone",
  inputSchema: z.object({ to: z.string(), amount: z.number() }),
};

// Mastra has two ways to ask first, and its adapter reports them differently.
const PAYMENT_TOOLS = {
  requireApproval: (pay) =>
    createTool({ ...payment, requireApproval: true, execute: async (input) => pay(input) }),
  suspend: (pay) =>
    createTool({
      ...payment,
      suspendSchema: z.object({ message: z.string() }),
      resumeSchema: z.object({ approved: z.boolean() }),
      execute: async (input, { agent }) => {
        if (!agent.resumeData) return agent.suspend({ message: "Send it?" });
        return agent.resumeData.approved ? pay(input) : { sent: false };
      },
    }),
};

/** A Mastra agent with memory, behind Mastra's own AG-UI adapter. */
export async function startMastra(asking = "requireApproval") {
  const model = await startModel();
  const payments = [];
  const storage = new InMemoryStore();
  const bank = new Agent({
    id: "bank",
    name: "Bank",
    instructions: "Help with the account.",
    model: { id: "mock/model", url: model.url, apiKey: "unused" },
    memory: new Memory({ storage }),
    tools: {
      get_balance: createTool({
        id: "get_balance",
        description: "Reads the balance",
        inputSchema: z.object({}),
        execute: async () => ({ balance: 120 }),
      }),
      send_payment: PAYMENT_TOOLS[asking]((input) => {
        payments.push(input);
        return { sent: true };
      }),
    },
  });
  const mastra = new Mastra({ agents: { bank }, storage, logger: false });
  const server = await httpAgent(async (input, send, response) => {
    await new MastraAgent({ agent: mastra.getAgent("bank"), resourceId: input.threadId })
      .run(input)
      .forEach(send);
    response.end();
  });
  return { ...server, model, payments };
}
