import { describe, expect, it } from "vitest";
import { configFromVariables } from "../../src/config/variables.ts";
import { refusal } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { assistant, run, say, user } from "../support/events.ts";
import {
  CARD,
  called,
  contents,
  guarded,
  HIDDEN,
  OTHER_CARD,
  REJECT,
  result,
  rewind,
  send,
} from "../support/input-guard.ts";
import { busyRelay } from "../support/queue.ts";
import { startRelay } from "../support/relay.ts";

describe("names and imports", () => {
  const THREAD = { agent: "default", threadId: "t" };
  const IMPORT = {
    name: `About ${CARD}`,
    state: { card: CARD },
    messages: [
      { ...user("u", CARD), name: CARD, metadata: { CARD } },
      {
        ...assistant("a", CARD),
        toolCalls: [{ id: "c", type: "function", function: { name: "pay", arguments: `"${CARD}"` } }],
      },
      result(CARD),
      { id: "x", role: "activity", activityType: "form", content: { CARD } },
      { id: "y", role: "reasoning", content: CARD },
    ],
  };

  it("are redacted", async () => {
    const { client, operator, expectNoCard } = await guarded();
    expect(await operator().import(THREAD, IMPORT)).toMatchObject({
      name: `About ${HIDDEN}`,
    });
    expect(await client.json("PATCH", client.threadPath(), { name: OTHER_CARD })).toMatchObject({
      name: HIDDEN,
    });
    await client.run({ messages: [user("u2")] });
    await expectNoCard();
  });

  it("or refused, leaving no thread", async () => {
    const { client, operator, expectNoCard } = await guarded({ agent: { guard: REJECT } });
    await expect(operator().import(THREAD, IMPORT)).rejects.toThrow(/messages\.0 \("u"\) .*\(cards\)/);
    await expect(operator().import(THREAD, { name: CARD, messages: [user("u")] })).rejects.toThrow(
      /The name .*\(cards\)/,
    );
    expect((await client.request("GET", client.threadPath())).status).toBe(404);
    await client.run({ messages: [user("u")] });
    const renaming = client.request("PATCH", client.threadPath(), { body: { name: CARD } });
    expect(await refusal(renaming)).toMatchObject({ code: "invalid_input", rules: ["cards"] });
    await expectNoCard();
  });
});

describe('action: "reject"', () => {
  it("names the rule and the message, and not the value", async () => {
    const { agent, client, alerts, expectNoCard } = await guarded({ agent: { guard: REJECT } });
    expect(await refusal(client.post({ messages: [user("u", CARD)] }))).toEqual({
      status: 400,
      code: "invalid_input",
      message:
        'The message "u" holds something that guard.input does not allow (cards). Take it out, and send the rest again.',
      messageId: "u",
      rules: ["cards"],
    });
    expect([agent.requests, alerts()]).toEqual([[], ["sensitive_input"]]);
    await expectNoCard();
  });

  it.each(["drop", "reject"])("does not wedge a stock client, with untrusted: %s", async (untrusted) => {
    const { agent, client, expectNoCard } = await guarded({ agent: { guard: REJECT, untrusted } });
    const stock = client.httpAgent();
    await expect(send(stock, user("u1", CARD))).rejects.toThrow("cards");
    await expect(send(stock, user("u2", OTHER_CARD))).rejects.toThrow("u2");
    const dropped = [];
    stock.subscribe({ onRunStartedEvent: ({ event }) => void dropped.push(...event.metadata.relay.dropped) });
    await send(stock, user("u3"));
    expect([contents(agent.input.messages), contents(stock.messages)]).toEqual([
      ["text of u3"],
      ["text of u3", "Hello."],
    ]);
    expect(dropped).toMatchObject(
      ["u1", "u2"].map((name) => ({ name, reason: expect.stringContaining("cards") })),
    );
    await expectNoCard();
  });

  it("names what it withheld from a queued run once", async () => {
    const { agent, client, finish } = await busyRelay({ agent: { guard: REJECT } });
    const input = { runId: "C", messages: [user("B", CARD), user("C")] };
    const first = await client.start(input);
    const again = await client.start(input);
    finish();
    await again.end();
    expect((await first.end()).dropped).toMatchObject([{ name: "B" }]);
    expect(agent.input.messages.map(({ id }) => id)).toEqual(["A", "a", "C"]);
  });

  it("refuses an edit, which changes nothing", async () => {
    const { client } = await guarded({ agent: { guard: REJECT } });
    await client.run({ messages: [user("u")] });
    expect(await refusal(client.post({ messages: [user("u", CARD)], ...rewind("u") }))).toMatchObject({
      messageId: "u",
    });
    expect(contents((await client.thread()).messages)).toEqual(["text of u", "Hello."]);
  });

  it.each(["r", "u"])(
    "refuses a result with the id %s, and later tells the agent that the call did run",
    async (id) => {
      const { agent, client, stock, expectNoCard } = await called({ guard: REJECT });
      const messages = [...stock.messages, result(CARD, { id })];
      expect(await refusal(client.post({ messages }))).toMatchObject({ rules: ["cards"] });
      const next = { runId: "next", messages: [...messages, user("u2")] };
      await client.run(next);
      expect(agent.input.messages[2].content).toBe("The app ran this call, but the relay withheld its result.");
      expect((await client.run(next)).last.type).toBe("RUN_FINISHED");
      await expectNoCard();
    },
  );

  it("refuses state, and takes it from a stock client that sends it again", async () => {
    const { agent, client, expectNoCard } = await guarded({
      agent: { guard: REJECT, state: { writable: ["note"] } },
    });
    const stock = client.httpAgent({ initialState: { note: CARD } });
    await expect(send(stock, user("u1"))).rejects.toThrow(/invalid_state.*note.*cards/);
    await send(stock, user("u2"));
    await send(stock, user("u3"));
    expect([agent.input.state, stock.state]).toEqual([{}, {}]);
    await expectNoCard();
  });

  it("takes a stock client's next message after refusing its state alone", async () => {
    const { agent, client, expectNoCard } = await guarded({
      agent: { guard: REJECT, state: { writable: ["note"] } },
    });
    const stock = client.httpAgent();
    await send(stock, user("u1"));
    stock.setState({ note: CARD });
    await expect(stock.runAgent()).rejects.toThrow("invalid_state");
    await send(stock, user("u2"));
    expect([agent.input.state, stock.state]).toEqual([{}, {}]);
    stock.setState({ note: CARD });
    await expect(send(stock, user("u3"))).rejects.toThrow("invalid_state");
    await expectNoCard();
  });
});

