import { describe, expect, it } from "vitest";
import { Stream, sleep, until } from "../support/client.ts";
import { call, delta, finished, open, run, say, started, user } from "../support/events.ts";
import { ownerObject } from "../support/relay.ts";
import { startResumable } from "../support/resumable-agent.ts";
import { sse } from "../support/scripted-agent.ts";

const OPENING = [started(), open("m"), delta("m", "One. ")];
const CLAIM = "ada@claims.example";
const status = (code) => new Response(null, { status: code });

async function running(config) {
  const relay = await startResumable({ claims: { email: CLAIM }, ...config });
  const begun = await relay.begin(OPENING);
  const isJobStored = async () => (await relay.thread.dump()).includes(CLAIM);
  expect(await isJobStored()).toBe(true);
  return { ...relay, ...begun, isJobStored, jobGone: () => until(async () => !(await isJobStored())) };
}

it("a run that ends by itself is not stopped, and leaves neither its job nor the caller's claims", async () => {
  const { agent, kept, stream, thread } = await running();
  kept.end(finished());
  await stream.end();
  expect(await thread.dump()).not.toMatch(/claims\.example|"seed"/);
  expect(agent.methods).toEqual(["POST"]);
});

describe("the agent is sent one DELETE", () => {
  it.each([
    ["a cancel", ({ client }) => client.cancel("r")],
    ["a size limit", ({ kept }) => kept.send(delta("m", "x".repeat(2000))), { eventChars: 1000 }],
    ["a time limit", () => {}, { runMs: 1000 }],
    ["an invalid frame", ({ kept }) => kept.send("data: {\n\n")],
    ["a body that stays open after RUN_FINISHED", ({ kept }) => kept.send(finished()), { finishGraceMs: 10 }],
    ["one reset too many", ({ reset, client }) => reset().then(() => client.thread()), { resets: 0 }],
  ])("after %s, and then the job is deleted", async (_, act, limits) => {
    const relay = await running({ limits });
    await act(relay);
    await relay.jobGone();
    expect([relay.agent.methods, relay.kept.isStopped, relay.alerts()]).toEqual([["POST", "DELETE"], true, []]);
  });

  it("after an erasure, which leaves nothing behind", async () => {
    const { agent, client, kept, thread } = await running();
    await client.json("DELETE", client.threadPath());
    await until(() => kept.isStopped);
    expect([agent.methods, await thread.tables(), await thread.alarm()]).toEqual([
      ["POST", "DELETE"],
      [],
      null,
    ]);
  });

  it("before an erasure has emptied the thread, so that a reset cannot lose it", async () => {
    const { agent, client, kept } = await running();
    agent.instead.DELETE = () => sleep(30);
    await client.json("DELETE", client.threadPath());
    expect(kept.isStopped).toBe(true);
  });

  it("during an erasure, which outlasts a reset of the Owner meanwhile", async () => {
    const { agent, client, thread } = await running();
    const owner = await ownerObject(client);
    agent.instead.DELETE = () => owner.crash();
    expect((await client.request("DELETE", client.threadPath())).status).toBe(200);
    expect(await thread.tables()).toEqual([]);
  });

  it("before the POST of a run that interrupts", async () => {
    const { agent, client, kept } = await running({ agent: { whileRunning: "interrupt" } });
    agent.instead.DELETE = () => sleep(30);
    agent.instead.POST = () => (kept.isStopped ? undefined : status(409));
    expect((await client.run({ messages: [user("u2")] })).last.type).toBe("RUN_FINISHED");
    expect(agent.methods).toEqual(["POST", "DELETE", "POST"]);
  });

  it("after a cancel during a cut, and no GET follows it", async () => {
    const { agent, client, kept, jobGone, alerts } = await running();
    agent.instead.GET = () => status(503);
    kept.cut();
    await until(() => agent.methods.includes("GET"));
    await client.cancel("r");
    await jobGone();
    await sleep(150);
    expect([agent.methods.at(-1), kept.isStopped, alerts()]).toEqual(["DELETE", true, []]);
  });

  it("after a cancel that comes before its answer, if it was resumable the last time", async () => {
    const { agent, client, alerts, thread } = await startResumable();
    await client.run();
    agent.instead.POST = () => until(() => agent.methods.includes("DELETE")).then(() => status(500));
    await client.start({ runId: "r" });
    await until(() => agent.methods.length === 2);
    await client.cancel("r");
    await until(async () => (await thread.dump()).includes('"unstopped":[]'));
    expect([agent.methods, alerts()]).toEqual([["POST", "POST", "DELETE"], []]);
  });

  it("after a suggestion that is given up, and none after one that outlives a cut", async () => {
    const { agent, client } = await startResumable({ agent: { suggestions: {} } });
    await client.run({ messages: [user("u1")] });
    const body = { threadId: "spare", runId: "s", messages: [user("u1"), user("spare", "Suggest.")] };
    const suggest = async () =>
      (await Stream.of(client.request("POST", "/copilotkit/agent/default/suggest", { body }))).end();
    const ideas = JSON.stringify({ suggestions: [{ title: "Lisbon", message: "Show me." }] });
    agent.reply(run(call("s", "copilotkitSuggest", ideas))).cuts.push({ after: 200, how: "reset" });
    expect((await suggest()).last.type).toBe("RUN_FINISHED");
    const kept = agent.hold().send(started(), "data: {\n\n");
    expect((await suggest()).last.code).toBe("upstream_invalid");
    await until(() => kept.isStopped);
    expect(agent.methods).toEqual(["POST", "POST", "GET", "POST", "DELETE"]);
  });
});

