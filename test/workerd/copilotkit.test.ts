import { describe, expect, it } from "vitest";
import { officialFold, refusal, Stream } from "../support/client.ts";
import { COPILOT as AGENT, post } from "../support/copilotkit.ts";
import { call, delta, finished, open, run, say, started, user } from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";

const THREADS = "/copilotkit/threads";
const agentId = "default";

const connect = (client, input, headers) => Stream.of(post(client, "connect", input, headers));

async function startLiveRun({ agent, client }, runId = "r") {
  const answer = agent.hold().send(started(), open("m"), delta("m", "Half done. "));
  const stream = await Stream.of(post(client, "run", { runId, messages: [user(`u-${runId}`)] }));
  return { answer, stream: await stream.until(({ text }) => text !== "") };
}

it("info lists the agents that the caller may use, and claims no licence", async () => {
  const url = "https://agent.example/";
  const { client } = await startRelay({
    agents: {
      help: { url, description: "Helps" },
      plain: { url, plainText: true },
      staff: { url, scopes: ["x"] },
    },
  });
  const info = await client.json("GET", "/copilotkit/info");
  expect(Object.keys(info.agents)).toEqual(["help", "plain"]);
  expect(info).toMatchObject({
    agents: { help: { description: "Helps" } },
    suggestions: true,
    a2ui: { enabled: true, agents: ["help"] },
    threadEndpoints: { list: true, mutations: true, inspect: false },
  });
  expect(JSON.stringify(info)).not.toMatch(/licen[sc]e|entitlement|agent\.example/i);
});

describe("connect", () => {
  it("answers an unknown thread with an empty stream, and stores nothing", async () => {
    const { agent, client, alerts } = await startRelay();
    const stream = await (await connect(client, { messages: [user("u")] })).end();
    expect(stream.response.status).toBe(200);
    expect(stream.response.headers.get("Content-Type")).toBe("text/event-stream");
    expect([stream.events, agent.requests, alerts()]).toEqual([[], [], []]);
    expect(await (await threadObject(client)).tables()).toEqual([]);
  });

  it("restates the whole thread whatever the cursor, then closes", async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(say("a", "Grüße 🙂 ".repeat(20_000))));
    const { cursor } = await client.run({ messages: [user("u")] });
    const stream = await (await connect(client, {}, { "Last-Event-ID": cursor })).end();
    expect((await officialFold(stream.events)).messages).toEqual((await client.thread()).messages);
    expect(stream.frames).toEqual((await client.replay()).frames);
  });

  it("follows a live run to its end", async () => {
    const relay = await startRelay();
    const { answer } = await startLiveRun(relay);
    const stream = await connect(relay.client);
    answer.end(delta("m", "All done."), finished());
    await stream.end();
    expect((await officialFold(stream.events)).messages.at(-1).content).toBe("Half done. All done.");
  });

  it("passes a failure on as it happens, and afterwards as an error that raises no alarm", async () => {
    const relay = await startRelay();
    const { answer } = await startLiveRun(relay);
    const witness = await connect(relay.client);
    answer.end();
    const { last } = await witness.end();
    expect(last).toMatchObject({ type: "RUN_ERROR", code: "upstream_truncated" });

    const later = await (await connect(relay.client)).end();
    expect(later.types).not.toContain("RUN_FINISHED");
    expect(later.last).toEqual({
      type: "RUN_ERROR",
      message: last.message,
      code: "abort",
      metadata: { relay: { replayed: true, code: "upstream_truncated" } },
    });
    expect((await relay.client.replay()).last).toEqual(last);
  });

  it("goes on from a cursor in the body, and takes a failure after it for news", async () => {
    const relay = await startRelay();
    const { answer, stream } = await startLiveRun(relay);
    const { cursor } = stream;
    answer.end(delta("m", "Not all."));
    await stream.end();
    const rest = await (await connect(relay.client, { cursor })).end();
    expect([rest.text, rest.last.code]).toEqual(["Not all.", "upstream_truncated"]);
    for (const bad of [7, "x"])
      expect((await refusal(post(relay.client, "connect", { cursor: bad }))).code).toBe("invalid_cursor");
  });

  it("needs a thread id", async () => {
    const { client } = await startRelay();
    expect(await refusal(post(client, "connect", { threadId: 7 }))).toMatchObject({ code: "invalid_input" });
  });
});

