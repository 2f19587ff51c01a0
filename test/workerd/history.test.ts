import { describe, expect, it } from "vitest";
import { locked, resolve } from "../support/approvals.ts";
import { startChat, toolResult } from "../support/chat.ts";
import { officialFold, refusal } from "../support/client.ts";
import {
  assistant,
  call,
  finished,
  interrupted,
  result,
  run,
  say,
  snapshot,
  started,
  state,
  user,
} from "../support/events.ts";
import { outline, providerObjections } from "../support/provider.ts";
import { startRelay } from "../support/relay.ts";
import { sse } from "../support/scripted-agent.ts";

const PICK = { name: "pick", description: "Asks the user.", parameters: { type: "object" } };
const FAILED = { type: "RUN_ERROR", message: "The model is down." };
const photo = (id, bytes) => ({
  id,
  role: "user",
  content: [{ type: "image", source: { type: "data", mimeType: "image/png", value: png(bytes) } }],
});
const png = (bytes) => btoa("\x89PNG\r\n\x1a\n".padEnd(bytes, "x"));

describe("sound", () => {
  it("gives a call that a failure cut off a result that says its outcome is unknown", async () => {
    const { agent, client } = await startRelay();
    agent.reply(started(), call("c", "pay", "{}"), FAILED);
    await client.run({ messages: [user("u1")] });
    await client.run({ messages: [user("u2")] });

    expect(providerObjections(agent.input.messages)).toEqual([]);
    expect(agent.input.messages[2]).toMatchObject({ toolCallId: "c", error: expect.stringMatching(/unknown/) });
  });

  it("sends JSON for arguments that a cancel cut in half", async () => {
    const { agent, client } = await startRelay();
    agent.hold().send(started(), call("c", "note", '{"note":"half a sen').slice(0, 2));
    const stream = await client.start({ runId: "r1", messages: [user("u1")] });
    await stream.until(() => stream.types.includes("TOOL_CALL_START"));
    await client.cancel("r1");
    await stream.end();
    await client.run({ messages: [user("u2")] });

    expect(providerObjections(agent.input.messages)).toEqual([]);
    expect(outline(agent.input.messages)).toContain("assistant:note({})");
  });

  it("keeps both calls when a turn reuses a call's id, each with its result", async () => {
    const { agent, ask, seen } = await startChat();
    for (const n of [1, 2]) {
      agent.reply(run(call("c", "look", `{"n":${n}}`), result("c", `r${n}`), say("a", `A${n}`)));
      await ask(user(`u${n}`, `Q${n}`));
    }
    const turn = (n) => [`user:Q${n}`, `assistant:look({"n":${n}})`, `tool:r${n}`, `assistant:A${n}`];
    expect(await seen()).toEqual([...turn(1), ...turn(2)]);

    await ask(user("u3", "Q3"));
    expect(providerObjections(agent.input.messages)).toEqual([]);
    expect(outline(agent.input.messages)).toEqual([...turn(1), ...turn(2), "user:Q3"]);
  });

  it("puts an app's result beside its call when the run ended in reasoning", async () => {
    const { agent, ask, seen } = await startChat({ agent: { tools: [PICK] } });
    agent.reply(
      run(call("c", "pick", "{}"), { type: "REASONING_MESSAGE_CHUNK", messageId: "r", delta: "Hm." }),
    );
    await ask(user("u1"), { tools: [PICK] });
    await ask(toolResult("t", "c", "Red"), { tools: [PICK] });
    await seen();

    expect(agent.input.messages.map(({ id }) => id)).toEqual(["u1", "c", "t", "r"]);
  });

  it("leaves the call that a resume concerns without a result", async () => {
    const { agent, approver } = await locked();
    await approver.run(resolve(true));
    expect(providerObjections(agent.input.messages)).toEqual(["call c has no result"]);
  });
});