describe("a thread's first run, before its agent's answer,", () => {
  /** Holds back the headers of the next POST, which the agent has already taken. */
  async function unanswered({ agent, client }, answer = (response) => response) {
    const post = { kept: agent.hold().send(OPENING), isHeld: true };
    const fetch = agent.fetch.bind(agent);
    agent.fetch = async (request) => {
      agent.fetch = fetch;
      const response = await fetch(request);
      post.signal = request.signal;
      while (post.isHeld && !request.signal.aborted) await sleep(1);
      return answer(response);
    };
    await client.start({ runId: "r" });
    await until(() => post.signal);
    return post;
  }
  async function afterAnotherThread() {
    const relay = await startResumable();
    await relay.client.run({ threadId: "another" });
    return { ...relay, post: await unanswered(relay) };
  }

  it("is stopped once its headers come, if the agent's answers have been of both kinds", async () => {
    const relay = await startResumable();
    await relay.client.run({ threadId: "resumable" });
    relay.agent.instead.POST = (_, input) => sse([started(), finished()], input);
    await relay.client.run({ threadId: "plain" });
    relay.agent.instead = {};
    const post = await unanswered(relay);
    await relay.client.cancel("r");
    post.isHeld = false;
    await until(() => post.kept.isStopped);
    expect(relay.agent.methods).toEqual(["POST", "POST", "POST", "DELETE"]);
  });

  it("is stopped at once if the agent was resumable on another thread", async () => {
    const { agent, client, post } = await afterAnotherThread();
    await client.cancel("r");
    expect(post.signal.aborted).toBe(true);
    await until(() => post.kept.isStopped);
    expect(agent.methods).toEqual(["POST", "POST", "DELETE"]);
  });

  it("outlives a reset if the agent was resumable on another thread", async () => {
    const { agent, client, post, thread } = await afterAnotherThread();
    await thread.crash();
    post.isHeld = false;
    post.kept.end(finished());
    await until(async () => (await client.thread()).run.status === "completed");
    expect(agent.methods).toEqual(["POST", "POST", "GET"]);
  });

  it.each([
    ["a DELETE if the answer says resumable", undefined, ["POST", "DELETE", "POST"]],
    ["none if it does not", ({ body }) => new Response(body), ["POST", "POST"]],
  ])("is cancelled at once if nothing is known, and gets %s", async (_, answer, methods) => {
    const relay = await startResumable();
    const post = await unanswered(relay, answer);
    await relay.client.cancel("r");
    expect([(await relay.client.thread()).run.status, post.signal.aborted]).toEqual(["cancelled", false]);
    post.isHeld = false;
    await relay.client.run({ messages: [user("u2")] });
    expect([relay.agent.methods, post.signal.aborted, relay.alerts()]).toEqual([methods, true, []]);
  });

  it("is only hung up on if no answer follows its cancel", async () => {
    const relay = await startResumable();
    const post = await unanswered(relay);
    await relay.client.cancel("r");
    await relay.client.run({ messages: [user("u2")] });
    expect([relay.agent.methods, post.signal.aborted]).toEqual([["POST", "POST"], true]);
  });
});

