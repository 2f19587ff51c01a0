import { describe, expect, it } from "vitest";
import { filler, times } from "../limits/cases.ts";
import * as a2ui from "../support/a2ui-builders.ts";
import { shownAs, surfaceGuard } from "../support/a2ui-guard.ts";
import { officialFold, until } from "../support/client.ts";
import { countCalls, countGuarded, storedBytes } from "../support/counting.ts";
import { fakeKey, leaks } from "../support/credentials.ts";
import {
  assistant,
  call,
  delta,
  finished,
  open,
  result,
  run,
  say,
  snapshot,
  started,
  state,
  user,
} from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";
import { startResumable } from "../support/resumable-agent.ts";
import { connect } from "../support/sockets.ts";

const KEY = fakeKey();
const text = (id, length = 3000) => `It’s ${id}. ${filler(length)}`;
/** 120 kB, with a secret, and a message that has a page to itself. */
const ANSWERS = times(30, (index) =>
  assistant(`a${index}`, index === 7 ? `${KEY} ${text(index)}` : text(index, index === 9 ? 30_000 : 3000)),
);
const HISTORY = [user("u1"), ...ANSWERS];
const FIRST_RUN = run(ANSWERS.flatMap(({ id, content }) => say(id, content)));

async function longThread(config) {
  const relay = await startRelay(config);
  relay.agent.reply(FIRST_RUN);
  const first = await relay.client.run({ messages: [user("u1")] });
  return { ...relay, first, thread: await threadObject(relay.client) };
}

/** A turn whose agent restates the thread `count` times, with `answer(step)` at its end. */
const restating = (count, answer) =>
  run(
    say("b", "Done."),
    times(count, (step) => snapshot(...HISTORY, user("u2"), answer(step))),
  );