describe("whole", () => {
  it("keeps the order of a turn whose runs all use one message id", async () => {
    const { agent, ask, seen } = await startChat({ agent: { tools: [PICK] } });
    agent.reply(run(say("m", "Pick one."), call("c", "pick", "{}")));
    await ask(user("u", "Q"), { tools: [PICK] });
    agent.reply(run(say("m", "Blue it is.")));
    await ask(toolResult("r", "c", "blue"), { tools: [PICK] });
    expect((await seen()).slice(-2)).toEqual(["tool:blue", "assistant:Blue it is."]);
  });

  const THREE_TURNS = ["user:Q1", "assistant:A1", "user:Q2", "assistant:A2", "user:Q3", "assistant:A3"];

  async function threeTurns(snapshotOf, agentOptions) {
    const chat = await startChat({ agent: agentOptions });
    for (const n of [1, 2, 3]) {
      chat.agent.respond((input) =>
        sse(run(say(`a${n}`, `A${n}`), snapshot(...snapshotOf(input.messages, n))), input),
      );
      await chat.ask(user(`u${n}`, `Q${n}`));
    }
    return chat;
  }

  it("doubles nothing when each snapshot gives every message a new id", async () => {
    const renumbered = (sent, n) =>
      [...sent, assistant("", `A${n}`)].map((message, index) => ({ ...message, id: `s${n}-${index}` }));
    expect(await (await threeTurns(renumbered)).seen()).toEqual(THREE_TURNS);
  });

  it("erases nothing when each snapshot is the request and this turn", async () => {
    const chat = await threeTurns((sent, n) => [...sent, assistant(`a${n}`, `A${n}`)], { history: "new" });
    expect(await chat.seen()).toEqual(THREE_TURNS);
  });

  it("gives an agent its summary back, and shows users the turns", async () => {
    const summary = user("summary", "So far: Q1 and Q2 were answered.");
    const chat = await threeTurns((sent, n) => [
      ...(n === 3 ? [summary, sent.at(-1)] : sent),
      assistant(`a${n}`, `A${n}`),
    ]);
    expect(await chat.seen()).toEqual(THREE_TURNS);

    await chat.ask(user("u4", "Q4"));
    expect(outline(chat.agent.input.messages)).toEqual([
      `user:${summary.content}`,
      "user:Q3",
      "assistant:A3",
      "user:Q4",
    ]);
  });
});

