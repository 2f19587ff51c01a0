import { describe, expect, it } from "vitest";
import { Client, officialFold, refusal } from "../support/client.ts";
import { answer, direct, lines, reload, resumeWith, say } from "./support/chat.ts";
import { PAYMENT } from "./support/model.ts";
import { relayFor } from "./support/relay.ts";
import { startTanStack } from "./support/tanstack.ts";

/** The request that approves a payment. TanStack AI wants the interrupted run named in it. */
async function approvalFrom(stock) {
  const parentRunId = crypto.randomUUID();
  await say(stock, "Pay Ada", { runId: parentRunId });
  const resume = resumeWith(stock, { approved: true });
  return { messages: stock.messages, tools: [], context: [], parentRunId, resume };
}

describe("a TanStack AI agent without the relay", () => {
  const rawClient = (agent) => new Client((_path, init) => fetch(agent.url, init));

  it("runs a tool twice for one approval", async () => {
    const agent = await startTanStack();
    const approval = await approvalFrom(direct(agent));
    await rawClient(agent).run(approval);
    await rawClient(agent).run(approval);
    expect(agent.payments).toEqual([PAYMENT, PAYMENT]);
  });

  it("sends a server-tool run that the official client rejects", async () => {
    const agent = await startTanStack();
    await expect(say(direct(agent), "What is my balance?")).rejects.toThrow(/already finished/);
  });

  it("sends a resumed run that the official client rejects", async () => {
    const agent = await startTanStack();
    const { events } = await rawClient(agent).run(await approvalFrom(direct(agent)));
    await expect(officialFold(events)).rejects.toThrow(/First event must be 'RUN_STARTED'/);
  });
});

describe("a TanStack AI agent through the relay", () => {
  async function connect(login) {
    const agent = await startTanStack();
    const client = await (await relayFor(agent)).login(login);
    return { agent, client, stock: client.httpAgent() };
  }

  it("runs a tool once for one approval", async () => {
    const { agent, client, stock } = await connect();
    const approval = await approvalFrom(stock);
    await client.run(approval);
    expect(await refusal(client.post(approval))).toMatchObject({ status: 409, code: "interrupt_spent" });
    expect(agent.payments).toEqual([PAYMENT]);
  });

  it("holds several turns with a server tool, across a reload", async () => {
    const { agent, client, stock } = await connect();
    await say(stock, "Hello");
    await say(stock, "What is my balance?");
    const reloaded = await reload(client);
    expect(reloaded.messages).toEqual(stock.messages);

    await say(reloaded, "Thanks");
    expect(lines(reloaded.messages)).toEqual([
      "user: Hello",
      "assistant: You said Hello",
      "user: What is my balance?",
      "call: get_balance",
      'tool: {"balance":120}',
      'assistant: The tool said {"balance":120}',
      "user: Thanks",
      "assistant: You said Thanks",
    ]);
    expect(agent.model.lastPrompt().map(([role]) => role)).toEqual(
      reloaded.messages.slice(0, -1).map(({ role }) => role),
    );
  });

  it("resumes from an approval given after a reload", async () => {
    const { agent, client, stock } = await connect();
    await say(stock, "Pay Ada");
    const reloaded = await reload(client);
    expect(reloaded.pendingInterrupts).toMatchObject([
      { metadata: { relay: { tool: { name: "send_payment", arguments: JSON.stringify(PAYMENT) } } } },
    ]);
    expect(agent.payments).toEqual([]);

    await answer(reloaded, { approved: true });
    expect(agent.payments).toEqual([PAYMENT]);
    expect(lines(reloaded.messages)).toEqual([
      "user: Pay Ada",
      "call: send_payment",
      'tool: {"sent":true}',
      'assistant: The tool said {"sent":true}',
    ]);
  });

  it("pays what the approval's edited arguments say", async () => {
    const { agent, stock } = await connect();
    const editedArgs = { ...PAYMENT, amount: 15 };
    await say(stock, "Pay Ada");
    await answer(stock, { approved: true, editedArgs });
    expect(agent.payments).toEqual([editedArgs]);
  });

  it("lets a user without the scope deny, but not approve", async () => {
    const { agent, client, stock } = await connect("scope=");
    const approval = await approvalFrom(stock);
    expect(await refusal(client.post(approval))).toMatchObject({ status: 403, code: "forbidden" });

    await answer(stock, { approved: false });
    expect(stock.messages.at(-1).content).toMatch(/^The tool said .*declined/);
    expect(agent.payments).toEqual([]);
  });

  it("takes a frontend tool's result as the answer to its interrupt, with no scope", async () => {
    const { stock } = await connect("scope=");
    await say(stock, "Make it dark");
    expect(stock.pendingInterrupts).toMatchObject([
      {
        reason: "tanstack:client_tool_execution",
        metadata: { relay: { tool: { name: "set_theme", arguments: '{"theme":"dark"}' } } },
      },
    ]);

    await answer(stock, { applied: true });
    expect(lines(stock.messages)).toEqual([
      "user: Make it dark",
      "call: set_theme",
      'tool: {"applied":true}',
      'assistant: The tool said {"applied":true}',
    ]);
  });

  it("keeps one copy of each call when a later interrupt restates the thread", async () => {
    const { agent, client, stock } = await connect();
    await say(stock, "What is my balance?");
    await say(stock, "Make it dark");
    await answer(stock, { applied: true });
    await say(stock, "Pay Ada");
    await answer(stock, { approved: true });

    expect(lines(stock.messages)).toEqual([
      "user: What is my balance?",
      "call: get_balance",
      'tool: {"balance":120}',
      'assistant: The tool said {"balance":120}',
      "user: Make it dark",
      "call: set_theme",
      'tool: {"applied":true}',
      'assistant: The tool said {"applied":true}',
      "user: Pay Ada",
      "call: send_payment",
      'tool: {"sent":true}',
      'assistant: The tool said {"sent":true}',
    ]);
    expect((await reload(client)).messages).toEqual(stock.messages);
    expect(agent.payments).toEqual([PAYMENT]);
  });
});
