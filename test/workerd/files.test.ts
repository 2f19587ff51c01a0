import { createHash } from "node:crypto";
import { decodeJwt } from "jose";
import { describe, expect, it } from "vitest";
import { refusal, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { assistant, call, finished, run, started, user } from "../support/events.ts";
import {
  asking,
  base64,
  download,
  fileCount,
  fileOf,
  inline,
  sourcesIn,
  startWithFiles,
  textBytes,
  textFile,
  upload,
} from "../support/files.ts";
import { ownerOf, threadObject } from "../support/relay.ts";

/** The official client, and the size of each request that it makes. */
function stockClient(client) {
  const sizes = [];
  const stock = client.httpAgent({
    fetch(url, init) {
      sizes.push(init.body.length);
      return client.fetcher(url, init);
    },
  });
  const ask = (message, parameters) => {
    stock.addMessage(message);
    return stock.runAgent(parameters);
  };
  return { stock, sizes, ask };
}

describe("a stock client's inline file", () => {
  it("keeps showing, is not sent again, and reaches the agent every turn", async () => {
    const { agent, client } = await startWithFiles();
    const { stock, sizes, ask } = stockClient(client);
    const photos = [fileOf("image/png", 400_001), fileOf("image/jpeg", 400_002)];
    await ask(asking("u1", inline(photos[0], "a.png")));
    await ask(asking("u2", inline(photos[1])));
    await ask(user("u3"));
    expect(sizes[2]).toBeLessThan(3000);
    expect(await Promise.all(sourcesIn(stock.messages).map(({ value }) => download(value)))).toEqual(
      photos.map(base64),
    );
    expect(agent.input.messages[0].content[1]).toEqual(inline(photos[0], "a.png"));
    expect(sourcesIn(agent.input.messages).map(({ value }) => value)).toEqual(photos.map(base64));
    const { body, headers } = agent.requests[2];
    expect(decodeJwt(headers["relay-assertion"]).body_sha256).toBe(
      createHash("sha256").update(body).digest("base64url"),
    );
    expect(await textBytes(client)).toBeLessThan(20_000);
  });

  it("may be larger than requestBytes, and is spared its message if it is refused", async () => {
    const options = { limits: { requestBytes: 200_000 }, attachments: { maxBytes: 300_000 } };
    const { agent, client } = await startWithFiles(options);
    const { stock, sizes, ask } = stockClient(client);
    const files = [fileOf("application/pdf", 100_001), fileOf("image/png", 300_000), fileOf()];
    const first = asking("u1", ...files.map((file) => inline(file)));
    await ask(first, { runId: "r" });
    expect(agent.input.messages).toEqual([first]);
    expect((await client.run({ runId: "r", messages: [first] })).text).toBe("");
    await ask(asking("u2", inline(fileOf("image/png", 300_001), "large.png")));
    await ask(asking("u3", inline(fileOf("image/png", 300_000, "<html>"), "page.png")));
    await ask(user("u4"));
    expect(stock.messages.flatMap(({ content }) => content[1]?.text ?? [])).toEqual([
      "[large.png was not attached: it is too large.]",
      "[page.png was not attached: its type or content is not accepted.]",
    ]);
    expect(await Promise.all(sourcesIn(stock.messages).map(({ value }) => download(value)))).toEqual(
      files.map(base64),
    );
    expect([sizes[3] < 4000, agent.requests.length, await fileCount(client)]).toEqual([true, 4, 3]);
  });

  it.each([
    ["/copilotkit/agent/default/run", (input) => input],
    ["/copilotkit", (body) => ({ method: "agent/run", params: { agentId: "default" }, body })],
  ])("may be larger than requestBytes at %s too", async (path, wrap) => {
    const { agent, client } = await startWithFiles({ limits: { requestBytes: 100_000 } });
    const messages = [asking("u1", inline(fileOf("application/pdf", 200_000)))];
    await (await client.request("POST", path, { body: wrap({ threadId: "t", runId: "r", messages }) })).text();
    expect(agent.input.messages).toEqual(messages);
  });

  const pdf = (size) => inline(fileOf("application/pdf", size));
  const longText = { type: "text", text: "word".repeat(5000) };

  it.each([
    ["in each of two new messages", () => [asking("u1", pdf(90_000)), asking("u2", pdf(90_000))]],
    ["after a long text", () => [asking("u1", longText, pdf(250_000))]],
    ["between long texts", () => [asking("u1", longText, pdf(130_000), longText)]],
  ])("may take a request past requestBytes %s", async (_, build) => {
    const { agent, client } = await startWithFiles({ limits: { requestBytes: 200_000 } });
    const messages = build();
    await client.run({ messages });
    expect(agent.input.messages).toEqual(messages);
  });

  it("is not stored again by a reconnect to a thread that has been erased", async () => {
    const { client } = await startWithFiles({ limits: { requestBytes: 200_000 } });
    const input = { runId: "r", messages: [asking("u1", pdf(250_000))] };
    const { frames } = await client.run(input);
    const reconnect = () => refusal(client.post(input, { "Last-Event-ID": frames.find(({ id }) => id).id }));
    expect((await reconnect()).status).toBe(200);
    await client.json("DELETE", client.threadPath());
    expect(await reconnect()).toMatchObject({ status: 410, code: "cursor_expired" });
    expect(await (await threadObject(client)).tables()).toEqual([]);
  });

  it("has a working URL wherever a client gets it", async () => {
    const { client } = await startWithFiles();
    const { cursor } = await client.run({ messages: [user("u0")] });
    const photo = fileOf();
    const live = await client.run({ messages: [asking("u1", inline(photo))] });
    const overSocket = async (query) => {
      const path = `${client.threadPath()}/events${query}`;
      const { webSocket } = await client.request("GET", path, { headers: { Upgrade: "websocket" } });
      const messages = [];
      webSocket.addEventListener("message", ({ data }) => messages.push(data));
      webSocket.accept();
      await until(() => messages.join().includes("RUN_FINISHED"));
      return messages.map((message) => JSON.parse(message));
    };
    for (const seen of [
      live.events,
      (await client.replay()).events,
      (await client.replay({ cursor })).events,
      await client.thread(),
      await overSocket(""),
      await overSocket(`?cursor=${cursor}`),
    ]) {
      const text = JSON.stringify(seen);
      expect(text).not.toContain("relay-file:");
      expect(await download(/https:[^"]+/.exec(text)[0])).toBe(base64(photo));
    }
  });

  it("gets a new URL once its own is about to expire", async () => {
    const clock = await stopClock();
    const { client } = await startWithFiles({ claims: { exp: 4e9 } });
    const { stock, ask } = stockClient(client);
    await ask(asking("u1", inline(fileOf())));
    const fresh = await client.run({ messages: [...stock.messages, user("u2")] });
    expect(fresh.types).not.toContain("MESSAGES_SNAPSHOT");
    stock.setMessages((await client.thread()).messages);
    clock.set(7_200_000);
    await ask(user("u3"));
    expect(await download(sourcesIn(stock.messages)[0].value)).toEqual(expect.any(String));
  });

  it("makes the same run when it is posted again, queued or not", async () => {
    const { agent, client } = await startWithFiles({ agent: { whileRunning: "queue" } });
    const answer = agent.hold().send(started());
    const [first, second] = [
      { runId: "r1", messages: [asking("u1", inline(fileOf()))] },
      { runId: "r2", messages: [asking("u2", inline(fileOf()))] },
    ];
    const streams = [];
    for (const input of [first, second, first, second]) streams.push(await client.start(input));
    expect(await download(sourcesIn((await client.thread()).queued[0].messages)[0].value)).toEqual(
      expect.any(String),
    );
    expect(await textBytes(client)).toBeLessThan(20_000);
    answer.end(finished());
    for (const stream of streams) expect((await stream.end()).last.type).toBe("RUN_FINISHED");
    expect(agent.input.messages.filter(({ role }) => role === "user")).toEqual([
      ...first.messages,
      ...second.messages,
    ]);
    const other = { runId: "r2", messages: [asking("u2", inline(fileOf()))] };
    expect(await refusal(client.post(other))).toMatchObject({ code: "run_id_reused" });
    expect(await fileCount(client)).toBe(2);
  });

  it("is stored from a frontend tool's result too", async () => {
    const { agent, client } = await startWithFiles({ agent: { tools: "client" } });
    const tools = [{ name: "screenshot", description: "" }];
    agent.reply(run(call("c", "screenshot", "{}")));
    await client.run({ messages: [user("u1")], tools });
    const content = [inline(fileOf())];
    await client.run({ messages: [{ id: "r", role: "tool", toolCallId: "c", content }], tools });
    expect(agent.input.messages.at(-1).content).toEqual(content);
    expect(await textBytes(client)).toBeLessThan(20_000);
  });

  it("is not kept if its run is refused, or if it is in history that the thread does not take", async () => {
    const { client } = await startWithFiles({ beforeRun: (_, { runId }) => runId !== "refused" });
    const refused = client.post({ runId: "refused", messages: [asking("u1", inline(fileOf()))] });
    expect(await refusal(refused)).toMatchObject({ status: 403 });
    await client.run({ messages: [asking("old", inline(fileOf())), assistant("a", "Old."), user("u2")] });
    await upload(client, fileOf());
    expect(await fileCount(client)).toBe(1);
  });

  it("stays inline in a thread that was stored so, and its reference works after storing is turned off", async () => {
    const before = await startWithFiles({ attachments: { store: false } });
    const [old, recent] = [asking("u1", inline(fileOf())), asking("u2", inline(fileOf()))];
    await before.client.run({ messages: [old] });
    const thread = await threadObject(before.client);
    for (const store of [true, false]) {
      const { agent, client } = await startWithFiles({
        attachments: { store },
        claims: { sub: ownerOf(before.client).subject },
      });
      await thread.crash();
      const { messages } = await client.thread();
      const { dropped } = await client.run({ messages: [...messages, store ? recent : user("u3")] });
      expect([dropped, sourcesIn(agent.input.messages)]).toEqual([[], sourcesIn([old, recent])]);
      expect(sourcesIn((await client.thread()).messages).map(({ type }) => type)).toEqual(["data", "url"]);
    }
  });
});

describe("a refused file", () => {
  it.each([
    ["is larger than 20 kB", { attachments: { maxBytes: 20_000 } }, inline(fileOf(), "a.png")],
    ["not what its type says", {}, inline(textFile("image/png", "<html>"), "a.png")],
    ["type are not accepted", { attachments: { types: [] } }, inline(fileOf(), "a.png")],
    ["no room", { limits: { threadFileBytes: 100 } }, inline(fileOf(), "a.png")],
    ["no room", { limits: { ownerFileBytes: 100 } }, inline(fileOf(), "a.png")],
    [
      "damaged",
      {},
      { ...inline(fileOf(), "a.png"), source: { type: "data", mimeType: "image/png", value: "iVBO=w0K" } },
    ],
  ])("is named in the user's own message (%s), and the thread goes on", async (words, options, part) => {
    const { agent, client } = await startWithFiles(options);
    const { stock, sizes, ask } = stockClient(client);
    await ask(asking("u1", part), { runId: "r" });
    const note = {
      type: "text",
      text: expect.stringMatching(new RegExp(`^\\[a\\.png was not attached: .*${words}`)),
    };
    expect([stock.messages[0], agent.input.messages[0]]).toEqual([asking("u1", note), asking("u1", note)]);
    expect((await client.run({ runId: "r", messages: [asking("u1", part)] })).last.type).toBe("RUN_FINISHED");

    await ask({ id: "u2", role: "user", content: [{ type: "text", text: "" }, part] });
    expect([stock.messages.at(-1).content.at(-1), agent.requests.length]).toEqual([note, 1]);
    await ask(user("u3"));
    expect([sizes[2] < 2000, agent.requests.length]).toEqual([true, 2]);
  });

  it("is left out with no note without attachments.store, and the agent is called as it always was", async () => {
    const { agent, client } = await startWithFiles({ attachments: { store: false, types: [] } });
    await client.run({
      messages: [{ id: "u", role: "user", content: [{ type: "text", text: "" }, inline(fileOf())] }],
    });
    expect(agent.input.messages[0].content).toEqual([{ type: "text", text: "" }]);
  });

  it("is one that another thread or user holds, whatever its URL", async () => {
    const { agent, client, login } = await startWithFiles({ attachments: { hosts: ["relay.example"] } });
    const { part, id } = await upload(await login(), fileOf());
    const reference = { type: "image", source: { type: "url", value: `relay-file:${id}` } };
    const { dropped } = await client.run({ messages: [asking("u1", part, reference)] });
    expect(dropped).toMatchObject([
      { reason: expect.stringContaining("no such file") },
      { kind: "attachment" },
    ]);
    expect(sourcesIn(agent.input.messages)).toEqual([]);
  });

  it("is not one that text merely speaks of", async () => {
    const { agent, client } = await startWithFiles();
    const { id, part } = await upload(client, fileOf());
    const quoting = user("u2", JSON.stringify({ value: `relay-file:${id}` }));
    await client.run({ messages: [asking("u1", part), quoting] });
    expect([agent.input.messages[1], (await client.thread()).messages[1]]).toEqual([quoting, quoting]);
  });
});
