import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { buildCommit } from "../storage/build-commit.ts";
import { Client, refusal, Stream, until } from "../support/client.ts";
import { scratchFolder } from "../support/command.ts";
import { httpAgent } from "../support/deployment.ts";
import { delta, finished, open, say, started, user } from "../support/events.ts";
import { relayProcess } from "../support/relay-process.ts";
import { AUDIENCE, hmac, ISSUER, keyPair, sign } from "../support/tokens.ts";
import { buildBundle } from "../support/wrangler-build.ts";
import { mixedDeployment } from "./mixed-deployment.ts";

const EMAIL = "private-email@mail.example";
const bundles = {};

beforeAll(() => {
  const folder = scratchFolder("compat");
  buildBundle(folder);
  Object.assign(bundles, { current: join(folder, "worker.js"), released: buildCommit("a3a7673", folder) });
});

async function setUp() {
  const agent = await httpAgent(({ messages }, send, response) => {
    const { id } = messages.at(-1);
    if (id === "endless") return send(started(), open("m"), delta("m", "Still going. "));
    send(started(), say(`re-${id}`, "Hello."), finished());
    response.end();
  });
  const key = hmac();
  const variables = {
    AGENT_URL: agent.url,
    AUTH_ISSUER: ISSUER,
    AUTH_AUDIENCE: AUDIENCE,
    AUTH_SECRET: key.secret,
    RELAY_SIGNING_KEY: JSON.stringify((await keyPair()).privateJwk),
  };
  return { agent, variables, token: await sign(key, { sub: "private-subject", email: EMAIL }) };
}

async function deploy(objects) {
  const { agent, variables, token } = await setUp();
  const relay = await mixedDeployment(bundles, objects, variables);
  onTestFinished(relay.close);
  return { ...relay, agent, clientOf: (edge) => new Client(relay.fetcher(edge), token) };
}

/** Uses each of a thread's commands. Returns how many requests that makes of its object. */
async function useEveryCommand(client, agent) {
  const first = await client.run({ messages: [user("u", "word ".repeat(200_000))] });
  expect([first.last.type, agent.inputs[0].forwardedProps]).toEqual(["RUN_FINISHED", { email: EMAIL }]);
  expect((await client.thread()).messages).toHaveLength(2);
  expect((await client.replay()).cursor).toBe(first.cursor);

  const live = await client.start({ runId: "r", messages: [user("endless")] });
  await live.until(({ text }) => text !== "");
  const path = `${client.threadPath()}/events?cursor=${first.cursor}`;
  const { webSocket } = await client.request("GET", path, { headers: { Upgrade: "websocket" } });
  const heard = [];
  webSocket.addEventListener("message", ({ data }) => heard.push(...JSON.parse(data).events));
  webSocket.accept();
  expect(await (await client.cancel("r")).json()).toEqual({ runId: "r", status: "cancelled" });
  await live.end();
  await until(() => heard.length === live.events.length);
  expect(heard).toEqual(live.events);

  await client.json("DELETE", client.threadPath());
  expect(await refusal(client.request("GET", client.threadPath()))).toMatchObject({ code: "not_found" });
  expect(agent.inputs).toHaveLength(2);
  return 8;
}

async function logsOf(relay, count) {
  const toThreads = (logged) => logged.filter(({ entrypoint }) => entrypoint === "Thread");
  await until(async () => toThreads(await relay.loggedRequests()).length >= count);
  const logged = await relay.loggedRequests();
  const holding = (text) => logged.filter((request) => JSON.stringify(request).includes(text)).length;
  return {
    toThreads: toThreads(logged).length,
    subject: holding("private-subject"),
    email: holding("private-email"),
  };
}

it("with nothing left of the release, each command is one request, and no claim is logged", async () => {
  const relay = await deploy("current");
  const count = await useEveryCommand(relay.clientOf("current"), relay.agent);
  expect(await logsOf(relay, count)).toEqual({ toThreads: count, subject: 0, email: 0 });
});

