import { decodeJwt, decodeProtectedHeader } from "jose";
import { describe, expect, it } from "vitest";
import { officialFold, until } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { close, delta, finished, open, run, say, started, user } from "../support/events.ts";
import { signingKey, startRelay, threadObject } from "../support/relay.ts";
import { RESUMABLE, startResumable } from "../support/resumable-agent.ts";
import { relayKeyPair } from "../support/tokens.ts";
import { current } from "../support/worker.ts";

const OPENING = [started(), open("m"), delta("m", "One. "), delta("m", "Two. ")];
const CODES = { cut: "upstream_truncated", reset: "relay_restarted" };
const answering = (status, headers) => (agent) => {
  agent.instead.GET = () => new Response("internal detail", { status, headers });
};

/** Loses the connection once `change` has been made to the agent, and gives the run's last event. */
async function ending(by, change, { events = OPENING, ...config } = {}) {
  const relay = await startResumable(config);
  const { kept, stream } = await relay.begin(events);
  await stream.until(({ text }) => text.endsWith("Two. "));
  if (by === "reset") await relay.reset();
  change(relay.agent, kept);
  if (by === "cut") kept.cut();
  const rest = await relay.client.replay({ cursor: stream.cursor });
  const { messages } = await officialFold([...stream.events, ...rest.events]);
  expect([messages.at(-1).content, (await relay.client.thread()).messages]).toEqual([stream.text, messages]);
  expect(relay.agent.methods.lastIndexOf("POST")).toBe(0);
  return { ...relay, kept, last: rest.last };
}

describe.each(["live", "cut", "reset"])("an agent whose kit says that it broke (%s)", (by) => {
  const BROKEN = "event: relay-broken\ndata: {}\n\n";
  it.each([
    ["in the middle of a message", [], "upstream_truncated"],
    ["after a RUN_FINISHED", [close("m"), finished()], "upstream_truncated"],
    ["after its own error", [{ type: "RUN_ERROR", code: "own", message: "No." }], "own"],
  ])("%s fails its run", async (_, events, code) => {
    const { last, agent, thread } = await ending(by, (_, kept) => kept.end(events, BROKEN));
    expect(last).toMatchObject({ type: "RUN_ERROR", code });
    await until(async () => (await thread.dump()).includes('"unstopped":[]'));
    // The agent's own code could have sent that event, and be going on.
    expect(agent.methods.at(-1)).toBe("DELETE");
  });
});

describe.each(["cut", "reset"])("after a %s, the run ends truthfully if the agent", (by) => {
  it.each([
    ["has restarted or forgotten it", (agent) => agent.runs.clear(), "no longer has the run:", false],
    ["has dropped its frames", answering(410), "earlier events", true],
    ["takes no GET", answering(405), "HTTP 405", true],
    ["refuses the relay", answering(401), "HTTP 401", true],
    ["redirects", answering(307, { Location: "https://elsewhere.example/" }), "HTTP 307", true],
    ["answers without its kit", answering(200), "lacks Relay-Resumable", true],
    ["is resumable no more", answering(200, { "Relay-Resumable": "false" }), "lacks Relay-Resumable", true],
  ])("%s", async (_, change, why, isStopped) => {
    const { agent, thread, last } = await ending(by, change);
    expect(last).toEqual({ type: "RUN_ERROR", code: CODES[by], message: expect.stringContaining(why) });
    await until(async () => (await thread.dump()).includes('"unstopped":[]'));
    expect(agent.methods).toEqual(["POST", "GET", ...(isStopped ? ["DELETE"] : [])]);
  });

  it.each([
    ["stays down", () => Promise.reject(new Error("internal detail")), "could not be reached"],
    ["stays overloaded", () => new Response(null, { status: 503 }), "HTTP 503"],
  ])("%s", async (_, answer, why) => {
    const change = (agent) => Object.assign(agent.instead, { GET: answer });
    const { last, kept } = await ending(by, change, { limits: { rejoinMs: 150 } });
    expect(last).toMatchObject({ code: CODES[by], message: expect.stringMatching(`${why}.*rejoinMs`) });
    await until(() => kept.isStopped);
  });

  it("has ended without RUN_FINISHED", async () => {
    const { last } = await ending(by, (_, kept) => kept.end());
    expect(last).toMatchObject({
      code: "upstream_truncated",
      message: expect.stringContaining("ended before"),
    });
  });
});

it.each([
  ["ignores Last-Event-ID", 0],
  ["skips a frame", 5],
])("after a cut, an agent that %s is stopped, and nothing is shown twice", async (_, from) => {
  const { last, kept } = await ending("cut", (agent, kept) => {
    kept.end(delta("m", "Three. "), delta("m", "Four. "), finished());
    agent.instead.GET = () => kept.respond(from);
  });
  expect(last).toMatchObject({ code: "upstream_invalid", message: expect.stringContaining("at frame 5") });
  await until(() => kept.isStopped);
});

