import { HttpAgent } from "@ag-ui/client";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { RelayClientError, relayFetch } from "../../src/client/index.ts";
import { officialFold, until } from "../support/client.ts";
import { close, delta, finished, open, started, user } from "../support/events.ts";
import { faultyProxy } from "../support/faulty-proxy.ts";
import { deployWithAgent, puppet, record, TRANSPORTS, turn } from "../support/relay-agents.ts";

const callArgs = (text) => ({ type: "TOOL_CALL_ARGS", toolCallId: "c", delta: text });
const subagent = (type, subagentRunId, extra) => ({ type: `SUBAGENT_${type}`, subagentRunId, ...extra });

/** Makes the next cursor that the client sends one from another life of the thread. */
function expireNextCursor() {
  let isSpent = false;
  const spoil = (url) =>
    String(url).replace(/cursor=[0-9a-f]{16}/, (cursor) => {
      const sent = isSpent ? cursor : `cursor=${"0".repeat(16)}`;
      isSpent = true;
      return sent;
    });
  const [realFetch, RealSocket] = [fetch, WebSocket];
  vi.stubGlobal("fetch", (url, init) => realFetch(spoil(url), init));
  vi.stubGlobal("WebSocket", new Proxy(RealSocket, { construct: (_, [url]) => new RealSocket(spoil(url)) }));
  onTestFinished(vi.unstubAllGlobals);
}

describe.each(TRANSPORTS)("over %s", (transport) => {
  const seen = [
    started(),
    { type: "STEP_STARTED", stepName: "plan" },
    subagent("STARTED", "done", { name: "first" }),
    subagent("FINISHED", "done"),
    subagent("STARTED", "busy", { name: "second" }),
    open("ends"),
    delta("ends", "Half "),
    open("goes-on"),
    delta("goes-on", "One, "),
    { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "lookup" },
    callArgs('{"city":'),
  ];
  const missed = [
    delta("ends", "and half."),
    close("ends"),
    callArgs('"Oslo",'),
    subagent("FINISHED", "busy"),
    subagent("STARTED", "late", { name: "third" }),
    open("begins"),
    delta("goes-on", "two, "),
  ];
  const rest = [
    callArgs('"days":2}'),
    { type: "TOOL_CALL_END", toolCallId: "c" },
    delta("goes-on", "three."),
    close("goes-on"),
    delta("begins", "New."),
    close("begins"),
    subagent("FINISHED", "late"),
    { type: "STEP_FINISHED", stepName: "plan" },
    finished(),
  ];

  it.each(["live", "ended"])(
    "an expired cursor in mid-message is mended by a %s run's catch-up",
    async (when) => {
      const agent = puppet();
      const relay = await deployWithAgent(agent.script);
      const proxy = await faultyProxy(relay.origin, () => undefined);
      const client = await relay.client();
      let online = Promise.resolve();
      const fetch = relayFetch({ transport, minDelayMs: 5, token: () => online.then(relay.mint) });
      const stock = new HttpAgent({ url: `${proxy.url}/v1/agents/default`, threadId: "t", fetch });
      const events = record(stock);
      const running = turn(stock, "u");
      const request = await agent.next();
      request.send(seen);
      await until(() => events.some(({ type }) => type === "TOOL_CALL_ARGS"));

      const outage = Promise.withResolvers();
      online = outage.promise;
      expireNextCursor();
      proxy.cutAll();
      request.send(missed);
      if (when === "ended") request.end(rest);
      await until(async () => {
        const thread = await client.thread();
        return when === "ended" ? thread.run.status === "completed" : JSON.stringify(thread).includes("two, ");
      });
      outage.resolve();
      await until(() => events.some(({ type }) => type === "MESSAGES_SNAPSHOT"));
      if (when === "live") request.end(rest);
      await running;

      const expected = await officialFold([...seen, ...missed, ...rest], { messages: [user("u")] });
      expect(stock.messages).toEqual(expected.messages);
      expect(events.filter(({ type }) => type === "TOOL_CALL_END")).toHaveLength(1);
      expect([events.at(-1).type, relay.inputs.length]).toEqual(["RUN_FINISHED", 1]);
    },
  );

  it("a relay that stays out of reach is a typed error, and the run goes on", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    let doom = null;
    const proxy = await faultyProxy(relay.origin, () => doom);
    const states = [];
    const url = `${proxy.url}/v1/agents/default`;
    const device = relay.device({
      url,
      transport,
      maxAttempts: 3,
      onStatus: ({ state }) => states.push(state),
    });
    const running = turn(device, "u");
    const request = await agent.next();
    request.send(started(), open("a"), delta("a", "Half "));
    await until(() => device.messages[1]?.content);
    doom = { fault: "halfClose", direction: "down", afterBytes: 0 };
    proxy.cutAll();

    const error = await running.catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RelayClientError);
    expect(error.code).toBe("gave_up");
    expect([...new Set(states)]).toEqual(["connecting", "open", "reconnecting", "failed"]);

    doom = null;
    request.end(delta("a", "and half."), close("a"), finished());
    await device.connectAgent();
    expect(device.messages[1].content).toBe("Half and half.");
  });

  it("a thread that was erased during an outage is an error, and its run is not started anew", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const proxy = await faultyProxy(relay.origin, () => undefined);
    let online = Promise.resolve();
    const url = `${proxy.url}/v1/agents/default`;
    const device = relay.device({ url, transport, token: () => online.then(relay.mint) });
    const running = turn(device, "u");
    (await agent.next()).send(started(), open("a"));
    await until(() => device.messages[1]);
    proxy.cutAll();
    online = relay.device().threads.delete("t");
    await expect(running).rejects.toMatchObject({ code: "not_found" });
    expect(relay.inputs).toHaveLength(1);
  });
});

it("a native EventSource reads a thread with a ticket, and resumes by itself", async () => {
  // Node has the class behind a flag. It is undici's.
  const { EventSource } = await import("undici");
  const agent = puppet();
  const relay = await deployWithAgent(agent.script);
  const proxy = await faultyProxy(relay.origin, () => undefined);
  const device = relay.device();
  const running = turn(device, "u");
  const request = await agent.next();
  request.send(started(), open("a"), delta("a", "One, "));

  const ticket = await device.threads.ticket("t");
  const source = new EventSource(`${proxy.url}/v1/agents/default/threads/t/events?ticket=${ticket}`);
  onTestFinished(() => source.close());
  const events = [];
  source.onmessage = ({ data }) => events.push(JSON.parse(data));
  await until(() => JSON.stringify(events).includes("One, ") && events.some(({ messageId }) => messageId));
  proxy.cutAll();
  request.end(delta("a", "two."), close("a"), finished());
  await running;
  await until(() => events.at(-1).type === "RUN_FINISHED");
  expect((await officialFold(events)).messages).toEqual(device.messages);
});