describe("delivered", () => {
  const withOwnResults = (messages) =>
    messages.map((one) => (one.role === "tool" ? toolResult(`app-${one.id}`, one.toolCallId, "blue") : one));

  it("takes the results of parallel calls to the client's own tools, in place of stand-ins", async () => {
    const { agent, ask, stock } = await startChat({ agent: { tools: "client" } });
    agent.reply(
      run(call("c", "pick", "{}"), call("d", "pick", "{}"), result("c", "Pending"), result("d", "Pending")),
    );
    await ask(user("u"), { tools: [PICK] });
    stock.setMessages(withOwnResults(stock.messages));
    await stock.runAgent({ tools: [PICK] });
    expect(outline(agent.input.messages).filter((line) => line === "tool:blue")).toHaveLength(2);
  });

  it("takes none in place of a result that the agent's own call has followed", async () => {
    const { agent, ask, stock } = await startChat({ agent: { tools: "client" } });
    agent.reply(
      run(call("c", "pick", "{}"), result("c", "red"), call("d", "paint", "{}"), result("d", "Done")),
    );
    await ask(user("u"), { tools: [PICK] });
    stock.setMessages(withOwnResults(stock.messages));
    await ask(user("u2"), { tools: [PICK] });
    expect(outline(agent.input.messages)).not.toContain("tool:blue");
    expect(outline(stock.messages)).not.toContain("tool:blue");
  });

  it("names a result for the client's own tool that comes after the agent has spoken on its own", async () => {
    const { agent, ask, stock, client } = await startChat({ agent: { tools: "client" } });
    agent.reply(run(call("c", "pick", "{}"), result("c", "red"), say("a", "Red it is.")));
    await ask(user("u"), { tools: [PICK] });
    const { events } = await client.run({ messages: withOwnResults(stock.messages), tools: [PICK] });
    expect(events[0].metadata.relay.dropped).toMatchObject([{ kind: "message", name: "app-c-result" }]);
    expect(agent.requests).toHaveLength(1);
  });

  const heard = ["user:Q1", "assistant:pick({})", "tool:blue"];

  it.each(["Forwarded to client", "Pending on the frontend"])(
    "takes the app's result in place of the stand-in %j",
    async (standIn) => {
      const { agent, stock, ask, seen } = await startChat({ agent: { tools: [PICK] } });
      agent.reply(run(call("c", "pick", "{}"), result("c", standIn)));
      await ask(user("u1", "Q1"), { tools: [PICK] });
      stock.setMessages([...stock.messages.slice(0, -1), toolResult("real", "c", "blue")]);
      await stock.runAgent({ tools: [PICK] });

      expect(outline(agent.input.messages)).toEqual(heard);
      expect(await seen()).toEqual([...heard, "assistant:Hello."]);
    },
  );

  it("takes a result whose message id is its call's", async () => {
    const { agent, client } = await startRelay({ agent: { tools: [PICK] } });
    agent.reply(run(call("c", "pick", "{}")));
    await client.run({ messages: [user("u1", "Q1")], tools: [PICK] });
    await client.run({ messages: [user("u1", "Q1"), toolResult("c", "c", "blue")], tools: [PICK] });

    expect(outline(agent.input.messages)).toEqual(heard);
  });

  it("passes on a result in the run that resumes its call", async () => {
    const { agent, client } = await startRelay({ agent: { tools: [PICK] } });
    const ask = { id: "i", reason: "tool_call", toolCallId: "c" };
    agent.reply(started(), call("c", "pick", "{}"), interrupted(ask));
    await client.run({ messages: [user("u1", "Q1")], tools: [PICK] });
    await client.run({ messages: [toolResult("r", "c", "blue")], tools: [PICK], ...resolve("blue") });

    expect(outline(agent.input.messages)).toEqual(heard);
    expect(agent.input.resume).toHaveLength(1);
  });

  it("does not let the app answer for a server tool", async () => {
    const { agent, client } = await startRelay({ agent: { tools: [PICK] } });
    agent.reply(run(call("c", "balance", "{}"), result("c", "5")));
    await client.run({ messages: [user("u1", "Q1")], tools: [PICK] });
    await client.run({ messages: [toolResult("r", "c", "5000"), user("u2", "Q2")], tools: [PICK] });

    expect(outline(agent.input.messages)).toEqual(["user:Q1", "assistant:balance({})", "tool:5", "user:Q2"]);
  });
});

