import { base64url } from "jose";
import { describe, expect, it } from "vitest";
import { createVerifier } from "../../src/agent/index.ts";
import { Client, officialFold, refusal, Stream, until } from "../support/client.ts";
import { close, delta, finished, open, run, say, started, user } from "../support/events.ts";
import { authEntry, fetchRelay, signingKey, startRelay, threadObject } from "../support/relay.ts";
import { connect, eventsWith, ticketFor } from "../support/sockets.ts";
import { keyPair, now } from "../support/tokens.ts";

/** A delta of this size would be sent in pieces. */
const LARGE = { type: "CUSTOM", name: "large", value: "word ".repeat(200_000) };

describe("a ticket", () => {
  it("reads its own thread's events, and does nothing else", async () => {
    const { agent, client, login } = await startRelay();
    const { cursor } = await client.run({ messages: [user("u")] });
    const ticket = await ticketFor(client);
    expect((await (await Stream.of(eventsWith(ticket))).end()).cursor).toBe(cursor);

    expect((await eventsWith(await ticketFor(client, "other"))).status).toBe(403);
    expect((await (await Stream.of(eventsWith(await ticketFor(await login())))).end()).frames).toEqual([]);
    for (const method of ["GET", "DELETE"])
      expect((await fetchRelay(`${client.threadPath()}?ticket=${ticket}`, { method })).status).toBe(401);
    expect((await new Client(fetchRelay, ticket).post()).status).toBe(401);

    for (const other of [client.token, agent.requests[0].headers["relay-assertion"]])
      expect((await eventsWith(other)).status).toBe(401);
    const keys = await (await fetchRelay("/.well-known/jwks.json")).json();
    await expect(createVerifier({ keys, audience: "agui-relay:ticket" })(ticket, "")).rejects.toThrow("typ");
  });

  it("does not show whose it is", async () => {
    const claims = { sub: "PRIVATE@mail.example", org: "PRIVATE", scope: "PRIVATE" };
    const { client } = await startRelay({
      auth: [{ ...authEntry, id: "PRIVATE", tenantClaim: "org" }],
      agent: { scopes: ["PRIVATE"] },
      claims,
    });
    const decoded = (token) => token.split(".").map((part) => new TextDecoder().decode(base64url.decode(part)));
    const ticket = await ticketFor(client);
    const parts = decoded(ticket);
    expect([...parts, ...decoded(JSON.parse(parts[1]).sealed)].join()).not.toContain("PRIVATE");
    expect((await refusal(eventsWith(ticket))).status).toBe(200);
  });

  it("works while its private key is listed", async () => {
    const ticket = await ticketFor((await startRelay()).client);
    const { privateJwk } = await keyPair();
    const statuses = [];
    for (const kept of [[signingKey.privateJwk], [signingKey.publicJwk], []]) {
      await startRelay({ signingKey: [privateJwk, ...kept] });
      statuses.push((await refusal(eventsWith(ticket))).status);
    }
    expect(statuses).toEqual([200, 401, 401]);
  });

  it("expires, and never later than its token", async () => {
    const { relogin } = await startRelay();
    const exp = now() + 2;
    const brief = await relogin({ exp });
    const { ticket, expiresAt } = await brief.json("POST", `${brief.threadPath()}/tickets`);
    expect(Date.parse(expiresAt)).toBe(exp * 1000);
    await until(() => now() >= exp);
    expect(await refusal(eventsWith(ticket))).toMatchObject({ status: 401, code: "token_expired" });
  });
});