describe("a replay ends the run, and none of it is shown, if it has", () => {
  const [head, tail] = [OPENING.slice(0, 2), [delta("m", "More."), close("m"), finished()]];
  const differs = { code: "relay_restarted", message: expect.stringContaining("replay differs") };

  for (const keepOriginals of [true, false]) {
    it.each([
      ["other text", [...head, delta("m", "One. "), delta("m", "Too. "), ...tail]],
      ["longer text", [...head, delta("m", "One. "), delta("m", "Two? And. "), ...tail]],
      ["other ids", run(say("n", "One. ", "Two. "))],
      ["a frame missing", [...head, delta("m", "Two. "), ...tail]],
      ["fewer frames", OPENING.slice(0, 3)],
      ["an early end", [...OPENING.slice(0, 3), finished()]],
      ["an early error", [...OPENING.slice(0, 3), { type: "RUN_ERROR", message: "No." }]],
      ["no frames", []],
      ["a frame that is not JSON", [...head, "data: internal detail\n\n"]],
    ])(`%s (keepOriginals: ${keepOriginals})`, async (_, events) => {
      const change = (_, kept) => Object.assign(kept, { events }).end();
      expect((await ending("reset", change, { agent: { keepOriginals } })).last).toMatchObject(differs);
    });
  }

  it("another secret, which is redacted alike", async () => {
    const telling = (seed) => [...head, delta("m", `${fakeKey(seed)} Two. `)];
    const change = (_, kept) => Object.assign(kept, { events: telling(2) });
    const { last, kept } = await ending("reset", change, { events: telling(1) });
    expect(last).toMatchObject(differs);
    await until(() => kept.isStopped);
  });
});

describe("an agent that never said it was resumable", () => {
  it.each([
    ["cut", ({ answer }) => answer.cut(), { code: "upstream_truncated" }],
    ["reset", ({ thread }) => thread.crash(), { code: "relay_restarted" }],
    ["cancel", ({ client }) => client.cancel("r"), { outcome: { type: "cancelled" } }],
  ])("gets nothing but the POST after a %s, though it numbers its frames", async (_, act, last) => {
    const { agent, client } = await startRelay({ claims: { email: "ada@claims.example" } });
    const methods = [];
    const fetch = agent.fetch.bind(agent);
    agent.fetch = (request) => methods.push(request.method) && fetch(request);
    const answer = agent.hold().send(OPENING.flatMap((event, index) => [`id: ${index + 1}\n`, event]));
    const stream = await (await client.start({ runId: "r" })).until(({ text }) => text !== "");
    const thread = await threadObject(client);
    expect(await thread.dump()).not.toMatch(/claims\.example|"seed"/);
    await act({ answer, thread, client });
    expect((await client.replay({ cursor: stream.cursor })).last).toMatchObject(last);
    await client.run();
    expect(methods).toEqual(["POST", "POST"]);
  });

  it("for this run is not rejoined, though it was for the one before", async () => {
    const { agent, client, thread } = await startResumable({ claims: { email: "ada@claims.example" } });
    await client.run();
    const kept = agent.hold().send(OPENING);
    agent.instead.POST = (_, input) => new Response(Object.assign(kept, { input }).respond(0).body);
    const stream = await (await client.start()).until(({ text }) => text !== "");
    expect(await thread.dump()).not.toContain("claims.example");
    await thread.crash();
    expect((await client.replay({ cursor: stream.cursor })).last.code).toBe("relay_restarted");
    expect(agent.methods).toEqual(["POST", "POST"]);
  });
});

it("a resumable agent that numbers no frames is stopped after a cut, and not rejoined", async () => {
  const { agent, client } = await startResumable();
  const body = `data: ${JSON.stringify(open("m"))}\n\n`;
  agent.instead.POST = () => new Response(body, { headers: RESUMABLE });
  expect((await client.run()).last.code).toBe("upstream_truncated");
  await until(() => agent.methods.length > 1);
  expect(agent.methods).toEqual(["POST", "DELETE"]);
});

it("a reset between a flat run's two requests does not take the first one's answer for the run's", async () => {
  const { agent, client, thread } = await startResumable({ agent: { dialect: "flat" } });
  agent.reply({ event: "RUN_STARTED" }, { event: "INTERRUPT", interrupt_id: "i", reason: "ask" });
  await client.run({ messages: [user("u0")] });
  agent.reply({ event: "RUN_STARTED" }, { event: "RUN_FINISHED", status: "completed" });
  agent.instead.POST = (_, { prompt }) => prompt && until(() => !agent.instead.POST);
  const resume = [{ interruptId: "i", status: "cancelled" }];
  const stream = await (await client.start({ resume, messages: [user("u1")] })).until(({ cursor }) => cursor);
  await until(() => agent.input.prompt === "text of u1");
  await thread.crash();
  delete agent.instead.POST;
  expect((await client.replay({ cursor: stream.cursor })).last.code).toBe("relay_restarted");
  expect(agent.methods).toEqual(["POST", "POST", "POST"]);
});