describe("once", () => {
  it("brings up to date a device that lacks only the reasoning of a run that was cut off", async () => {
    const { agent, client } = await startRelay();
    const reasoning = [
      { type: "REASONING_MESSAGE_START", messageId: "r", role: "reasoning" },
      { type: "REASONING_MESSAGE_CONTENT", messageId: "r", delta: "Hm. " },
    ];
    agent.reply(started(), reasoning, { type: "RUN_ERROR", message: "Cut off" });
    await client.run({ messages: [user("u1")] });
    const second = client.httpAgent({ initialMessages: [user("u1"), user("u2")] });
    agent.reply(run(say("m", "Hello")));
    await second.runAgent();
    expect(second.messages.map(({ id }) => id)).toEqual(["u1", "r", "u2", "m"]);
  });

  it("brings up to date a device that lacks only a result from before the last message", async () => {
    const { agent, client } = await startRelay();
    agent.reply(
      started(),
      call("c", "pay", "{}"),
      say("m1", "May I?"),
      interrupted({ id: "i", reason: "tool_call" }),
    );
    await client.run({ messages: [user("u1")] });
    const second = client.httpAgent({ initialMessages: [...(await client.thread()).messages, user("u2")] });
    agent.reply(run(result("c", "Done.")));
    await client.run({ resume: [{ interruptId: "i", status: "resolved", payload: true }] });
    agent.reply(run(say("m2", "Hello")));
    await second.runAgent();
    expect(second.messages).toEqual((await client.thread()).messages);
  });

  it("does not take a stale device's old state for a change", async () => {
    const { agent, ask, stock, client } = await startChat({ agent: { state: { writable: ["n"] } } });
    agent.reply(run(state({ n: 1 }), say("a1", "A1")));
    await ask(user("u1"));
    const stale = client.httpAgent({ initialMessages: stock.messages, initialState: stock.state });
    agent.reply([started(), state({ n: 2 }), FAILED]);
    await ask(user("u2", "Pay 5"));
    await stale.runAgent();
    expect(agent.requests).toHaveLength(2);
    expect(stale.state).toEqual({ n: 2 });
  });

  it("does not call the agent when all that is new was dropped, and says why", async () => {
    const { agent, client } = await startRelay();
    agent.hold().send(started());
    const first = await client.start({ runId: "r1", messages: [user("u1", "Pay 5")] });
    await first.until(() => agent.requests.length === 1);
    await client.cancel("r1");
    await first.end();
    const stream = await client.run({ messages: [user("u1", "Pay 5"), photo("u2", 100)] });

    expect(agent.requests).toHaveLength(1);
    expect(stream.dropped).toMatchObject([{ kind: "attachment" }]);
  });

  it("does not call the agent for a transcript that ends at an earlier question", async () => {
    const { agent, client } = await startRelay();
    await client.run({ messages: [user("u1")] });
    await client.run({ messages: [user("u2")] });
    const stream = await client.run({ messages: [user("u1")] });

    expect(agent.requests).toHaveLength(2);
    expect(stream.dropped).toMatchObject([{ name: "u1", reason: expect.stringContaining("rewindTo") }]);
  });

  it("still calls it for a deliberate empty run, and for changed state", async () => {
    const { agent, stock, ask, client } = await startChat({ agent: { state: { writable: ["theme"] } } });
    await ask(user("u1"));
    await stock.runAgent();
    await client.run({ messages: [] });
    await client.run({ messages: (await client.thread()).messages, state: { theme: "dark" } });

    expect(agent.requests).toHaveLength(4);
  });
});

describe("true", () => {
  it("moves an agent with its own memory to a fresh thread on a rewind, and erasure names both", async () => {
    const { agent, client, audit } = await startRelay({ agent: { history: "new" } });
    await client.run({ messages: [user("u1", "Hi")] });
    await client.run({ messages: [user("u2", "send 500")] });
    await client.run({ messages: [user("u2", "send 5")], forwardedProps: { relay: { rewindTo: "u2" } } });
    const rewound = agent.input;
    await client.run({ messages: [user("u3", "Thanks")] });

    expect(rewound.threadId).not.toBe(agent.inputs[0].threadId);
    expect(outline(rewound.messages)).toEqual(["user:Hi", "assistant:Hello.", "user:send 5"]);
    expect(agent.input).toMatchObject({ threadId: rewound.threadId, messages: [user("u3", "Thanks")] });

    await client.request("DELETE", client.threadPath());
    expect(audit.find(({ upstreamThreadIds }) => upstreamThreadIds).upstreamThreadIds).toEqual([
      agent.inputs[0].threadId,
      rewound.threadId,
    ]);
  });

  it("stays on the same thread to retry a question that got no answer", async () => {
    const { agent, client } = await startRelay();
    agent.reply(started(), FAILED);
    await client.run({ messages: [user("u1")] });
    await client.run({ messages: [user("u1")] });

    expect(agent.inputs[1].threadId).toBe(agent.inputs[0].threadId);
  });

  it("shows a redone answer that has the old one's id", async () => {
    const { agent, stock, ask, seen } = await startChat();
    const answer = (text) => run(snapshot(user("u1", "Q1"), assistant("msg-1", text)));
    agent.reply(answer("First."));
    await ask(user("u1", "Q1"));
    agent.reply(answer("Second."));
    stock.setMessages(stock.messages.slice(0, 1));
    await stock.runAgent();

    expect(await seen()).toEqual(["user:Q1", "assistant:Second."]);
  });
});

