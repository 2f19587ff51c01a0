import { describe, expect, it } from "vitest";
import { call, run, say, started, user } from "../support/events.ts";
import { deployWithAgent, echo, ids, puppet, turn } from "../support/relay-agents.ts";

/** A `fetch` that keeps the message ids of each run that it posts. */
function spy() {
  const uploads = [];
  const watched = (url, init) => {
    if (init.body) uploads.push(JSON.parse(init.body).messages.map(({ id }) => id));
    return fetch(url, init);
  };
  return { uploads, fetch: watched };
}

describe("RelayAgent's uploads", () => {
  it("hold only the last known message and what is new, in a clone too", async () => {
    const relay = await deployWithAgent(echo());
    const { uploads, fetch } = spy();
    const original = relay.device({ fetch });
    await turn(original, "u1");
    await turn(original, "u2");
    const clone = original.clone();
    await turn(clone, "u3");

    expect(uploads).toEqual([["u1"], ["a1", "u2"], ["a2", "u3"]]);
    expect(ids(relay.inputs[2])).toEqual(["u1", "a1", "u2", "a2", "u3"]);
    expect([ids(original).at(-1), ids(clone).at(-1)]).toEqual(["a2", "a3"]);
    expect(clone.connection).not.toBe(original.connection);
  });

  it("still regenerate, edit and bring a stale device up to date", async () => {
    const relay = await deployWithAgent(echo());
    const [phone, laptop] = [relay.device(), relay.device()];
    await turn(phone, "u1");
    await turn(phone, "u2");
    await laptop.connectAgent();
    phone.setMessages(phone.messages.slice(0, -1));
    await phone.runAgent();
    expect(ids(phone)).toEqual(["u1", "a1", "u2", "a3"]);

    await turn(laptop, "u3");
    await turn(phone, "u4");
    expect(ids(laptop)).toEqual(["u1", "a1", "u2", "a3", "u3", "a4"]);
    expect(ids(phone)).toEqual([...ids(laptop), "u4", "a5"]);

    phone.setMessages(phone.messages.with(2, user("u2", "Edited")));
    await phone.runAgent({ forwardedProps: { relay: { rewindTo: "u2" } } });
    expect(phone.messages.slice(2)).toMatchObject([{ content: "Edited" }, { id: "a6" }]);
  });

  it("carry a frontend result whose call is not the last message", async () => {
    const agent = puppet();
    const tools = [{ name: "locate", description: "Finds the user", parameters: { type: "object" } }];
    const relay = await deployWithAgent(agent.script, { AGENT_OPTIONS: { tools } });
    const { uploads, fetch } = spy();
    const device = relay.device({ fetch });
    const asking = turn(device, "u1", { tools });
    (await agent.next()).end(run(call("c", "locate", "{}"), say("a1", "One moment.")));
    await asking;

    device.addMessage({ id: "r", role: "tool", toolCallId: "c", content: "Oslo" });
    const answering = device.runAgent({ tools });
    const request = await agent.next();
    request.end(run(say("a2", "Oslo it is.")));
    await answering;
    expect(uploads[1]).toEqual(["r", "a1"]);
    expect(request.input.messages).toContainEqual({ id: "r", role: "tool", toolCallId: "c", content: "Oslo" });
  });
});

describe("the thread routes", () => {
  it("page a thread's runs, and list threads by status", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const device = relay.device();
    for (const runId of ["r1", "r2"]) {
      const running = turn(device, `u-${runId}`, { runId });
      (await agent.next()).end(run());
      await running;
    }
    const failing = turn(relay.device({ threadId: "cut" }), "u");
    (await agent.next()).end();
    await failing;
    const { threads } = device;

    const first = await threads.runs("t", { limit: 1 });
    const second = await threads.runs("t", { page: first.nextPage });
    expect([first, second]).toMatchObject([
      { runs: [{ runId: "r2" }] },
      { runs: [{ runId: "r1" }], nextPage: null },
    ]);
    expect(await threads.runs("absent")).toBeUndefined();
    await expect
      .poll(() => threads.list({ status: "failed" }))
      .toMatchObject({ threads: [{ threadId: "cut" }] });
  });

  it("list, page, rename, archive, read and erase", async () => {
    const relay = await deployWithAgent(echo());
    for (const threadId of ["a/b c", "d"]) await turn(relay.device({ threadId }), "u");
    const { threads } = relay.device();

    const first = await threads.list({ limit: 1 });
    const second = await threads.list({ limit: 1, page: first.nextPage });
    expect([...first.threads, ...second.threads].map(({ threadId }) => threadId)).toEqual(["d", "a/b c"]);
    expect(await threads.update("a/b c", { name: "Old", archived: true })).toMatchObject({ name: "Old" });
    expect((await threads.list({ archived: true })).threads).toMatchObject([{ threadId: "a/b c" }]);
    expect(ids(await threads.get("a/b c"))).toEqual(["u", "a1"]);
    await threads.delete("d");
    await threads.delete("d");
    expect(await threads.get("d")).toBeUndefined();
    await expect(threads.update("d", { name: "Gone" })).rejects.toMatchObject({ code: "not_found" });
  });
});

describe("an agent whose threadId changes", () => {
  async function switched() {
    const relay = await deployWithAgent((_input, send, response) => {
      send(
        started(),
        { type: "STATE_SNAPSHOT", snapshot: { pin: 1 } },
        { type: "RUN_ERROR", message: "Shut." },
      );
      response.end();
    });
    const device = relay.device();
    await turn(device, "secret");
    device.threadId = "other";
    return { relay, device };
  }

  it("shows nothing of the thread that it left", async () => {
    const { device } = await switched();
    await device.connectAgent();
    expect([device.messages, device.state]).toEqual([[], {}]);
  });

  it("sends only what was added since", async () => {
    const { relay, device } = await switched();
    await turn(device, "hello");
    expect([ids(relay.inputs[1]), ids(device)]).toEqual([["hello"], ["hello"]]);
  });
});