describe("a GET and a DELETE", () => {
  it("name the run, under an assertion that approves nothing", async () => {
    const { agent, kept } = await ending("reset", answering(410), { agent: { headers: { "X-Team": "blue" } } });
    await until(() => kept.isStopped);
    const { threadId, runId } = agent.input;
    const { sub, idp } = decodeJwt(agent.requests[0].headers["relay-assertion"]);
    for (const { method, headers } of agent.requests.slice(1)) {
      expect(headers).toMatchObject({ "relay-run": runId, "relay-thread": threadId, "x-team": "blue" });
      const { iss, aud, iat, exp, jti, ...claims } = decodeJwt(headers["relay-assertion"]);
      expect(claims).toEqual({ sub, idp, thread: threadId, run: runId, htm: method });
      expect(decodeProtectedHeader(headers["relay-assertion"]).typ).toBe("relay-rejoin+jwt");
    }
  });

  it("go to resumeUrl if the POST did", async () => {
    const urls = { url: "https://agent.example/run", resumeUrl: "https://agent.example/resume" };
    const { agent, client, begin, reset } = await startResumable({ agent: { dialect: "flat", ...urls } });
    agent.reply({ event: "RUN_STARTED" }, { event: "INTERRUPT", interrupt_id: "i", reason: "ask" });
    await client.run({ messages: [user("u0")] });
    const resume = [{ interruptId: "i", status: "resolved", payload: "Blue." }];
    const { kept } = await begin([{ event: "RUN_STARTED" }], { resume, messages: [] });
    await reset();
    await client.thread();
    await until(() => agent.methods.includes("GET"));
    await client.cancel("r");
    await until(() => kept.isStopped);
    expect(agent.requests.map(({ url }) => url)).toEqual([urls.url, ...Array(3).fill(urls.resumeUrl)]);
  });
});

describe.each([
  ["a headers hook", (make) => () => make("")],
  ["a signer", (make) => () => (request) => make(request.method)],
])("with %s", (_, hookOf) => {
  const token = (count) => `plain-words-of-token-${count}`;
  async function hooked() {
    const hook = { calls: 0, isBroken: false };
    const headers = hookOf((method) => {
      if (hook.isBroken) throw new Error("internal detail");
      return { Authorization: `Bearer ${token(++hook.calls)}`, "X-Method": method };
    });
    const relay = await startResumable({ agent: { headers, keepOriginals: false }, limits: { rejoinMs: 300 } });
    await relay.client.run();
    const { kept, stream } = await relay.begin([started(), ...say("a", `First ${token(2)}.`)]);
    await stream.until(({ types }) => types.includes("TEXT_MESSAGE_END"));
    await relay.reset();
    kept.end(say("b", `Again ${token(2)}.`), finished());
    return { ...relay, hook, finish: () => relay.client.replay({ cursor: stream.cursor }) };
  }

  function deployKeys(...pairs) {
    const config = { ...current.env.configure(), signingKey: JSON.stringify(pairs.map((it) => it.privateJwk)) };
    current.env = { ...current.env, configure: () => config };
  }

  it("each GET has a new credential, and the POST's stays hidden and is not stored", async () => {
    const { agent, thread, finish } = await hooked();
    const stored = await thread.dump();
    const { text, last } = await finish();
    expect([text, last.type]).toEqual(["Again ‹redacted-relay-secret›.", "RUN_FINISHED"]);
    expect([stored.includes("sealedSecrets"), stored.includes("plain-words")]).toEqual([true, false]);
    expect(agent.requests.at(-1).headers).toMatchObject({
      authorization: `Bearer ${token(3)}`,
      "x-method": expect.stringMatching(/^(GET)?$/),
    });
  });

  it("a run outlives a deploy that puts a new signing key first", async () => {
    const { finish } = await hooked();
    deployKeys(await relayKeyPair(), signingKey);
    const { text, last } = await finish();
    expect([text.includes("plain-words"), last.type]).toEqual([false, "RUN_FINISHED"]);
  });

  it("a deploy that removes the old key ends the run, unread", async () => {
    const { agent, finish } = await hooked();
    deployKeys(await relayKeyPair());
    const { text, last } = await finish();
    expect([text, last.message]).toEqual(["", expect.stringContaining("signing key")]);
    await until(() => agent.methods.includes("DELETE"));
    expect(agent.methods).not.toContain("GET");
  });

  it("a failure of it is named, and not blamed on the agent", async () => {
    const { agent, audit, hook, finish } = await hooked();
    hook.isBroken = true;
    const blamed = expect.stringContaining("headers hook failed");
    expect((await finish()).last).toMatchObject({ code: "relay_restarted", message: blamed });
    expect(await until(() => audit.find(({ alert }) => alert))).toMatchObject({ reason: blamed });
    expect(agent.methods).toEqual(["POST", "POST"]);
  });
});