describe("a snapshot of a long thread", () => {
  it("is not guarded, stored or sent if it changes nothing", async () => {
    const { agent, client, thread, first } = await longThread();
    const held = await officialFold(first.events);
    await thread.hibernate();
    const [guarded, before] = [countGuarded(), await storedBytes(thread)];
    agent.reply(restating(10, () => assistant("b", "Done.")));
    const stream = await client.run({ messages: [...held.messages, user("u2")] });
    expect(guarded.take()).toBeLessThan(100);
    expect((await storedBytes(thread)) - before).toBeLessThan(2000);
    expect(stream.types).not.toContain("MESSAGES_SNAPSHOT");
    expect((await officialFold(stream.events, held)).messages).toEqual((await client.thread()).messages);
  });

  it.each([
    ["nothing of the thread", () => []],
    ["an earlier wording of a question", (messages) => messages.with(0, user("u1", "Before the edit."))],
  ])("is sent once to a client that holds %s", async (_, hold) => {
    const { agent, client } = await longThread();
    const stock = client.httpAgent({
      initialMessages: [...hold((await client.thread()).messages), user("u2")],
    });
    agent.reply(restating(3, () => assistant("b", "Done.")));
    let snapshots = 0;
    await stock.runAgent({}, { onMessagesSnapshotEvent: () => void snapshots++ });
    const byId = (messages) => Object.fromEntries(messages.map((message) => [message.id, message]));
    expect([snapshots, byId(stock.messages)]).toEqual([1, byId((await client.thread()).messages)]);
  });

  it.each([true, false])(
    "costs what it changes, and replays exactly, with keepOriginals %s",
    async (keepOriginals) => {
      const { agent, client, thread, first } = await longThread({ agent: { keepOriginals } });
      const [guarded, before] = [countGuarded(), await storedBytes(thread)];
      agent.reply(restating(3, (step) => assistant("b", `Step ${step}: ${KEY}`)));
      const stream = await client.run({ messages: [user("u2")] });
      // Without originals, the message with the secret differs from what is stored, and is guarded once more.
      expect(guarded.take()).toBeLessThan(keepOriginals ? 300 : 3500);
      expect((await storedBytes(thread)) - before).toBeLessThan(35_000);
      expect(stream.ofType("MESSAGES_SNAPSHOT")).toHaveLength(3);
      expect(leaks(JSON.stringify(stream.events), KEY)).toBe(false);
      expect(leaks(await thread.dump(), KEY)).toBe(keepOriginals);
      const { messages } = await officialFold(stream.events, await officialFold(first.events));
      expect(messages).toEqual((await client.thread()).messages);

      // The rewind leaves the thread none of the pages that those snapshots refer to.
      await client.run({ messages: [user("u3")], forwardedProps: { relay: { rewindTo: "u1" } } });
      await client.run({ messages: [user("u4")] });
      await thread.hibernate();
      expect((await client.thread()).messages).toHaveLength(4);
      const { frames } = await client.replay({ cursor: first.cursor });
      expect(frames.slice(0, stream.frames.length)).toEqual(stream.frames);
      const socket = await connect(client, `&cursor=${first.cursor}`);
      await socket.closed();
      expect(socket.events()).toEqual(frames.map(({ event }) => event));
    },
  );

  it("guards an earlier message that it changes, and completes one that was cut off", async () => {
    const { agent, client } = await longThread();
    agent.reply(started(), open("cut"), delta("cut", "See gh"), { type: "RUN_ERROR", message: "No." });
    await client.run({ messages: [user("u2")] });
    expect((await client.thread()).messages.at(-1).content).toBe("See ");
    const rest = [user("u2"), assistant("cut", "See gh"), user("u3"), assistant("c", "Hi.")];
    agent.reply(run(snapshot(...HISTORY.with(3, assistant("a2", `Now ${KEY}`)), ...rest)));
    await client.run({ messages: [user("u3")] });
    const { messages } = await client.thread();
    expect([messages[3].content, messages.at(-3).content]).toEqual([
      expect.stringMatching(/^Now \W/),
      "See gh",
    ]);
    expect(leaks(JSON.stringify(messages), KEY)).toBe(false);
  });

  it("guards the whole thread once more after the guard's settings have changed", async () => {
    const { client, thread } = await longThread();
    const { agent } = await startRelay({
      agent: { guard: { patterns: [{ name: "its", pattern: "It’s 3\\." }] } },
    });
    await thread.hibernate();
    const guarded = countGuarded();
    agent.reply(restating(5, () => assistant("b", "Done.")));
    await client.run({ messages: [user("u2")] });
    expect(Math.round(guarded.take() / JSON.stringify(HISTORY).length)).toBe(1);
    expect((await client.thread()).messages[4].content).not.toContain("It’s 3.");
  });

  it("is checked against the log and skipped when its run is rejoined", async () => {
    const { agent, client, begin, reset } = await startResumable();
    agent.reply(FIRST_RUN);
    await client.run({ messages: [user("u1")] });
    const restated = (content) => snapshot(...HISTORY, user("u2"), assistant("b", content));
    const early = [started(), restated(text("b", 9000)), restated(text("b", 9000)), restated("Two.")];
    const { kept, stream } = await begin(early, { messages: [user("u2")] });
    await stream.until(({ cursor }) => cursor);
    await stream.hangUp();
    await reset();
    kept.end(restated("Three."), finished());
    const { events, last } = await client.replay({ cursor: stream.frames[0].id });
    expect(last.type).toBe("RUN_FINISHED");
    expect(events.flatMap(({ messages }) => messages?.at(-1).content.slice(0, 6) ?? [])).toEqual([
      "It’s b",
      "Two.",
      "Three.",
    ]);
  });
});