describe("a DELETE", () => {
  it("that a reset overtakes is sent when the alarm rings, and the run is not rejoined", async () => {
    const { agent, client, kept, thread, isJobStored, jobGone } = await running();
    agent.instead.DELETE = () => status(503);
    await client.cancel("r");
    expect([await isJobStored(), (await thread.alarm()) <= Date.now() + 60_000]).toEqual([true, true]);
    await thread.crash();
    delete agent.instead.DELETE;
    await thread.fireAlarm();
    await jobGone();
    expect([kept.isStopped, agent.methods.includes("GET")]).toEqual([true, false]);
    expect((await client.thread()).run.status).toBe("cancelled");
  });

  it("waits until the cancel is durable, since a reset would otherwise rejoin a stopped run", async () => {
    const { agent, client, kept, thread } = await running();
    let isHeld = true;
    await thread.holdConfirmations(() => isHeld);
    const cancelling = client.cancel("r");
    await until(() => kept.connection.hungUp);
    await sleep(30);
    expect(agent.methods).toEqual(["POST"]);
    isHeld = false;
    await cancelling;
    await until(() => kept.isStopped);
  });

  it("that hangs does not hold the thread up, or stop its next run", async () => {
    const { agent, client, kept, jobGone } = await running();
    agent.instead.DELETE = () => until(() => agent.methods.lastIndexOf("POST") > 0).then(() => {});
    await client.cancel("r");
    agent.reply(run(say("n", "Next.")));
    expect((await client.run({ messages: [user("u2")] })).text).toBe("Next.");
    await jobGone();
    expect([...agent.runs.values()].filter(({ isStopped }) => isStopped)).toEqual([kept]);
  });

  it.each([
    ["is refused", () => status(405), "HTTP 405"],
    ["keeps failing", () => status(503), "HTTP 503"],
    ["never arrives", () => Promise.reject(new Error("down")), "could not be reached"],
  ])("that %s raises stop_unconfirmed", async (_, answer, why) => {
    const { agent, client, audit, jobGone } = await running({ limits: { rejoinMs: 100 } });
    agent.instead.DELETE = answer;
    await client.cancel("r");
    await jobGone();
    expect(audit.filter(({ alert }) => alert)).toMatchObject([
      { alert: "stop_unconfirmed", runId: "r", reason: expect.stringContaining(why) },
    ]);
  });

  it.each([
    [3, true, "A later one stopped the run"],
    [16, false, "may still be going"],
  ])("that reaches another instance %i times raises stop_misrouted", async (misses, isStopped, why) => {
    const { agent, client, kept, audit, jobGone } = await running();
    agent.instead.DELETE = () => (agent.methods.length <= 1 + misses ? status(404) : undefined);
    await client.cancel("r");
    await jobGone();
    expect([kept.isStopped, audit.filter(({ alert }) => alert)]).toMatchObject([
      isStopped,
      [{ alert: "stop_misrouted", reason: expect.stringContaining(why) }],
    ]);
  });

  it("whose answer was lost takes the next one's 404 as confirmation", async () => {
    const { agent, client, kept, alerts, jobGone } = await running();
    agent.instead.DELETE = () => {
      if (kept.isStopped) return undefined;
      kept.isStopped = true;
      return status(502);
    };
    await client.cancel("r");
    await jobGone();
    expect([agent.methods, alerts()]).toEqual([["POST", "DELETE", "DELETE"], []]);
  });
});
