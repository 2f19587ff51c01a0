import { describe, expect, it, onTestFinished } from "vitest";
import { until } from "../support/client.ts";
import { call, close, delta, finished, interrupted, open, started, user } from "../support/events.ts";
import { faultyProxy } from "../support/faulty-proxy.ts";
import { deployWithAgent, echo, ids, puppet, record, TRANSPORTS, turn } from "../support/relay-agents.ts";

function follow(agent) {
  const controller = new AbortController();
  const following = agent.follow(controller.signal);
  const stop = () => {
    controller.abort();
    return following;
  };
  onTestFinished(stop);
  return stop;
}

describe.each(TRANSPORTS)("RelayAgent over %s", (transport) => {
  it("connects to a new thread, a live run and an interrupted one", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const [phone, laptop, tablet] = [1, 2, 3].map(() => relay.device({ transport }));
    expect(await laptop.connectAgent()).toMatchObject({ newMessages: [] });

    const running = turn(phone, "u1");
    const request = await agent.next();
    request.send(started(), open("a1"), delta("a1", "One, "));
    await until(() => phone.messages[1]?.content);
    const joined = laptop.connectAgent();
    await until(() => laptop.messages[1]?.content);
    request.end(delta("a1", "two."), close("a1"), interrupted({ id: "i", reason: "confirm" }));
    await Promise.all([running, joined]);
    await tablet.connectAgent();

    for (const device of [phone, laptop, tablet]) {
      expect(device.messages).toMatchObject([user("u1"), { content: "One, two." }]);
      expect(device.pendingInterrupts).toMatchObject([{ id: "i" }]);
    }
  });

  it("follows other devices between its own runs, and sees each run once", async () => {
    const relay = await deployWithAgent(echo());
    const [phone, laptop] = [1, 2].map(() => relay.device({ transport }));
    const events = record(laptop);
    await turn(phone, "u1", { runId: "r1" });
    const stop = follow(laptop);
    const caughtUp = (id) => until(() => ids(laptop).at(-1) === id && !laptop.isRunning);

    await caughtUp("a1");
    await turn(phone, "u2", { runId: "r2" });
    await caughtUp("a2");
    await turn(phone, "u3", { runId: "r3" });
    await caughtUp("a3");
    await turn(laptop, "u4", { runId: "r4" });
    await turn(phone, "u5", { runId: "r5" });
    await caughtUp("a5");
    await stop();

    expect(laptop.messages).toEqual((await laptop.threads.get("t")).messages);
    expect(phone.messages).toEqual(laptop.messages);
    const runIds = events.filter(({ type }) => type === "RUN_STARTED").map(({ runId }) => runId);
    expect(runIds).toEqual(["r1", "r2", "r3", "r4", "r5"]);
    // Only the first came as a catch-up, which has no input.
    expect(events.filter(({ input }) => input).map(({ runId }) => runId)).toEqual(runIds.slice(1));
    expect(laptop.connection.status.state).toBe("idle");
  });

  it("follows across cuts and expired tokens, and has no run to abort meanwhile", async () => {
    const relay = await deployWithAgent(echo());
    const proxy = await faultyProxy(relay.origin, () => undefined);
    const phone = relay.device();
    await turn(phone, "u1");
    let hasRenewed = false;
    let token = await relay.mint({ seconds: 2 });
    const laptop = relay.device({
      url: `${proxy.url}/v1/agents/default`,
      transport,
      maxAttempts: 1000,
      async token({ expired }) {
        hasRenewed ||= expired;
        if (expired) token = await relay.mint();
        return token;
      },
    });
    follow(laptop);
    await until(() => {
      if (!hasRenewed && laptop.connection.status.state === "open") proxy.cutAll();
      return hasRenewed;
    });
    await until(() => ids(laptop).length === 2 && !laptop.isRunning);
    laptop.abortRun();
    proxy.cutAll();
    await turn(phone, "u2");
    await until(() => ids(laptop).length === 4 && !laptop.isRunning);
    await turn(laptop, "u3");
    expect(ids(laptop)).toEqual(["u1", "a1", "u2", "a2", "u3", "a3"]);
  });

  it("still cancels its run after a second send was refused", async () => {
    const agent = puppet();
    const device = (await deployWithAgent(agent.script)).device({ transport });
    const running = turn(device, "u1");
    await agent.next();
    await expect(turn(device, "u2")).rejects.toMatchObject({ code: "run_in_progress" });
    device.abortRun();
    await running;
    expect((await device.threads.get("t")).run.status).toBe("cancelled");
  });

  it("keeps following after a run of its own is refused in the middle of another's", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const [phone, laptop] = [1, 2].map(() => relay.device({ transport }));
    follow(laptop);
    const running = turn(phone, "u1");
    const request = await agent.next();
    request.send(started(), open("a1"), delta("a1", "One, "));
    await until(() => laptop.messages[1]?.content);

    await expect(turn(laptop, "u2")).rejects.toMatchObject({ code: "run_in_progress" });
    request.end(delta("a1", "two."), close("a1"), finished());
    await running;
    await until(() => laptop.messages[1].content === "One, two." && !laptop.isRunning);
    expect(laptop.messages).toEqual(phone.messages);
  });

  it("cancels on the relay, from the device that started the run or one that joined it", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const [phone, laptop] = [1, 2].map(() => relay.device({ transport }));
    for (const [id, stopper] of Object.entries({ first: phone, second: laptop })) {
      const events = record(stopper);
      const running = turn(phone, id);
      (await agent.next()).send(started(), open(`${id}-answer`), delta(`${id}-answer`, "Well, "));
      const joined = laptop.connectAgent();
      await until(() => ids(stopper).includes(`${id}-answer`));
      stopper.abortRun();
      await Promise.all([running, joined]);
      expect(events.at(-1).outcome).toEqual({ type: "cancelled" });
      expect((await phone.threads.get("t")).run.status).toBe("cancelled");
    }
  });

  it("cancels a run whose POST is under way or lost, and never sends one that was stopped first", async () => {
    const relay = await deployWithAgent(puppet().script);
    const early = relay.device({ transport });
    const stopped = turn(early, "u1");
    early.abortRun();
    await stopped;
    expect(await early.threads.get("t")).toBeUndefined();

    for (const [threadId, status] of [["answered", "cancelled"], ["lost", "cancelled"], ["unsent"]]) {
      const device = relay.device({
        transport,
        threadId,
        async fetch(url, init) {
          if (!init.body) return fetch(url, init);
          device.abortRun();
          const response = threadId === "unsent" ? undefined : await fetch(url, init);
          if (threadId === "answered") return response;
          throw new TypeError("fetch failed");
        },
      });
      await turn(device, "u1");
      expect((await device.threads.get(threadId))?.run.status).toBe(status);
    }
  });

  it("asks for a new login once, then sends the same approval", async () => {
    const agent = puppet();
    const approvals = [{ tool: "pay", maxAuthAgeSeconds: 60 }];
    const relay = await deployWithAgent(agent.script, { AGENT_OPTIONS: { approvals } });
    let loginAge = 3600;
    const logins = [3600, 0];
    const device = relay.device({
      transport,
      token: () => relay.mint({ loginAge }),
      onStepUp({ details }) {
        loginAge = logins.shift();
        return details.maxAuthAgeSeconds === 60;
      },
    });
    const asking = turn(device, "u1");
    const interrupt = { id: "i", reason: "tool_call", toolCallId: "c" };
    (await agent.next()).end(started(), call("c", "pay", "{}"), interrupted(interrupt));
    await asking;
    const resume = [{ interruptId: "i", status: "resolved", payload: { approved: true } }];

    await expect(device.runAgent({ resume })).rejects.toMatchObject({ code: "step_up_required", status: 401 });
    expect([logins, device.pendingInterrupts.length]).toEqual([[0], 1]);
    const resuming = device.runAgent({ resume });
    (await agent.next()).end(started(), { type: "RUN_ERROR", message: "The bank is shut." });
    await resuming;
    expect(relay.inputs.at(-1).resume).toMatchObject(resume);
    // The approval is spent although the run failed.
    expect(device.pendingInterrupts).toEqual([]);
  });
});