describe("stop", () => {
  it.each([[{ runId: "r" }], [{}], [undefined]])("ends the live run, given the body %j", async (body) => {
    const relay = await startRelay();
    const { stream } = await startLiveRun(relay);
    expect(await relay.client.json("POST", `${AGENT}/stop/t`, body)).toEqual({ stopped: true });
    expect((await stream.end()).last.outcome).toEqual({ type: "cancelled" });
  });

  it("leaves a later run alone when it names an earlier one, or is malformed", async () => {
    const relay = await startRelay();
    const { client } = relay;
    await client.run({ runId: "first", messages: [user("u")] });
    expect(await client.json("POST", `${AGENT}/stop/t`)).toEqual({ stopped: false });
    const { answer, stream } = await startLiveRun(relay);
    expect(await client.json("POST", `${AGENT}/stop/t`, { runId: "first" })).toEqual({ stopped: false });
    for (const body of [{ runId: 1 }, "[]", "{"])
      expect((await refusal(client.request("POST", `${AGENT}/stop/t`, { body }))).code).toBe("invalid_input");
    answer.end(finished());
    await stream.end();
    expect((await client.thread()).run.status).toBe("completed");
  });
});

describe("threads", () => {
  const list = (client, query = "") => client.json("GET", `${THREADS}?agentId=default${query}`);
  const ids = ({ threads }) => threads.map(({ id }) => id);

  it("come in pages", async () => {
    const { client } = await startRelay();
    for (const threadId of ["a", "b", "c"]) await client.run({ threadId, messages: [user("u")] });
    const first = await list(client, "&limit=2");
    const second = await list(client, `&limit=2&cursor=${first.nextCursor}`);
    expect([ids(first), ids(second), second.nextCursor]).toEqual([["c", "b"], ["a"], null]);
  });

  it("can be renamed, archived, restored and deleted", async () => {
    const { client } = await startRelay();
    const id = "50% a/b";
    const path = `${THREADS}/${encodeURIComponent(id)}`;
    await client.run({ threadId: id, messages: [user("u")] });
    const renamed = await client.json("PATCH", path, { agentId, name: "Trip" });
    const time = expect.stringMatching(/^\d{4}-/);
    expect(renamed).toEqual({ id, agentId, name: "Trip", archived: false, createdAt: time, updatedAt: time });

    expect(await client.json("POST", `${path}/archive`, { agentId })).toEqual({ threadId: id, archived: true });
    expect([ids(await list(client)), ids(await list(client, "&includeArchived=true"))]).toEqual([[], [id]]);
    await client.json("PATCH", path, { agentId, archived: false });
    expect((await list(client)).threads).toEqual([renamed]);

    expect(await client.json("DELETE", path, { agentId })).toEqual({ threadId: id, deleted: true });
    expect(ids(await list(client, "&includeArchived=true"))).toEqual([]);
    expect((await refusal(client.request("GET", client.threadPath(id)))).status).toBe(404);
  });

  it.each([
    ["GET", "", undefined, "invalid_input"],
    ["GET", "?agentId=other", undefined, "not_found"],
    ["GET", "?agentId=default&cursor=x", undefined, "invalid_input"],
    ["PATCH", "/t", { name: "x" }, "invalid_input"],
    ["PATCH", "/t", { agentId, name: "x".repeat(257) }, "invalid_input"],
    ["DELETE", "/t", { agentId: "other" }, "not_found"],
  ])("refuse %s %s, case %#", async (method, path, body, code) => {
    const { client } = await startRelay();
    await client.run({ messages: [user("u")] });
    expect((await refusal(client.request(method, THREADS + path, { body }))).code).toBe(code);
    expect((await list(client)).threads).toMatchObject([{ id: "t", name: null }]);
  });
});

