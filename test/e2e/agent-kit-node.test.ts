import cluster from "node:cluster";
import { text } from "node:stream/consumers";
import { build } from "esbuild";
import { expect, it, onTestFinished, vi } from "vitest";
import { listen } from "../../examples/demo/listen.ts";
import { takeApproval } from "../../src/agent/index.ts";
import { relayAgentListener } from "../../src/agent/node/index.ts";
import {
  GRANTED,
  idsIn,
  kitOptions,
  PAY,
  passesVectors,
  puppet,
  readThrough,
  signed,
  signedRejoin,
  signedToResume,
} from "../support/kit.ts";

async function serveListener(listener) {
  const server = await listen(listener);
  onTestFinished(server.close);
  return (init) => fetch(server.url, init);
}

const serve = (handler, options) => serveListener(relayAgentListener(handler, { ...kitOptions, ...options }));

passesVectors(serve);

it("streams heartbeats, and on a hang-up stops the agent and takes its approvals away", async () => {
  const cancelled = Promise.withResolvers();
  const afterwards = Promise.withResolvers();
  const handler = () => {
    cancelled.promise.then(() => takeApproval(PAY)).then(afterwards.resolve, afterwards.resolve);
    const headers = { "Content-Type": "text/event-stream" };
    return new Response(new ReadableStream({ cancel: cancelled.resolve }), { headers });
  };
  const send = await serve(handler, { heartbeatSeconds: 0.01 });
  const reader = (await send(await signed({ granted: GRANTED }))).body.getReader();
  expect(new TextDecoder().decode((await reader.read()).value)).toMatch(/^:\n\n/);
  await reader.cancel();
  expect(await afterwards.promise).toMatchObject({ name: "NoRunError" });
});

it("stops an agent whose answer came after the hang-up", async () => {
  const abort = new AbortController();
  const cancelled = Promise.withResolvers();
  const send = await serve(async ({ signal }) => {
    abort.abort();
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    return new Response(new ReadableStream({ cancel: () => cancelled.resolve("stopped") }));
  });
  await expect(send({ ...(await signed()), signal: abort.signal })).rejects.toThrow();
  expect(await cancelled.promise).toBe("stopped");
});

it("keeps a run through a cut connection by default, and breaks off a reader that is replaced", async () => {
  const agent = puppet(1);
  const send = await serve(agent.handler);
  await (await readThrough(await send(await signedToResume({ granted: GRANTED })), 1)).cancel();
  agent.say(2);
  const older = await readThrough(await send(await signedRejoin({ lastEventId: "1" })), 2);
  const newer = await send(await signedRejoin({ lastEventId: "2" }));
  await expect(older.closed).rejects.toThrow();
  expect([agent.signal.aborted, await agent.inside(takeApproval, PAY)]).toEqual([false, true]);
  agent.say(3);
  agent.stream.close();
  expect(idsIn(await newer.text())).toEqual([3]);
});

it("stops a resumable run on a hang-up that comes before its headers", async () => {
  const abort = new AbortController();
  const agent = puppet();
  const cancelled = () => expect(agent.isCancelled).toBe(true);
  const send = await serve(async (request) => {
    const response = agent.handler(request);
    abort.abort();
    await agent.stopped;
    return response;
  });
  await expect(send({ ...(await signedToResume()), signal: abort.signal })).rejects.toThrow();
  await vi.waitFor(cancelled, 10_000);
  expect((await send(await signedRejoin())).status).toBe(404);
});

it.each([
  ["a serverless function", () => vi.stubEnv("AWS_LAMBDA_FUNCTION_NAME", "agent")],
  ["a cluster's worker", () => Object.assign(cluster, { isWorker: true })],
])("is not resumable by default in %s", async (_, become) => {
  become();
  onTestFinished(() => {
    vi.unstubAllEnvs();
    cluster.isWorker = false;
  });
  const send = await serve(puppet(1).handler);
  expect((await send(await signedToResume())).headers.get("Relay-Resumable")).toBe(null);
});

it.each([
  [{ post: true }, undefined, null],
  [{ post: true }, true, "true"],
  [{ post: true, get: true, delete: true }, undefined, "true"],
  [{ _all: true }, undefined, "true"],
])("on an Express route for %j, with resumable %s, says %s", async (methods, resumable, says) => {
  const log = vi.fn();
  const listener = relayAgentListener(puppet(1).handler, { ...kitOptions, resumable, log });
  const send = await serveListener((request, response) =>
    listener(Object.assign(request, { route: { methods } }), response),
  );
  expect((await send(await signedToResume())).headers.get("Relay-Resumable")).toBe(says);
  expect(log.mock.calls).toEqual(says ? [] : [[expect.stringContaining("app.all")]]);
});

it("carries a body of many chunks, and answers one that is too large", async () => {
  const body = "é".repeat(2_000_000);
  const send = await serve(async (request) => Response.json((await request.text()) === body), {
    maxBodyBytes: 4e6,
  });
  expect(await (await send(await signed({ body }))).json()).toBe(true);
  expect((await send(await signed({ body: `${body}x` }))).status).toBe(413);
});

it("names a body parser that ran ahead of it", async () => {
  const listener = relayAgentListener(() => new Response("ran"), kitOptions);
  const send = await serveListener(async (request, response) => {
    await text(request);
    listener(request, response);
  });
  expect(await (await send(await signed())).text()).toContain("ahead of any body parser");
});

it("bundles for a runtime without Node's modules, where relayAgent says what it lacks", async () => {
  const options = { entryPoints: ["src/agent/index.ts"], bundle: true, platform: "browser", write: false };
  const { outputFiles } = await build({ ...options, globalName: "kit" });
  const kit = new Function("process", `${outputFiles[0].text}; return kit;`)(undefined);
  expect(kit.createVerifier(kitOptions)).toBeTypeOf("function");
  expect(() => kit.relayAgent(() => new Response(), kitOptions)).toThrow("nodejs_compat");
});
