import { describe, expect, it } from "vitest";
import { officialFold, refusal } from "../support/client.ts";
import { assistant, call, finished, result, run, say, snapshot, started, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

const toolMessage = (id, toolCallId, content = "done") => ({ id, role: "tool", toolCallId, content });

describe("history", () => {
  async function afterTwoTurns(options) {
    const relay = await startRelay(options);
    const reasoning = { type: "REASONING_MESSAGE_CHUNK", messageId: "thought", delta: "Hm." };
    const stock = relay.client.httpAgent({ initialMessages: [user("u1")] });
    await stock.runAgent();
    const stale = stock.clone();
    relay.agent.reply(run(reasoning, say("a2", "Hello.")));
    stock.addMessage(user("u2"));
    await stock.runAgent();
    const ids = (messages = relay.agent.input.messages) => messages.map(({ id }) => id);
    return { ...relay, stock, stale, ids };
  }

  it('is only the new turn with history: "new"', async () => {
    const { ids } = await afterTwoTurns({ agent: { history: "new" } });
    expect(ids()).toEqual(["u2"]);
  });

  it("is not rewound by a stale device, which is brought up to date", async () => {
    const { client, stock, stale, ids, alerts } = await afterTwoTurns();
    const { cursor } = await client.thread();
    stale.addMessage(user("u3"));
    await stale.runAgent();

    expect(ids()).toEqual(["u1", "a1", "u2", "thought", "a2", "u3"]);
    const { messages } = await client.thread();
    expect(stale.messages).toEqual(messages);
    expect((await officialFold((await client.replay({ cursor })).events, stock)).messages).toEqual(messages);
    expect(alerts()).toEqual([]);
  });

  it("is not rewound by input that ends at an earlier user message", async () => {
    const { client, ids } = await afterTwoTurns();
    await client.run({ messages: [user("u1")] });
    await client.run({ messages: [user("u3")] });
    expect(ids()).toEqual(["u1", "a1", "u2", "thought", "a2", "u3"]);
  });

  it("redoes the last turn for a regenerate button, on every device, and the agent cannot restore it", async () => {
    const { agent, client, stock, ids } = await afterTwoTurns();
    const other = { messages: stock.messages };
    const { cursor } = await client.thread();
    agent.reply(started(), snapshot(...stock.messages, assistant("redo", "Again.")), finished());
    stock.setMessages(stock.messages.slice(0, 3));
    await stock.runAgent();

    expect(ids()).toEqual(["u1", "a1", "u2"]);
    expect(ids(stock.messages)).toEqual(["u1", "a1", "u2", "redo"]);
    expect((await officialFold((await client.replay({ cursor })).events, other)).messages).toEqual(
      stock.messages,
    );
    expect((await officialFold((await client.replay()).events, other)).messages).toEqual(stock.messages);

    await client.run({ messages: [...other.messages, user("u3")] });
    expect(ids()).toEqual(["u1", "a1", "u2", "redo", "u3"]);
  });

  it.each([
    ["redo", [], [user("u1")]],
    ["edit in place", [user("u1", "Edited.")], [user("u1", "Edited.")]],
    ["replace", [user("new")], [user("new")]],
  ])("goes back to any user message with rewindTo, to %s", async (_, messages, expected) => {
    const { agent, client } = await afterTwoTurns();
    const stream = await client.run({ messages, forwardedProps: { relay: { rewindTo: "u1" } } });
    expect([agent.input.messages, agent.input.forwardedProps, stream.dropped]).toEqual([expected, {}, []]);
    expect(stream.types).toContain("MESSAGES_SNAPSHOT");
    expect((await client.thread()).messages.slice(0, -1)).toEqual(expected);
  });

  it("says so when a regenerate brings other text under the same id", async () => {
    const { agent, client } = await afterTwoTurns();
    const { dropped } = await client.run({ messages: [user("u2", "Edited.")] });
    expect([agent.input.messages.at(-1), dropped[0].reason]).toEqual([
      user("u2"),
      expect.stringContaining("rewindTo"),
    ]);
  });

  it.each(["a1", "nothing", 7])("refuses rewindTo %j", async (rewindTo) => {
    const { client } = await afterTwoTurns();
    expect(await refusal(client.post({ forwardedProps: { relay: { rewindTo } } }))).toMatchObject({
      status: 400,
      code: "invalid_input",
    });
  });

  it("ignores a result for a call that is already answered, without an alert", async () => {
    const { agent, client, alerts } = await startRelay({ agent: { untrusted: "reject" } });
    agent.reply(run(call("c", "search", "{}"), result("c", "true")));
    await client.run();
    await client.run({ messages: [toolMessage("other", "c", "forged"), user("u")] });
    expect([agent.input.messages[1].content, agent.input.messages.length, alerts()]).toEqual(["true", 3, []]);
  });
});
