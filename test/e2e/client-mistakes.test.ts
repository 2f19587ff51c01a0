import { describe, expect, it } from "vitest";
import { Inbox } from "../../src/client/approvals/index.ts";
import { RelayClientError } from "../../src/client/index.ts";
import { until } from "../support/client.ts";
import { httpAgent } from "../support/deployment.ts";
import { finished, open, run, say, started } from "../support/events.ts";
import { deployWithAgent, echo, ids, puppet, TRANSPORTS, turn } from "../support/relay-agents.ts";

describe.each(TRANSPORTS)("over %s", (transport) => {
  it("a run whose answer was lost is no refusal, though another device's has begun since", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    let posts = 0;
    let later = null;
    const lossy = async (url, init) => {
      const response = await fetch(url, init);
      if (init.body && ++posts === 1) {
        (await agent.next()).end(run(say("a1", "Paid.")));
        await relay.device().connectAgent();
        void turn(relay.device(), "u2");
        later = await agent.next();
        throw new TypeError("fetch failed");
      }
      if (posts === 2 && init.body) later.end(started(), finished());
      return response;
    };
    const device = relay.device({ transport, fetch: lossy });
    await turn(device, "u1");
    expect([ids(device).slice(0, 2), relay.inputs.length]).toEqual([["u1", "a1"], 2]);
  });

  it("a wrong URL is an error, never a thread that is absent or a run sent twice", async () => {
    const relay = await deployWithAgent(echo());
    for (const url of [`${relay.url}x`, relay.origin]) {
      const { threads } = relay.device({ url, transport });
      for (const answer of [() => threads.delete("t"), () => threads.get("t"), () => threads.cancel("t", "r")])
        await expect(answer()).rejects.toMatchObject({ code: "not_found" });
    }
    const { url, inputs } = await httpAgent(echo());
    await expect(turn(relay.device({ url, transport }), "u")).rejects.toMatchObject({ code: "bad_response" });
    expect(inputs).toHaveLength(1);
  });

  it.each(["was left", "was given up"])("abortRun cancels a run that %s", async (how) => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const lossy = async (url, init) => {
      const response = await fetch(url, init);
      if (init.body && how === "was given up") throw new TypeError("fetch failed");
      return response;
    };
    const device = relay.device({ transport, fetch: lossy, maxAttempts: 1 });
    const running = turn(device, "u").catch(() => {});
    (await agent.next()).send(started(), open("a"));
    if (how === "was left") await until(() => device.messages[1]).then(() => device.detachActiveRun());
    await running;
    device.abortRun();
    await expect
      .poll(async () => (await device.threads.get("t")).run.status, { timeout: 10_000 })
      .toBe("cancelled");
  });

  it("a message sent before the thread is restored ends up after its history", async () => {
    const relay = await deployWithAgent(echo());
    await turn(relay.device(), "u1");
    const device = relay.device({ transport });
    const stop = new AbortController();
    const following = device.follow(stop.signal);
    await turn(device, "u2");
    await until(() => device.messages.length === 4);
    stop.abort();
    await following;
    expect(ids(device)).toEqual(["u1", "a1", "u2", "a2"]);
  });
});

it("a token that is no function, or an inbox at an agent's URL, is named at once", async () => {
  const relay = await deployWithAgent(echo());
  const named = { code: "bad_options", message: expect.stringContaining("token must be a function") };
  await expect(turn(relay.device({ token: "text" }), "u")).rejects.toMatchObject(named);
  await expect(new Inbox({ url: relay.origin, token: "text" }).list()).rejects.toMatchObject(named);
  for (const url of [relay.url, `${relay.origin}/v1/`]) expect(() => new Inbox({ url })).toThrow("without /v1");
});

it("a token function ends the retries by throwing a RelayClientError", async () => {
  const relay = await deployWithAgent(echo());
  const token = () => Promise.reject(new RelayClientError({ code: "logged_out", message: "Log in." }));
  await expect(turn(relay.device({ token }), "u")).rejects.toMatchObject({ code: "logged_out" });
});
