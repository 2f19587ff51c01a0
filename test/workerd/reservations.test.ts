import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { threadAddress } from "../../durable-objects/runtime.ts";
import { hexDigest } from "../../src/base/digest.ts";
import { ownerKey } from "../../src/config/caller.ts";
import { until } from "../support/client.ts";
import { finished, say, started, user } from "../support/events.ts";
import { busyRelay, message } from "../support/queue.ts";
import { ownerObject, ownerOf, startRelay, threadObject } from "../support/relay.ts";
import { startResumable } from "../support/resumable-agent.ts";

const usage = async (client) => (await client.json("GET", "/v1/me")).usage;
const spending = (totalTokens) => ({ ...finished(), usage: [{ totalTokens }] });
const inOwner = (client, work) =>
  runInDurableObject(env.OWNERS.getByName(hexDigest(ownerKey(ownerOf(client)))), work);

/** Notes each transaction, each write outside one and each alarm of an object. */
function noteWrites({ storage }, note) {
  const [exec, transact, setAlarm] = [
    storage.sql.exec.bind(storage.sql),
    storage.transactionSync.bind(storage),
    storage.setAlarm.bind(storage),
  ];
  let depth = 0;
  storage.sql.exec = (...query) => {
    if (depth === 0 && !/^SELECT/.test(query[0])) note("write");
    return exec(...query);
  };
  storage.transactionSync = (work) => {
    if (depth++ === 0) note("transaction");
    try {
      return transact(work);
    } finally {
      depth--;
    }
  };
  storage.setAlarm = (at) => {
    note("alarm");
    return setAlarm(at);
  };
}

async function afterOneRun() {
  const relay = await startRelay();
  relay.agent.reply(started(), say("a", "Hello."), spending(5));
  await relay.client.run({ messages: [user("u")] });
  await until(async () => (await usage(relay.client)).runsInProgress === 0);
  return relay;
}