it("the release's objects serve today's edge, and only runs bring them the claims", async () => {
  const relay = await deploy("released");
  const count = await useEveryCommand(relay.clientOf("current"), relay.agent);
  expect(await logsOf(relay, 2 * count)).toEqual({ toThreads: 2 * count, subject: count, email: 2 });
});

it("today's objects serve the release's edge", async () => {
  const relay = await deploy("current");
  await useEveryCommand(relay.clientOf("released"), relay.agent);
});

it("a ticket from the release's edge works at today's", async () => {
  const relay = await deploy("released");
  const client = relay.clientOf("released");
  const { cursor } = await client.run({ messages: [user("u")] });
  const { ticket } = await client.json("POST", `${client.threadPath()}/tickets`);
  const stream = await Stream.of(relay.fetcher("current")(`${client.threadPath()}/events?ticket=${ticket}`));
  expect((await stream.end()).cursor).toBe(cursor);
});

it("today's edge says what the release's objects cannot do or tell", async () => {
  const relay = await deploy("released");
  const client = relay.clientOf("current");
  const accepted = await client.post({ runId: "r", messages: [user("endless")] }, { Prefer: "respond-async" });
  expect([accepted.status, await accepted.json()]).toEqual([
    202,
    { threadId: "t", runId: "r", cursor: expect.any(String) },
  ]);

  for (const whileRunning of ["queue", "interrupt"]) {
    const posted = client.post({ messages: [user("u")], forwardedProps: { relay: { whileRunning } } });
    expect(await refusal(posted)).toMatchObject({ status: 409, code: "run_in_progress", runId: "r" });
  }
  const thread = await client.thread();
  expect([thread.run, thread.queued]).toEqual([{ runId: "r", status: "running" }, undefined]);
  const runs = await refusal(client.request("GET", `${client.threadPath()}/runs`));
  expect(runs).toMatchObject({ status: 503, code: "unavailable", message: expect.stringContaining("updated") });

  const list = async (query) => (await client.json("GET", `${client.agentPath}/threads${query}`)).threads;
  expect(await list("")).toMatchObject([{ threadId: "t", status: null }]);
  expect(await list("?status=completed")).toEqual([]);
  expect(await client.json("PATCH", client.threadPath(), { name: "Old" })).toMatchObject({ status: null });
  expect(await (await client.cancel("r")).json()).toEqual({ runId: "r", status: "cancelled" });
});

it("the release, rolled back to, refuses what today's code has stored and leaves it whole", async () => {
  const { agent, variables, token } = await setUp();
  const deployed = join(scratchFolder("compat"), "worker.js");
  const relay = await relayProcess(deployed, () => variables);
  onTestFinished(relay.close);
  const client = new Client((path, init) => fetch(new URL(path, relay.url), init), token);
  async function switchTo(bundle) {
    await relay.kill();
    copyFileSync(bundle, deployed);
    await relay.start();
  }
  await switchTo(bundles.current);
  await client.run({ messages: [user("u")] });
  const thread = await client.thread();

  await switchTo(bundles.released);
  const requests = {
    read: client.request("GET", client.threadPath()),
    run: client.post({ messages: [user("next")] }),
    erase: client.request("DELETE", client.threadPath()),
    list: client.request("GET", `${client.agentPath}/threads`),
    begin: client.post({ threadId: "new", messages: [user("first")] }),
  };
  const codes = {};
  for (const [name, request] of Object.entries(requests)) codes[name] = (await refusal(request)).code;
  expect(codes).toEqual({
    read: "misconfigured",
    run: "misconfigured",
    erase: "misconfigured",
    list: "unavailable",
    begin: "unavailable",
  });

  await switchTo(bundles.current);
  expect([await client.thread(), agent.inputs.length]).toEqual([thread, 1]);
});