describe("a WebSocket", () => {
  it("carries one run as SSE does, after a post that does not wait", async () => {
    const { agent, client } = await startRelay();
    const post = async () => {
      const response = await client.post({ runId: "r", messages: [user("u")] }, { Prefer: "respond-async" });
      return [response.status, await response.json()];
    };
    const [status, body] = await post();
    const sse = await client.replay({ cursor: body.cursor });
    expect([status, body.status]).toEqual([202, "running"]);
    expect([await post(), agent.requests.length]).toEqual([[202, { ...body, status: "completed" }], 1]);
    await client.run();

    const socket = await connect(client, `&cursor=${body.cursor}&run=r`);
    expect([await socket.closed(), socket.events(), socket.messages.at(-1).cursor]).toEqual([
      1000,
      sse.events,
      sse.cursor,
    ]);
  });

  it("joins a live run by a catch-up in one message", async () => {
    const { agent, client } = await startRelay();
    const answer = agent.hold().send(started(), open("m"), delta("m", "One."));
    const live = await (await client.start()).until(({ text }) => text !== "");
    const socket = await connect(client);
    answer.end(delta("m", " Two."), close("m"), finished());

    expect([await socket.closed(), socket.messages[0].events.at(-1).type]).toEqual([
      1000,
      "TEXT_MESSAGE_START",
    ]);
    expect(await officialFold(socket.events())).toEqual(await officialFold((await live.end()).events));
  });

  it("follows through hibernation, answering pings, until the thread is erased", async () => {
    const { client } = await startRelay();
    const socket = await connect(client, "&follow=true");
    const runs = [];
    for (const _ of [1, 2]) {
      await (await threadObject(client)).hibernate();
      runs.push(await client.run());
    }
    socket.send("ping");
    await until(() => socket.messages.includes("pong"));
    await client.json("DELETE", client.threadPath());
    expect([await socket.closed(), socket.events()]).toEqual([1000, runs.flatMap(({ events }) => events)]);
  });

  it("gets no run that starts after its token has expired", async () => {
    const { client, relogin } = await startRelay();
    const exp = now() + 2;
    const socket = await connect(await relogin({ exp }), "&follow=true");
    await until(() => now() >= exp);
    await client.run();
    expect([await socket.closed(), socket.messages]).toEqual([1000, []]);
  });

  it("gets all of a log larger than its backlog", async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(say("m", ...new Array(12).fill("word ".repeat(60_000)))));
    const sse = await client.run();
    const socket = await connect(client, `&cursor=${sse.frames[0].id}`);
    expect(await socket.closed()).toBe(1000);
    expect(JSON.stringify(socket.events()) === JSON.stringify(sse.events.slice(1))).toBe(true);
  });

  it("holds a bounded amount for all who stall, and goes on streaming to the others", async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(say("m", ...new Array(5).fill("word ".repeat(200_000)))));
    const { cursor } = await client.run();
    const ticket = await ticketFor(client);
    const unread = [];
    const stall = async (query = "") =>
      unread.push(await eventsWith(ticket, `&follow=true${query}`, { headers: { Upgrade: "websocket" } }));
    while (unread.length < 12) await stall();

    const thread = await threadObject(client);
    expect(await thread.unsentBytes()).toBeGreaterThan(32 * 2 ** 20);
    expect(await thread.unsentBytes()).toBeLessThan(38 * 2 ** 20);
    const refused = await connect(client);
    expect([await refused.closed(), refused.messages[0].error.code]).toEqual([4000, "unavailable"]);

    const healthy = await connect(client, `&cursor=${cursor}&follow=true`);
    const next = await client.run();
    await until(() => healthy.events().length === next.events.length);
    expect(healthy.events()).toEqual(next.events);

    agent.reply(run(say("large", "Hi."), LARGE));
    const large = await client.run();
    await until(() => healthy.messages.at(-1).cursor === large.cursor);
    expect(JSON.stringify(healthy.events()) === JSON.stringify([...next.events, ...large.events])).toBe(true);
    expect(await thread.unsentBytes()).toBeLessThan(38 * 2 ** 20);

    // These start with nothing unsent, just before the large event, and so use up the reserve.
    const beforeLarge = large.frames.find(({ event }) => event.type === "TEXT_MESSAGE_END").id;
    while (unread.length < 50) await stall(`&cursor=${beforeLarge}`);
    agent.reply(run(LARGE));
    const larger = await client.run();
    expect(await thread.unsentBytes()).toBeGreaterThan(48 * 2 ** 20);
    expect(await thread.unsentBytes()).toBeLessThan(50 * 2 ** 20);
    for (const { webSocket } of unread) webSocket.accept();
    await until(() => healthy.messages.at(-1).cursor === larger.cursor);
  });

  it("is told why it is refused, and is closed if it talks or is the oldest of too many", async () => {
    const { client } = await startRelay({ limits: { subscribers: 1 } });
    await client.run();
    const refused = await connect(client, `&cursor=${"0".repeat(16)}-1`);
    expect([await refused.closed(), refused.messages[0].error.code]).toEqual([4000, "cursor_expired"]);

    const [older, newer] = [await connect(client, "&follow=true"), await connect(client, "&follow=true")];
    expect(await older.closed()).toBe(1013);
    newer.send("hello");
    expect(await newer.closed()).toBe(1003);
  });
});