describe("the single endpoint", () => {
  const ask = (client, method, params, body) =>
    client.request("POST", "/copilotkit", { body: { method, params, body } });
  const resource = async (client, httpMethod, path, body) =>
    (await ask(client, "resource/request", { httpMethod, path }, body)).json();
  const input = (threadId, messages, extra) => ({ threadId, runId: crypto.randomUUID(), messages, ...extra });

  it("runs, stops, restores, lists, renames and deletes a thread", async () => {
    const { agent, client } = await startRelay();
    const threadId = "50% a/b?";
    expect(await (await ask(client, "info")).json()).toMatchObject({
      singleRoute: { resourceOperations: true, threadEndpoints: { list: true } },
    });
    agent.hold().send(started(), open("m"), delta("m", "Half done. "));
    const stream = await Stream.of(ask(client, "agent/run", { agentId }, input(threadId, [user("u")])));
    await stream.until(({ text }) => text !== "");
    expect(await (await ask(client, "agent/stop", { agentId, threadId })).json()).toEqual({ stopped: true });
    await stream.end();
    const restored = await (await Stream.of(ask(client, "agent/connect", { agentId }, { threadId }))).end();
    expect((await officialFold(restored.events)).messages).toHaveLength(2);

    const path = `/threads/${encodeURIComponent(threadId)}`;
    await resource(client, "PATCH", path, { agentId, name: "Trip" });
    const list = async () => (await resource(client, "GET", "/threads?agentId=default")).threads;
    expect(await list()).toMatchObject([{ id: threadId, name: "Trip" }]);
    await resource(client, "DELETE", path, { agentId });
    expect(await list()).toEqual([]);
  });

  it("answers a run that asks for suggestions, and makes no thread of it", async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(call("s", "copilotkitSuggest", '{"suggestions":[{"title":"Go","message":"Go on."}]}')));
    const forwardedProps = { toolChoice: { type: "function", function: { name: "copilotkitSuggest" } } };
    const answer = await ask(client, "agent/run", { agentId }, input("x", [user("x")], { forwardedProps }));
    expect(await answer.text()).toContain("Go on.");
    expect((await resource(client, "GET", "/threads?agentId=default")).threads).toEqual([]);
  });

  it("takes a transcript that is too large only because it resends what is stored", async () => {
    const { agent, client } = await startRelay({ limits: { requestBytes: 100_000 } });
    const send = (...messages) => ask(client, "agent/run", { agentId }, input("t", messages));
    const [first, second] = [user("u1", "a ".repeat(30_000)), user("u2", "b ".repeat(30_000))];
    await (await send(first)).text();
    await (await send(first, second)).text();
    expect(agent.input.messages.filter(({ role }) => role === "user")).toEqual([first, second]);
    expect((await refusal(send(user("u3", "c ".repeat(60_000))))).code).toBe("too_large");
  });

  it.each([
    [undefined, undefined, "invalid_input", "method"],
    ["transcribe", undefined, "not_found", "transcribe"],
    ["agent/run", {}, "invalid_input", "params.agentId"],
    ["agent/run", { agentId }, "invalid_input", "RunAgentInput"],
    ["agent/stop", { agentId }, "invalid_input", "params.threadId"],
    ["agent/connect", { agentId: "other" }, "not_found", "other"],
    ["resource/request", { httpMethod: "GET", path: "/memories" }, "invalid_input", "/threads"],
    ["resource/request", { httpMethod: "GET", path: "/threads/t/events" }, "not_found", "/threads/t/events"],
    ["resource/request", { httpMethod: "DELETE", path: "/threads/../../v1/me" }, "invalid_input", "/threads"],
  ])("refuses %s with %j", async (method, params, code, words) => {
    const { client } = await startRelay();
    expect(await refusal(ask(client, method, params))).toMatchObject({
      code,
      message: expect.stringContaining(words),
    });
  });
});
