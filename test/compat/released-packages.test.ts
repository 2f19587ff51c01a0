// An app and an agent that were built on the release, with today's relay between them.
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { listen } from "../../examples/demo/listen.ts";
import { buildCommit } from "../storage/build-commit.ts";
import { until } from "../support/client.ts";
import { scratchFolder } from "../support/command.ts";
import {
  call,
  close,
  delta,
  encode,
  finished,
  interrupted,
  open,
  result,
  run,
  say,
  started,
  user,
} from "../support/events.ts";
import { faultyProxy } from "../support/faulty-proxy.ts";
import { AUDIENCE, hmac, ISSUER, keyPair, sign } from "../support/tokens.ts";
import { buildBundle } from "../support/wrangler-build.ts";
import { mixedDeployment } from "./mixed-deployment.ts";

const PAYMENT = { tool: "pay", arguments: { amount: 5 } };
let current: string;
const released = {};

beforeAll(async () => {
  const folder = scratchFolder("compat");
  buildBundle(folder);
  current = join(folder, "worker.js");
  buildCommit("a3a7673", folder);
  const outfile = join(folder, "released.mjs");
  const contents = `
    export { RelayAgent } from "./src/client/index.ts";
    export { createVerifier } from "./src/agent/index.ts";`;
  await build({
    stdin: { contents, resolveDir: join(folder, "checkout") },
    bundle: true,
    format: "esm",
    outfile,
  });
  Object.assign(released, await import(pathToFileURL(outfile).href));
});

async function deploy(transport) {
  const requests = [];
  const methods = [];
  const agent = await listen(async (request, response) => {
    methods.push(request.method);
    const body = await text(request);
    const assertion = await verify(request.headers["relay-assertion"], body);
    const input = JSON.parse(body);
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    const send = (...events) => response.write(encode(events.flat(), input));
    requests.push({ assertion, input, send, end: (...events) => response.end(encode(events.flat(), input)) });
  });
  onTestFinished(agent.close);
  const key = hmac();
  const relay = await mixedDeployment(
    { current },
    "current",
    {
      AGENT_URL: agent.url,
      AUTH_ISSUER: ISSUER,
      AUTH_AUDIENCE: AUDIENCE,
      AUTH_SECRET: key.secret,
      RELAY_SIGNING_KEY: JSON.stringify((await keyPair()).privateJwk),
    },
    { whileRunning: "queue", approvals: [{ tool: "pay" }] },
  );
  onTestFinished(relay.close);
  const keys = new URL("/.well-known/jwks.json", relay.url);
  const verify = released.createVerifier({ keys, audience: "agui-relay:agent:default" });
  const proxy = await faultyProxy(relay.url, () => undefined);
  const token = await sign(key, { sub: "ada" });
  const url = `${proxy.url}/v1/agents/default`;
  const device = () =>
    new released.RelayAgent({
      url,
      threadId: "t",
      transport,
      token: () => token,
      minDelayMs: 5,
      maxDelayMs: 50,
    });
  const { threads } = device();
  return {
    device,
    methods,
    cutAll: proxy.cutAll,
    thread: () => threads.get("t"),
    next: () => until(() => requests.shift()),
  };
}

function turn(device, id) {
  device.addMessage(user(id));
  return device.runAgent();
}

/** The phone's answer is half written, and the laptop's message waits behind it. */
async function queueBehindLiveRun(relay) {
  const [phone, laptop] = [relay.device(), relay.device()];
  const first = turn(phone, "u1");
  const live = await relay.next();
  live.send(started(), open("a1"), delta("a1", "One, "));
  await until(() => phone.messages[1]?.content);
  laptop.setMessages(phone.messages);
  const second = turn(laptop, "u2");
  await until(
    async () => (await relay.thread()).queued.length === 1 && laptop.connection.status.state === "open",
  );
  return { phone, laptop, first, second, live };
}

describe.each(["sse", "websocket"])("the release's client over %s, and its verifier", (transport) => {
  it("get through a queued run, with every connection cut on the way", async () => {
    const relay = await deploy(transport);
    const { phone, laptop, first, second, live } = await queueBehindLiveRun(relay);
    relay.cutAll();
    live.end(delta("a1", "two."), close("a1"), finished());
    const queued = await relay.next();
    queued.send(started(), open("a2"), delta("a2", "Three, "));
    await until(() => laptop.messages[3]?.content);
    relay.cutAll();
    queued.end(delta("a2", "four."), close("a2"), finished());
    await Promise.all([first, second]);

    const transcript = [{ id: "u1" }, { content: "One, two." }, { id: "u2" }, { content: "Three, four." }];
    expect(laptop.messages).toMatchObject(transcript);
    expect(phone.messages).toMatchObject(transcript.slice(0, 2));
    expect(queued.assertion.claims.sub).toBe("ada");
    expect(relay.methods).toEqual(["POST", "POST"]);
  });

  it("get through an approval that a queued run waits for", async () => {
    const relay = await deploy(transport);
    const { laptop, first, second, live } = await queueBehindLiveRun(relay);
    const asking = interrupted({ id: "i", reason: "tool_call", toolCallId: "c" });
    live.end(close("a1"), call("c", PAYMENT.tool, JSON.stringify(PAYMENT.arguments)), asking);
    await Promise.all([first, second]);
    expect(laptop.pendingInterrupts).toMatchObject([{ id: "i" }]);

    const resuming = laptop.runAgent({
      resume: [{ interruptId: "i", status: "resolved", payload: { approved: true } }],
    });
    const paying = await relay.next();
    const { takeApproval } = paying.assertion;
    expect([await takeApproval(PAYMENT), await takeApproval(PAYMENT)]).toEqual([true, false]);
    paying.end(run(result("c", "Paid.")));
    await resuming;
    const queued = await relay.next();
    expect([queued.input.messages.at(-1).id, queued.assertion.claims.approvals ?? []]).toEqual(["u2", []]);
    const joined = laptop.connectAgent();
    queued.end(run(say("a2", "Done.")));
    await joined;
    expect(laptop.messages.slice(-3)).toMatchObject([{ content: "Paid." }, { id: "u2" }, { id: "a2" }]);
    expect(laptop.messages).toEqual((await relay.thread()).messages);
    expect(relay.methods).toEqual(["POST", "POST", "POST"]);
  });

  it("hear the end of a run that is stopped in the queue", async () => {
    const relay = await deploy(transport);
    const { laptop, first, second, live } = await queueBehindLiveRun(relay);
    laptop.abortRun();
    await second;
    expect(await relay.thread()).toMatchObject({ queued: [], run: { status: "running" } });
    live.end(close("a1"), finished());
    await first;
    await laptop.connectAgent();
    expect(laptop.messages).toMatchObject([{ id: "u1" }, { id: "a1" }]);
  });
});