describe("the settings", () => {
  it("take any rule, the agent's own patterns and its allow list", async () => {
    const guard = {
      patterns: [{ name: "account", pattern: "ACC-\\d{8}", places: [] }],
      allow: ["4242 4242 4242 4242"],
      input: { rules: ["account", "sensitiveKeys", "ibans", "cards"], action: "reject" },
    };
    const { agent, client } = await startRelay({ agent: { guard } });
    const text = '{"a":"ACC-12345678","b":"DE89 3704 0044 0532 0130 00","password":"hunter"}';
    expect((await refusal(client.post({ messages: [user("u", text)] }))).rules).toEqual([
      "account",
      "ibans",
      "sensitiveKeys",
    ]);
    agent.reply(run(say("a", "ACC-12345678")));
    expect((await client.run({ messages: [user("u", `4242 4242 4242 4242 ${fakeKey()}`)] })).text).toBe(
      "ACC-12345678",
    );
  });

  it.each(["card", "markup"])("refuse the rule %s", async (rule) => {
    const { client } = await startRelay({ agent: { guard: { input: { rules: [rule] } } } });
    expect(await refusal(client.post())).toMatchObject({
      code: "misconfigured",
      message: expect.stringMatching(/guard\.input\.rules\.0.*credentials/),
    });
  });

  it("come from the ready-made Worker's AGENT_OPTIONS", async () => {
    const { agents } = configFromVariables({
      AGENT_URL: "https://agent.invalid",
      AGENT_OPTIONS: '{"guard": {"input": {"rules": ["cards"], "action": "reject"}}}',
      AUTH_ISSUER: "unused",
      AUTH_AUDIENCE: "unused",
      AUTH_SECRET: "unused",
      RELAY_SIGNING_KEY: "unused",
    });
    const { client } = await startRelay({ agent: { guard: agents.default.guard } });
    expect(await refusal(client.post({ messages: [user("u", CARD)] }))).toMatchObject({ rules: ["cards"] });
  });
});

it("a new card in the place of one that the user was not shown is refused, not taken for the old one", async () => {
  const { agent, client } = await guarded({ agent: { state: { writable: ["wallet"] } } });
  agent.reply(run({ type: "STATE_SNAPSHOT", snapshot: { wallet: { cards: [CARD], label: "Work" } } }));
  await client.run({ messages: [user("u1")] });
  const state = { wallet: { cards: [OTHER_CARD], label: "Home" } };
  const refused = await refusal(client.post({ messages: [user("u2")], state }));
  expect([refused.code, refused.rules, agent.requests.length]).toEqual(["invalid_state", ["cards"], 1]);
  const { dropped } = await client.run({ messages: [user("u2"), user("u3")], state });
  expect(dropped).toMatchObject([{ kind: "state", name: "wallet" }]);
});
