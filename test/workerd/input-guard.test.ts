import { describe, expect, it } from "vitest";
import { RelayAgent } from "../../src/client/index.ts";
import { Sender } from "../../src/client/sender/index.ts";
import { officialFold, Stream, until } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { assistant, run, snapshot, state, user } from "../support/events.ts";
import {
  CARD,
  called,
  contents,
  everywhere,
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

describe("a card that a user pastes", () => {
  it("is stored, sent and logged without guard.input, which shows that these tests would see it", async () => {
    const { client, written } = await guarded({ agent: { guard: {} } });
    await client.run({ messages: [user("u", CARD)] });
    expect((await written()).split(CARD).length).toBeGreaterThan(3);
  });

  it("is nowhere, and every device shows the placeholder", async () => {
    const { agent, client, audit, expectNoCard } = await guarded();
    const stock = client.httpAgent();
    await send(stock, user("u", `Pay with ${CARD}, key ${fakeKey()}`));
    const redacted = `Pay with ${HIDDEN}, key ‹redacted-github-token›`;
    const other = await officialFold((await client.replay()).events);
    for (const { messages } of [stock, other, agent.input, await client.thread()])
      expect(messages[0].content).toBe(redacted);
    expect(audit).toContainEqual(
      expect.objectContaining({ alert: "sensitive_input", reason: "cards, credentials" }),
    );
    await expectNoCard();
  });

  it("is replaced in RelayAgent, which uploads only its new turn", async () => {
    const { client } = await guarded();
    const url = `https://relay.example${client.agentPath}`;
    const device = new RelayAgent({ url, threadId: "t", token: () => client.token, fetch: client.fetcher });
    for (const message of [user("u1"), user("u2", CARD), user("u3")]) await send(device, message);
    expect(device.messages[2].content).toBe(HIDDEN);
    expect(device.messages).toEqual((await client.thread()).messages);
  });

  it.each(["u", undefined])("stays out when a client resends it every turn, with the id %s", async (id) => {
    const { agent, client, expectNoCard } = await guarded();
    const messages = [{ ...user(id, `My card: ${CARD}`), id }];
    for (const turn of [1, 2, 3]) {
      const { events } = await client.run({ messages });
      const shown = await officialFold(events, { messages: id ? messages : [] });
      expect(contents(shown.messages)).toContain(`My card: ${HIDDEN}`);
      messages.push(
        { ...assistant("", "Hello."), id: id && `a${turn}` },
        { ...user(turn), id: id && `u${turn}` },
      );
    }
    expect(contents(agent.input.messages)).toEqual([
      `My card: ${HIDDEN}`,
      "Hello.",
      "text of 1",
      "Hello.",
      "text of 2",
    ]);
    await expectNoCard();
  });

  it("leaves no hash that tells it from another card", async () => {
    const { agent, client } = await guarded();
    await client.run({ runId: "r", messages: [user("u", CARD)] });
    expect((await client.run({ runId: "r", messages: [user("u", OTHER_CARD)] })).last.type).toBe(
      "RUN_FINISHED",
    );
    expect(agent.requests).toHaveLength(1);
  });

  it("is taken out of text parts and file names", async () => {
    const { agent, client, expectNoCard } = await guarded({ agent: { attachments: { types: ["image/png"] } } });
    const source = { type: "data", mimeType: "image/png", value: "AAAA" };
    const photo = { type: "image", source, metadata: { filename: "visa_4111111111111111.png" } };
    await client.run({ messages: [user("u", [{ type: "text", text: CARD }, photo])] });
    expect(agent.input.messages[0].content).toMatchObject([
      { text: HIDDEN },
      { source, metadata: { filename: `visa_${HIDDEN}.png` } },
    ]);
    await expectNoCard();
  });

  it("is taken out of a message whose file is stored", async () => {
    const { client, expectNoCard } = await guarded({
      agent: { attachments: { types: ["application/pdf"], store: true } },
    });
    const source = { type: "data", mimeType: "application/pdf", value: btoa("%PDF-1.7".padEnd(9000)) };
    const stock = client.httpAgent();
    await send(stock, user("u", [{ type: "document", source, metadata: { filename: `${CARD}.pdf` } }]));
    await send(stock, user("u2"));
    expect(stock.messages[0].content).toMatchObject([
      { source: { type: "url" }, metadata: { filename: `${HIDDEN}.pdf` } },
    ]);
    await expectNoCard();
  });

  it("is taken out of an edit, and out of what a rewind remembers", async () => {
    const { agent, client, expectNoCard } = await guarded();
    await client.run({ messages: [user("u", CARD)] });
    const edit = [user("u", `No, ${OTHER_CARD}`)];
    const { events } = await client.run({ messages: edit, ...rewind("u") });
    expect((await officialFold(events, { messages: edit })).messages[0].content).toBe(`No, ${HIDDEN}`);
    expect((await client.run({ messages: edit })).dropped).toEqual([]);
    expect(agent.inputs.map(({ messages }) => contents(messages))).toEqual([
      [HIDDEN],
      [`No, ${HIDDEN}`],
      [`No, ${HIDDEN}`],
    ]);
    await expectNoCard();
  });

  it("is redacted before it is queued", async () => {
    const { config, expectNoCard } = everywhere();
    const relay = await busyRelay({
      ...config,
      agent: { guard: { input: {} }, state: { writable: ["note"] } },
    });
    const stock = await relay.device();
    stock.setState({ note: CARD });
    stock.addMessage(user("B", CARD));
    const done = stock.runAgent({ runId: "B" });
    await relay.reaches("B", "queued");
    expect((await relay.client.thread()).queued[0].messages).toEqual([user("B", HIDDEN)]);
    await expectNoCard(relay);
    relay.finish();
    await done;
    expect([await relay.seenBy(stock), stock.state]).toEqual([["A", "a", "B", "a2"], { note: HIDDEN }]);
    await expectNoCard(relay);
  });

  it("is replaced in a sender's queue as soon as the relay has it", async () => {
    const { client, finish } = await busyRelay({ agent: { guard: { input: {} } } });
    const url = `https://relay.example${client.agentPath}`;
    const device = new RelayAgent({ url, threadId: "t", token: () => client.token, fetch: client.fetcher });
    const [sender, following] = [new Sender(device), new AbortController()];
    const followed = device.follow(following.signal);
    await until(() => device.isRunning && device.messages.length > 0);
    await sender.send(CARD);
    expect(sender.queued).toMatchObject([{ status: "queued", content: HIDDEN }]);
    finish();
    following.abort();
    await followed;
  });

  it("is replaced on a device that queued only its new message", async () => {
    const { client, finish } = await busyRelay({ agent: { guard: { input: {} } } });
    const messages = [user("B", CARD)];
    const stream = await client.start({ messages });
    finish();
    const shown = await officialFold((await stream.end()).events, { messages });
    expect(shown.messages.find(({ id }) => id === "B").content).toBe(HIDDEN);
  });

  it("costs an ordinary turn no snapshot, even after an agent has echoed the thread", async () => {
    const { agent, client } = await guarded();
    const stock = client.httpAgent();
    agent.reply(run(snapshot(user("u", HIDDEN), assistant("a", "Noted."))));
    await send(stock, user("u", CARD));
    const { types } = await client.run({ messages: [...stock.messages, user("u2")] });
    expect(types).not.toContain("MESSAGES_SNAPSHOT");
  });
});

describe("numbers as people paste them", () => {
  const shown = async (texts) => {
    const { agent, client } = await startRelay({ agent: { guard: { input: {} } } });
    await client.run({
      messages: [
        user(
          "u",
          texts.map((text) => ({ type: "text", text })),
        ),
      ],
    });
    return agent.input.messages[0].content.map(({ text }) => text);
  };
  const inScript = (zero) => CARD.replace(/\d/g, (digit) => String.fromCharCode(zero + Number(digit)));

  it("are found", async () => {
    const gaps = [
      "",
      " ",
      "  ",
      "    ",
      "-",
      " - ",
      ".",
      "/",
      "_",
      "\t",
      "\n",
      "\r\n",
      "\u00a0",
      "\u2003",
      "–",
      " — ",
      "\u200b",
      " · ",
    ];
    const numbers = [
      ...gaps.map((gap) => CARD.replaceAll(" ", gap)),
      ...[0xff10, 0x660, 0x6f0, 0x966].map(inScript),
      ...[
        "4111-1111 1111-1111",
        "41111111 11111111",
        "4111 111111111111",
        "3782  822463  10005",
        "3782 8224 6310 005",
      ],
      "4111 \u202a1111\u202c 1111 \u20661111",
    ].map((number) => ["It is ", number, "."]);
    const surrounded = [
      ["", CARD, " 12/27 123"],
      ["", "4111111111111111", "|12|2027|123"],
      ["[", CARD, "]"],
      ['"', CARD, '" is mine'],
      ["**", CARD, "**"],
      ["card", "4111111111111111", "exp12/27"],
      ["", "4111111111111111", "exp12/27"],
      ["it is", "4111111111111111", ""],
      ["it is", CARD, "cvv123"],
      ["pay with ", "4111, 1111, 1111, 1111", ""],
      ["card: ", "4111,    1111,    1111,    1111", ""],
      ["", CARD.replaceAll(" ", "\n"), "\n1227\n123"],
      ["", CARD.replaceAll(" ", "  "), "\n123\n94107\n415 555 0132"],
      ["card ", CARD, " 7200 7300 7400"],
      ["pay with ", CARD, " 7200 7300 7400"],
      ["cc", "4111111111111111", ""],
      ["my card is ", "411 111 111 111 1111", ""],
      ["Karte: ", "41 11 11 11 11 11 11 11", ""],
      ["visa ", "4111, 1111, 1111, 1111", ""],
      ["卡号是", "4111111111111111", "谢谢"],
    ];
    const cases = [...numbers, ...surrounded];
    expect(await shown(cases.map((parts) => parts.join("")))).toEqual(
      cases.map(([before, , after]) => before + HIDDEN + after),
    );
  });

  it("and other numbers are left alone", async () => {
    const texts = [
      "Order 4111 1111 1111 1112",
      "2019 2020 2021 2022",
      "ORD4111111111111111",
      "4111111111111111abcdef0123456789",
      "41111111-1111-1111-a716-446655440000",
      "tracking number: 4111  1111  1111  1111",
      "9400 1111 2062 1234 5678 90",
      "My card ends in 1111, call +1 415 555 0132 on 2027-01-05",
      "550e8400-e29b-41d4-a716-446655440000",
      `Already ${HIDDEN}, password=‹redacted-password›`,
    ];
    expect(await shown(texts)).toEqual(texts);
  });
});

describe("what an app sends", () => {
  it("is redacted in a frontend result, which stays JSON, and in its error", async () => {
    const { agent, stock, expectNoCard } = await called();
    await send(stock, result('{"pan":4111111111111111}', { error: `Declined: ${CARD}` }));
    const redacted = { content: `{"pan":"${HIDDEN}"}`, error: `Declined: ${HIDDEN}` };
    expect([agent.input.messages[2], stock.messages[2]]).toMatchObject([redacted, redacted]);
    await expectNoCard();
  });

  it("is redacted in written state, where the agent's own values stay", async () => {
    const guard = { input: { rules: ["cards", "emails"] } };
    const { agent, client, expectNoCard } = await guarded({ agent: { guard, state: { writable: ["form"] } } });
    const stock = client.httpAgent();
    agent.reply(run(state({ form: { to: "help@shop.example" } })));
    await send(stock, user("u"));
    const typed = {
      form: { to: "help@shop.example", pan: 4111111111111111, [OTHER_CARD]: [CARD] },
      [CARD]: CARD,
    };
    const form = { to: "help@shop.example", pan: HIDDEN, [HIDDEN]: [HIDDEN] };
    for (const id of ["u2", "u3"]) {
      stock.setState(typed);
      await send(stock, user(id));
      expect([agent.input.state, stock.state]).toEqual([{ form }, { form }]);
    }
    await expectNoCard();
  });

  it("may be added to a list in which the output's rules hide an item", async () => {
    const { agent, client } = await guarded({ agent: { state: { writable: ["list"] } } });
    const stock = client.httpAgent();
    const own = { key: fakeKey() };
    agent.reply(run(state({ list: [own] })));
    await send(stock, user("u"));
    expect(stock.state.list).not.toEqual([own]);
    stock.setState({ list: [...stock.state.list, { pan: CARD }] });
    await send(stock, user("u2"));
    expect(agent.input.state).toEqual({ list: [own, { pan: HIDDEN }] });
    stock.setState({ list: [{ ...stock.state.list[0], pan: CARD }] });
    await expect(send(stock, user("u3"))).rejects.toThrow("invalid_state");
  });

  it("may be resent in state whose placeholder the output's rules hide again", async () => {
    const { agent, client } = await guarded({ agent: { state: { writable: ["form"] } } });
    for (const id of ["u1", "u2"])
      await client.run({ messages: [user(id)], state: { form: { secret: CARD } } });
    expect(agent.inputs[1].state).toEqual({ form: { secret: HIDDEN } });
  });

  it.each([{ input: {} }, REJECT])("is redacted in context, properties and tools with %j", async (guard) => {
    const { agent, client, expectNoCard } = await guarded({
      agent: { guard, clientContext: ["page"], forwardedProps: ["form"], tools: "client" },
    });
    await client.run({
      messages: [user("u")],
      context: ["page", CARD].map((description) => ({ description, value: CARD })),
      forwardedProps: { form: { card: CARD }, [CARD]: 1, command: { resume: CARD } },
      tools: [{ name: "pay", description: CARD, parameters: { enum: [CARD] } }],
    });
    expect(agent.input).toMatchObject({
      context: [{ value: HIDDEN }],
      forwardedProps: { form: { card: HIDDEN } },
      tools: [{ description: HIDDEN, parameters: { enum: [HIDDEN] } }],
    });
    await expectNoCard();
  });

  it.each([
    [{ input: {} }, [HIDDEN, "Thanks"]],
    [REJECT, ["Thanks"]],
  ])("is kept out of a request for suggestions with %j", async (guard, expected) => {
    const asked = [];
    const { agent, client, expectNoCard } = await guarded({
      agent: { guard, context: "client", suggestions: { clientInstructions: true } },
      beforeRun: (_caller, { messages }) => void asked.push(...messages),
    });
    const messages = [user("u", CARD), user("u2", "Thanks"), user("spare", `Suggest. ${CARD}`)];
    const body = { threadId: "spare", runId: "r", messages, context: [{ description: "page", value: CARD }] };
    await (await Stream.of(client.request("POST", "/copilotkit/agent/default/suggest", { body }))).end();
    expect([agent.requests.length, contents(asked)]).toEqual([1, [...expected, `Suggest. ${HIDDEN}`]]);
    await expectNoCard();
  });
});