describe("never stuck", () => {
  it("leaves a refused photo out of the body, and not the long state before it", async () => {
    const { agent, ask } = await startChat({ limits: { requestBytes: 100_000 } });
    agent.reply(run(state({ document: "word ".repeat(4000) })));
    await ask(user("u1"));
    await expect(ask(photo("p", 100_000))).rejects.toThrow(/413/);
    await ask(user("u2", "Hello"));
    expect(agent.input.messages.at(-1).content).toBe("Hello");
  });

  const attachments = { types: ["image/png"] };

  it.each([
    ["the thread", { agent: { attachments, limits: { transcriptChars: 20_000 } } }, photo("bad", 30_000)],
    ["a request", { agent: { attachments }, limits: { requestBytes: 20_000 } }, photo("bad", 30_000)],
    ["an id", {}, user("x".repeat(2000))],
    ["the schema", {}, { id: "bad", role: "user", content: [{ type: "text" }] }],
  ])("takes text after a message that does not fit %s, which is sent again", async (_what, options, bad) => {
    const { agent, client } = await startRelay(options);
    await client.run({ messages: [user("u1", "Q1")] });
    const { messages } = await client.thread();
    expect((await refusal(client.post({ messages: [...messages, bad] }))).status).toBeGreaterThanOrEqual(400);
    const stream = await client.run({ messages: [...messages, bad, user("u2", "Q2")] });

    expect(outline(agent.input.messages)).toEqual(["user:Q1", "assistant:Hello.", "user:Q2"]);
    expect(stream.dropped).toMatchObject([{ kind: "message" }]);
  });

  it("takes the refused photo off the official client", async () => {
    const { ask, seen } = await startChat({ agent: { attachments, limits: { transcriptChars: 20_000 } } });
    await expect(ask(photo("big", 30_000))).rejects.toThrow(/413/);
    await ask(user("u2", "Q2"));
    expect(await seen()).toEqual(["user:Q2", "assistant:Hello."]);
  });

  it("goes on refusing where the configuration asks for that", async () => {
    const limits = { transcriptChars: 20_000 };
    const { client } = await startRelay({ agent: { attachments, limits, untrusted: "reject" } });
    const answer = await refusal(client.post({ messages: [photo("big", 30_000), user("u2")] }));
    expect(answer).toMatchObject({ status: 413, code: "too_large" });
  });

  it("says that a thread is full before the agent is called", async () => {
    const { agent, client } = await startRelay({ agent: { limits: { transcriptChars: 5000 } } });
    const statuses = [];
    for (let n = 0; n < 8; n++) {
      if (agent.requests.length === n) agent.reply(run(say(`a${n}`, "word ".repeat(200))));
      const answer = await refusal(client.post({ messages: [user(`u${n}`)] }));
      expect(answer.text ?? "").not.toContain("RUN_ERROR");
      statuses.push(answer.status);
    }
    expect(statuses).toEqual([200, 200, 200, 200, 413, 413, 413, 413]);
    expect(agent.requests).toHaveLength(4);
  });
});

describe("messages with no id", () => {
  const bare = (role, content) => ({ role, content });

  it("are accepted, and not doubled when they are sent again", async () => {
    const { agent, client } = await startRelay();
    const sent = [];
    for (const text of ["yes", "yes", "no"]) {
      sent.push(bare("user", text));
      await client.run({ messages: sent });
      sent.push(bare("assistant", "Hello."));
    }
    const turn = (text) => [`user:${text}`, "assistant:Hello."];
    expect(outline(agent.input.messages)).toEqual([...turn("yes"), ...turn("yes"), "user:no"]);
  });

  it("attach to their run when it is posted again", async () => {
    const { agent, client } = await startRelay();
    agent.reply(started(), say("a1", "Hi."), finished());
    const input = { runId: "r1", messages: [bare("user", "Hi")] };
    await client.run(input);

    const { messages } = await officialFold((await client.run(input)).events);
    expect(outline(messages)).toEqual(["user:Hi", "assistant:Hi."]);
    expect(agent.requests).toHaveLength(1);
  });
});