describe("a long thread's storage", () => {
  it("is not written again by a short turn", async () => {
    const { client } = await longThread();
    const encoded = countCalls(TextEncoder.prototype, "encode", ([piece]) =>
      piece.includes("It’s 1.") ? 1 : 0,
    );
    await client.run({ messages: [user("u2")] });
    // That is the request to the agent, at most.
    expect(encoded.take()).toBeLessThanOrEqual(1);
  });

  it("gives up replaced messages along with the log that could refer to them", async () => {
    const { agent, client } = await startRelay({ limits: { logBytes: 100_000 } });
    const thread = await threadObject(client);
    const activity = { messageId: "plan", activityType: "plan" };
    agent.reply(run({ type: "ACTIVITY_SNAPSHOT", ...activity, content: { notes: filler(40_000), step: 0 } }));
    await client.run({ messages: [user("u0")] });
    for (let step = 1; step <= 15; step++) {
      agent.reply(
        run({ type: "ACTIVITY_DELTA", ...activity, patch: [{ op: "replace", path: "/step", value: step }] }),
      );
      await client.run({ messages: [user(`u${step}`)] });
    }
    expect(await storedBytes(thread)).toBeLessThan(250_000);
    await thread.hibernate();
    expect((await client.thread()).messages[1].content).toEqual({ notes: filler(40_000), step: 15 });
  });

  it.each([true, false])(
    "gives up rewound text that shared a page with kept text, with keepOriginals %s",
    async (keepOriginals) => {
      const { agent, client } = await startRelay({ agent: { keepOriginals }, limits: { logBytes: 20_000 } });
      const thread = await threadObject(client);
      const turn = (id, answer, input) => {
        agent.reply(run(say(`to-${id}`, answer)));
        return client.run({ messages: [user(id, `Asked ${id}`)], ...input });
      };
      await turn("kept", text("kept"));
      await turn("REWOUND", text("REWOUND", 6000));
      if (keepOriginals) await thread.hibernate();
      await turn("again", "Yes.", { forwardedProps: { relay: { rewindTo: "REWOUND" } } });
      for (let step = 0; step < 5; step++) await turn(`u${step}`, text(step, 9000));
      expect(await thread.dump()).not.toMatch(/(Asked|It’s) REWOUND/);
      await thread.hibernate();
      const { messages } = await client.thread();
      expect([messages.length, messages[1].content]).toEqual([14, text("kept")]);
    },
  );

  it("takes a graph's hidden state once, however many steps restate it, and has it after a reset", async () => {
    const { agent, client } = await startRelay();
    const thread = await threadObject(client);
    const graph = (step) => ({ step, messages: ANSWERS.slice(0, 20 + step) });
    const answer = agent.hold().send(
      started(),
      times(10, (step) => state(graph(step))),
      call("c", "f"),
      result("c", "ok"),
    );
    const stream = await client.start({ messages: [user("u1")] });
    await stream.until(({ types }) => types.includes("TOOL_CALL_RESULT"));
    await stream.hangUp();
    expect(await storedBytes(thread)).toBeLessThan(
      1.1 * new TextEncoder().encode(JSON.stringify(graph(9))).length,
    );
    await thread.crash();
    answer.cut();
    await until(async () => (await client.thread()).run.status === "failed");
    await client.run({ messages: [user("u2")] });
    expect(JSON.stringify(agent.input.state)).toBe(JSON.stringify(graph(9)));
  });
});

describe("earlier A2UI surfaces", () => {
  const on = (surfaceId, operations) =>
    JSON.parse(JSON.stringify(operations).replaceAll('"s"', `"${surfaceId}"`));
  const card = (id) => on(id, a2ui.surface(a2ui.text(`Earlier **${id}**`), a2ui.image(a2ui.bound, "photo")));
  const countRead = () => countCalls(JSON, "parse", ([json]) => (json.includes("Earlier") ? 1 : 0));

  it("are read only if a run names them, however their id is spelt", () => {
    const shown = times(50, (index) => shownAs.result(card(`card-${index}.`)));
    shown[7].content = shown[7].content.replaceAll('"card-7."', '"c\\u0061rd-7."');
    const { show, refusals } = surfaceGuard({ shown });
    const read = countRead();
    show(on("new", a2ui.surface(a2ui.text("Hi"))));
    expect([read.take(), refusals]).toEqual([1, []]);
    for (const id of ["card-7.", "card-8."]) show(on(id, [a2ui.data("/u", a2ui.BAD)]), id);
    expect([read.take(), refusals]).toEqual([1, ["url", "url"]]);
  });

  it("are not judged again when a snapshot restates them", async () => {
    const { agent, client } = await startRelay();
    const drawn = (id, operations) => {
      const content = JSON.stringify({ a2ui_operations: operations });
      return [...call(id, "draw", "{}"), result(id, content)];
    };
    agent.reply(run(times(20, (index) => drawn(`c${index}`, card(`card-${index}.`))).flat()));
    await client.run({ messages: [user("u1")] });
    const { messages } = await client.thread();
    const read = countCalls(JSON, "parse", ([json]) =>
      json.startsWith('{"a2ui') && json.includes("Earlier") ? 1 : 0,
    );
    const turn = drawn("new", on("new", a2ui.surface(a2ui.text("Hi"))));
    agent.reply(run(turn, snapshot(...messages, user("u2"), assistant("b", "Drawn."))));
    expect((await client.run({ messages: [user("u2")] })).types).toContain("MESSAGES_SNAPSHOT");
    expect(read.take()).toBe(0);
  });
});