describe("a run on a thread that is listed", () => {
  it("is granted by the Owner before the Owner has written anything", async () => {
    const { client } = await afterOneRun();
    const address = threadAddress(ownerOf(client), "default", "t");
    const writes = [];
    const atAnswer = await inOwner(client, async (owner, state) => {
      noteWrites(state, (what) => writes.push(what));
      return [await owner.reserve(address, "next", null), [...writes]];
    });

    expect(atAnswer).toEqual([null, []]);
    await until(() => writes.includes("write"));
    expect(await usage(client)).toMatchObject({ runsInProgress: 1, runsLastMinute: 2 });
  });

  it("is answered after one transaction of its thread, and sets its alarm later", async () => {
    const { agent, client } = await afterOneRun();
    const answer = agent.hold();
    const writes = [];
    const thread = env.THREADS.getByName(threadAddress(ownerOf(client), "default", "t").name);
    await runInDurableObject(thread, (object, state) => {
      noteWrites(state, (what) => writes.push(what));
      const fetch = object.fetch.bind(object);
      object.fetch = (request) => fetch(request).finally(() => writes.push("answered"));
    });
    const stream = await client.start({ messages: [user("next")] });
    await until(() => writes.includes("alarm"));

    expect(writes).toEqual(["transaction", "answered", "alarm"]);
    answer.end(started(), finished());
    await stream.end();
  });

  it("counts its tokens once, even if a crash of the Owner lost its reservation", async () => {
    const { agent, client } = await afterOneRun();
    const owner = await ownerObject(client);
    const answer = agent.hold();
    const stream = await client.start({ messages: [user("next")] });
    await until(async () => (await usage(client)).runsInProgress === 1);
    await owner.sql("UPDATE threads SET run = NULL, check_at = NULL");
    answer.end(started(), spending(7));
    await stream.end();

    await until(async () => (await usage(client)).tokensToday === 12);
    await client.run({ messages: [user("last")] });
    expect((await usage(client)).tokensToday).toBe(12);
  });

  it.each([
    ["its usage", (client) => usage(client)],
    ["its list", (client) => client.json("GET", `${client.agentPath}/threads`)],
    ["another run", async (client) => (await client.post({ threadId: "other" })).text()],
  ])("has a reservation that a crash left with no alarm checked, once the user asks for %s", async (_, ask) => {
    const { agent, client } = await startRelay({ limits: { concurrentRuns: 1 } });
    agent.hold().send(started());
    await client.start({ messages: [user("u")] });
    const owner = await ownerObject(client);
    await inOwner(client, (_owner, { storage }) => storage.deleteAlarm());
    await owner.crash();

    await ask(client);
    expect(await owner.alarm()).not.toBeNull();
  });

  it("keeps its alarm near until the Owner has its report, in case a crash loses that and the reservation", async () => {
    const { client } = await afterOneRun();
    const thread = await threadObject(client);
    const isAlarmNear = async () => (await thread.alarm()) < Date.now() + 60_000;
    const report = { isHeld: true };
    await inOwner(client, (owner) => {
      const { prototype } = owner.constructor;
      vi.spyOn(prototype, "release").mockImplementationOnce(() => until(() => !report.isHeld));
    });
    onTestFinished(() => vi.restoreAllMocks());
    await client.run({ messages: [user("next")] });
    expect(await isAlarmNear()).toBe(true);

    report.isHeld = false;
    await until(async () => !(await isAlarmNear()));
  });

  it("has its tokens counted before its thread is erased, even if its report was lost", async () => {
    const { agent, client } = await afterOneRun();
    await inOwner(client, (owner) => {
      const { prototype } = owner.constructor;
      vi.spyOn(prototype, "release").mockResolvedValueOnce();
    });
    onTestFinished(() => vi.restoreAllMocks());
    agent.reply(started(), spending(7));
    await client.run({ messages: [user("next")] });
    expect((await usage(client)).tokensToday).toBe(5);

    await client.json("DELETE", client.threadPath());
    expect((await usage(client)).tokensToday).toBe(12);
  });

  it("gives its reservation back if it is cancelled in the queue while the Owner is being asked", async () => {
    const { agent, client, finish, statuses } = await busyRelay();
    const queued = await client.start(message("B"));
    const asking = { begun: false, over: false };
    await inOwner(client, (owner) => {
      const { prototype } = owner.constructor;
      const { reserve } = prototype;
      vi.spyOn(prototype, "reserve").mockImplementationOnce(async function (...given) {
        const answer = await reserve.apply(this, given);
        asking.begun = true;
        await until(() => asking.over);
        return answer;
      });
    });
    onTestFinished(() => vi.restoreAllMocks());
    finish();
    await until(() => asking.begun);
    await client.cancel("B");
    await queued.end();
    asking.over = true;

    await until(async () => (await usage(client)).runsInProgress === 0);
    expect([await statuses(), agent.requests.length]).toEqual([{ A: "completed", B: "cancelled" }, 1]);
    expect((await client.json("GET", `${client.agentPath}/threads`)).threads[0].status).toBe("completed");
  });

  it("is reported when a request wakes its thread to send a stop, if a crash lost all word of it", async () => {
    const { agent, client, thread } = await startResumable();
    await client.run();
    agent.hold().send(started(), say("m", "Hello."));
    await (await client.start({ runId: "r" })).until(({ text }) => text !== "");
    await until(async () => (await usage(client)).runsInProgress === 1);
    await (await ownerObject(client)).sql("UPDATE threads SET run = NULL, check_at = NULL");
    await inOwner(
      client,
      (owner) => void vi.spyOn(owner.constructor.prototype, "release").mockResolvedValueOnce(),
    );
    onTestFinished(() => vi.restoreAllMocks());
    agent.instead.DELETE = () => new Response(null, { status: 503 });
    await client.cancel("r");
    await until(() => agent.methods.includes("DELETE"));
    await thread.crash();
    agent.instead = {};
    const status = async () => (await client.json("GET", `${client.agentPath}/threads`)).threads[0].status;
    expect(await status()).toBe("completed");

    await client.thread();
    await until(async () => (await status()) === "cancelled");
  });
});
