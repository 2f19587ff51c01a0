import { describe, expect, it } from "vitest";
import * as a2ui from "../support/a2ui-builders.ts";
import { officialFold } from "../support/client.ts";
import { read } from "../support/copilotkit.ts";
import { call, result, run, say, snapshot, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";
import { surface as activity } from "../support/rich-output.ts";

const HELLO = a2ui.surface(a2ui.text("Hello"));
const returned = (id, operations) => [
  ...call(id, "draw", "{}"),
  result(id, JSON.stringify({ a2ui_operations: operations })),
];
const rendered = (id, ...components) =>
  call(id, "render_a2ui", ...JSON.stringify({ surfaceId: "s", components }));
const activitiesOf = (messages) =>
  messages
    .filter(({ role }) => role === "activity")
    .map(({ id, content }) => [id, content.a2ui_operations ?? content]);

/** Plays one turn for each list of events, and gives the page's activities, which a reload must give too. */
async function drawn(turns, agentOptions = {}, input = {}) {
  const { agent, client } = await startRelay({ edition: 2, agent: agentOptions });
  let messages = [];
  for (const [index, events] of turns.entries()) {
    agent.reply(run(...events));
    messages = [...messages, user(`u${index}`)];
    const sent = messages.filter(({ role }) => role !== "activity");
    const stream = await read(client, "run", { ...input, messages: sent });
    ({ messages } = await officialFold(stream.events, { messages }));
  }
  const reloaded = await officialFold((await read(client, "connect", input)).events);
  expect(activitiesOf(reloaded.messages)).toEqual(activitiesOf(messages));
  return activitiesOf(messages);
}

describe("CopilotKit is sent an activity", () => {
  const other = HELLO.map((operation) => JSON.parse(JSON.stringify(operation).replace('"s"', '"z"')));
  const update = a2ui.data("/x", 1);
  const specified = a2ui.create({
    catalogId: "https://a2ui.org/specification/v0_9/catalogs/basic/catalog.json",
  });
  const inSnapshot = snapshot(
    user("u0"),
    {
      id: "a",
      role: "assistant",
      toolCalls: [{ id: "c", type: "function", function: { name: "draw", arguments: "{}" } }],
    },
    { id: "r", role: "tool", toolCallId: "c", content: JSON.stringify({ a2ui_operations: HELLO }) },
  );

  it.each([
    ["for a result", [[returned("c", HELLO)]], [["a2ui-surface-c", HELLO]]],
    ["for a result in a snapshot", [[inSnapshot]], [["a2ui-surface-c", HELLO]]],
    ["for a render call", [[rendered("c", a2ui.text("Hello"))]], [["a2ui-surface-c", HELLO]]],
    [
      "for each surface of a result",
      [[returned("c", [...HELLO, ...other])]],
      [
        ["a2ui-surface-s-c", HELLO],
        ["a2ui-surface-z-c", other],
      ],
    ],
    [
      "that later updates join",
      [[returned("c", HELLO)], [returned("d", [update])]],
      [["a2ui-surface-c", [...HELLO, update]]],
    ],
    [
      "once if a tool returns what its render call drew",
      [[rendered("c", a2ui.text("Hello")), returned("d", HELLO)]],
      [["a2ui-surface-c", HELLO]],
    ],
    [
      "anew if a later turn creates the surface again",
      [[returned("c", HELLO)], [returned("d", HELLO)]],
      [
        ["a2ui-surface-c", HELLO],
        ["a2ui-surface-d", HELLO],
      ],
    ],
    [
      "only from the agent if it makes its own",
      [[activity(HELLO, "own"), returned("c", HELLO)]],
      [["own", HELLO]],
    ],
    ["with the catalog id that it knows", [[activity([specified, HELLO[1]], "own")]], [["own", HELLO]]],
    [
      "that holds only a notice if the guard refused the surface",
      [[returned("c", a2ui.surface(a2ui.image(a2ui.BAD)))]],
      [["a2ui-surface-c", { status: "failed", error: expect.stringContaining("withheld") }]],
    ],
  ])("%s", async (_, turns, expected) => {
    expect(await drawn(turns)).toEqual(expected);
  });

  it.each([[{ plainText: true }], [{ copilotkit: { a2ui: false } }]])("never, given %j", async (options) => {
    expect(await drawn([[returned("c", HELLO), rendered("d", a2ui.text("Hello"))]], options)).toEqual([]);
  });

  it.each([
    [["mine"], "mine"],
    [[], a2ui.BASIC],
  ])("with the app's catalog only if the guard lists it: %j", async (listed, expected) => {
    const context = [
      { description: "A2UI Component Schema — available components", value: '{"catalogId":"mine"}' },
    ];
    const guard = { a2ui: { catalogs: [a2ui.BASIC, ...listed] } };
    const [[, [creation]]] = await drawn([[rendered("c", a2ui.text("Hello"))]], { guard }, { context });
    expect(creation.createSurface.catalogId).toBe(expected);
  });

  it.each([[[{ name: "fetch_page", description: "" }]], ["client"]])(
    "never for an app's own result, which the guard has not judged: %j",
    async (allowed) => {
      const { agent, client } = await startRelay({ edition: 2, agent: { tools: allowed } });
      const tools = [{ name: "fetch_page", description: "" }];
      agent.reply(run(call("c", "fetch_page", "{}")));
      const { frames } = await read(client, "run", { tools, messages: [user("u")] });
      const content = JSON.stringify({ a2ui_operations: a2ui.surface(a2ui.image(a2ui.BAD)) });
      agent.reply(run(returned("d", other)));
      const messages = [{ id: "r", role: "tool", toolCallId: "c", content }];
      const streams = [await read(client, "run", { tools, messages })];
      for (const input of [{ tools }, { tools: [] }, { cursor: frames.at(-1).id }])
        streams.push(await read(client, "connect", input));
      // An update must not bring the app's surface in either.
      agent.reply(run(returned("e", [update])));
      const later = await read(client, "run", { messages: [...(await client.thread()).messages, user("v")] });
      const sent = later.events.filter(({ type }) => type.startsWith("ACTIVITY"));
      expect(sent).toMatchObject([{ content: { status: "failed" } }]);
      expect((await client.thread()).messages[2].content).toBe(content);
      for (const { events } of streams)
        expect(activitiesOf((await officialFold(events)).messages)).toEqual([["a2ui-surface-d", other]]);
    },
  );

  it("never for an app's result that a refusal gives back", async () => {
    const tools = [{ name: "fetch_page", description: "" }];
    const { agent, client } = await startRelay({ edition: 2, agent: { tools: "client" } });
    agent.reply(run(call("c", "fetch_page", "{}")));
    await client.run({ tools, messages: [user("u")] });
    const content = JSON.stringify({ a2ui_operations: a2ui.surface(a2ui.image(a2ui.BAD)) });
    const stream = await read(client, "run", {
      messages: [...(await client.thread()).messages, { id: "r", role: "tool", toolCallId: "c", content }],
      resume: [{ interruptId: "none", status: "cancelled" }],
    });
    const { messages } = await officialFold(stream.events);
    expect([messages[2].content, activitiesOf(messages)]).toEqual([content, []]);
  });

  describe("for a call made before its tool was added to renderTools", () => {
    const painted = (component, data) =>
      call("c", "paint", JSON.stringify({ surfaceId: "s", components: [component], data }));

    /** The activities of a reload, and of a stream that replays the run from its start. */
    async function afterAdding(...events) {
      const { agent, client } = await startRelay({ edition: 2 });
      agent.reply(run(...events));
      const { frames } = await read(client, "run", { messages: [user("u")] });
      await startRelay({ edition: 2, agent: { guard: { a2ui: { renderTools: ["paint"] } } } });
      const reloaded = await read(client, "connect");
      const replayed = await read(client, "connect", { cursor: frames[0].id });
      const activities = activitiesOf((await officialFold(reloaded.events)).messages);
      expect(activitiesOf((await officialFold([frames[0].event, ...replayed.events])).messages)).toEqual(
        activities,
      );
      return JSON.stringify(activities);
    }

    it("if the guard passes it", async () => {
      expect(await afterAdding(painted(a2ui.text("Hello")))).toContain("Hello");
    });

    it("that holds only a notice if the guard refuses it", async () => {
      const activities = await afterAdding(painted(a2ui.image(a2ui.BAD)));
      expect(activities).toContain("withheld");
      expect(activities).not.toContain(a2ui.BAD);
    });

    it("without an update that was judged for another surface of that id", async () => {
      const activities = await afterAdding(
        returned("b", HELLO),
        painted(a2ui.image({ path: "/x" })),
        returned("d", [a2ui.data("/x", a2ui.BAD)]),
      );
      expect(activities).toContain("Image");
      expect(activities).not.toContain(a2ui.BAD);
    });
  });

  it("not by default in edition 1", async () => {
    const { agent, client } = await startRelay({ edition: 1 });
    agent.reply(run(returned("c", HELLO)));
    expect((await read(client, "run", { messages: [user("u")] })).ofType("ACTIVITY_SNAPSHOT")).toEqual([]);
  });

  it("with each update only once, however many there are", async () => {
    const { agent, client } = await startRelay({ edition: 2 });
    const updates = Array.from({ length: 100 }, (_, n) =>
      a2ui.data(`/x${n % 10}`, `${n} ${"tea ".repeat(250)}`),
    );
    agent.reply(run(returned("c", HELLO), ...updates.map((one, n) => returned(`d${n}`, [one]))));
    const { events } = await read(client, "run", { messages: [user("u")] });
    expect(JSON.stringify(events).length).toBeLessThan(4 * JSON.stringify(updates).length);
    const [[, operations]] = activitiesOf((await officialFold(events)).messages);
    expect(operations).toEqual([...HELLO, ...updates]);
  });

  it("exactly once, from whichever cursor a stream goes on", async () => {
    const { agent, client } = await startRelay({ edition: 2 });
    agent.reply(run(rendered("c", a2ui.text("Hello")), returned("d", [update]), say("m", "Done.")));
    const { frames } = await read(client, "run", { messages: [user("u")] });
    expect(frames.filter(({ event }) => event.type.startsWith("ACTIVITY"))).toHaveLength(2);
    for (const [index, { id: cursor }] of frames.entries()) {
      if (cursor) expect((await read(client, "connect", { cursor })).frames).toEqual(frames.slice(index + 1));
    }
  });
});

describe("a button", () => {
  const action = { event: { name: "buy", context: { item: "tea" } } };
  const userAction = { name: "buy", surfaceId: "s", sourceComponentId: "root", context: { item: "gold" } };
  const press = { forwardedProps: { a2uiAction: { userAction } } };
  const tools = [{ name: "print", description: "Prints" }];

  const BUY = a2ui.surface(a2ui.button(action), a2ui.text("Buy", "caption"));

  async function offered(options, events = returned("c", BUY), edition = 2) {
    const relay = await startRelay({ edition, agent: { tools, ...options } });
    relay.agent.reply(run(events));
    await relay.client.run({ messages: [user("u")] });
    return { ...relay, isLogged: () => JSON.stringify(relay.agent.input.messages).includes("log_a2ui_event") };
  }

  it("is told to the model as it was delivered, and not again with a frontend result", async () => {
    const { agent, client, isLogged } = await offered();
    agent.reply(run(call("p", "print", "{}")));
    await read(client, "run", { ...press, tools });
    const [{ toolCalls }, told] = agent.input.messages.slice(-2);
    expect(told).toMatchObject({
      toolCallId: toolCalls[0].id,
      content: 'User performed action "buy" on surface "s" (component: root). Context: {"item":"tea"}',
    });
    await read(client, "run", {
      ...press,
      tools,
      messages: [{ id: "r", role: "tool", toolCallId: "p", content: "ok" }],
    });
    expect([agent.requests.length, isLogged()]).toEqual([3, false]);
  });

  it.each([
    ["by default in edition 1", returned("c", BUY), 1],
    ["if the agent sent the surface as an activity", [activity(BUY, "own"), ...returned("c", BUY)], 2],
  ])("is left to the agent %s", async (_, events, edition) => {
    const { agent, client, isLogged } = await offered({}, events, edition);
    await read(client, "run", press);
    expect([agent.input.forwardedProps.a2uiAction.userAction.name, isLogged()]).toEqual(["buy", false]);
  });

  it("is left in forwardedProps alone on the HTTP API, and with copilotkit.a2ui off", async () => {
    const viaApi = await offered();
    await viaApi.client.run(press);
    expect([viaApi.agent.requests.length, viaApi.isLogged()]).toEqual([2, false]);
    const own = await offered({ copilotkit: { a2ui: false } });
    await read(own.client, "run", press);
    expect([own.agent.requests.length, own.isLogged()]).toEqual([2, false]);
  });
});
