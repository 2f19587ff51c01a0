// Signs requests as the relay would, and runs the vectors that the Python kit passes too.
import { AsyncLocalStorage } from "node:async_hooks";
import { base64url, SignJWT } from "jose";
import { describe, expect, it } from "vitest";
import { caller, takeApproval } from "../../src/agent/index.ts";
import { digest } from "../../src/base/digest.ts";
import vectors from "../vectors/agent-kits.json" with { type: "json" };
import { hmac, keyPair, now } from "./tokens.ts";

const signers = { relay: await keyPair("ES256", "current"), other: await keyPair("ES256", "next") };
export const otherKey = signers.other.publicJwk;
export const kitOptions = { keys: { keys: [signers.relay.publicJwk] }, audience: vectors.audience, log() {} };

const withoutNulls = (object) =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));

async function assertion({ signedBody = "", header, claims, signer = "relay", granted = [], isRejoin }) {
  const approvals = await Promise.all(
    granted.map(async ({ canonical, ...rest }) => ({
      interrupt: crypto.randomUUID(),
      payload_sha256: await digest("true"),
      arguments_sha256: canonical && (await digest(canonical)),
      ...rest,
    })),
  );
  const fresh = { jti: crypto.randomUUID(), body_sha256: await digest(signedBody), approvals };
  const defaults = isRejoin ? { ...vectors.rejoinClaims, jti: fresh.jti } : { ...vectors.claims, ...fresh };
  const payload = withoutNulls({ ...defaults, ...claims });
  if ("exp" in payload) payload.exp += now();
  const head = withoutNulls({ ...(isRejoin ? vectors.rejoinHeader : vectors.header), ...header });
  if (head.alg === "none")
    return `${[head, payload].map((part) => base64url.encode(JSON.stringify(part))).join(".")}.`;
  return new SignJWT(payload)
    .setProtectedHeader(head)
    .sign((head.alg === "HS256" ? hmac() : signers[signer]).key);
}

/** A `RequestInit` for a case of the vectors' form. */
export async function signed({ body = vectors.body, token, ...rest } = {}) {
  const headers = { "Relay-Assertion": token ?? (await assertion({ signedBody: body, ...rest })) };
  return { method: "POST", headers, body };
}

/** The same, from a relay that can rejoin the run. */
export async function signedToResume(request = {}) {
  const init = await signed(request);
  const thread = request.claims?.thread ?? vectors.claims.thread;
  return { ...init, headers: { ...init.headers, "Relay-Thread": thread } };
}

/** A `RequestInit` for a case of the form of the vectors' `rejoins`. */
export async function signedRejoin({ method = "GET", run = "run-1", lastEventId = null, token, ...rest } = {}) {
  const claims = { htm: method, ...rest.claims };
  const headers = withoutNulls({
    "Relay-Assertion": token ?? (await assertion({ ...rest, claims, isRejoin: true })),
    "Relay-Run": run,
    "Last-Event-ID": lastEventId,
  });
  return { method, headers };
}

export const SSE = { "Content-Type": "text/event-stream" };

/** An agent that sends what the test tells it to. `inside` works in the async context of its run. */
export function puppet(...first) {
  const agent = { isCancelled: false };
  const body = new ReadableStream({
    start(stream) {
      agent.say = (...data) => data.map((each) => stream.enqueue(`data: ${each}\n\n`));
      agent.stream = stream;
    },
    cancel() {
      agent.isCancelled = true;
    },
  });
  agent.say(...first);
  agent.handler = ({ signal }) => {
    agent.signal = signal;
    agent.stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
    agent.inside = AsyncLocalStorage.snapshot();
    return new Response(body, { headers: SSE });
  };
  return agent;
}

export const idsIn = (text) => [...text.matchAll(/^id: (.*)/gm)].map(([, id]) => Number(id));

/** Reads a response until it has had this frame, and leaves it open. */
export async function readThrough(response, id) {
  const reader = response.body.getReader();
  let text = "";
  while (!idsIn(text).includes(id)) {
    const { done, value } = await reader.read();
    if (done) throw new Error(`The stream ended before frame ${id}.`);
    text += new TextDecoder().decode(value);
  }
  return reader;
}

export const PAY = { tool: "pay", arguments: { amount: 5 } };
export const GRANTED = [{ tool: "pay", tool_call: "c1", canonical: '{"amount":5}' }];

/** `serve(handler, options)` puts a handler behind the kit, and gives a function from `RequestInit` to its answer. */
export function passesVectors(serve) {
  async function takeEach(granted, takes) {
    const lines = [];
    const handler = async () => {
      const answers = [];
      for (const take of takes) answers.push([await takeApproval(take).catch(String), lines.splice(0).join()]);
      return Response.json(answers);
    };
    const send = await serve(handler, { ...kitOptions, log: (line) => lines.push(line) });
    return (await send(await signed({ granted }))).json();
  }

  describe("the shared vectors", () => {
    it.each(vectors.requests)("$name", async ({ refusal, ...request }) => {
      const calls = [];
      const send = await serve(async (incoming) => {
        calls.push([caller(), new Uint8Array(await incoming.arrayBuffer())]);
        return new Response("ran");
      }, kitOptions);
      const init = await signed(request);
      const response = await send(init);
      if (refusal) {
        const error = { code: "invalid_assertion", message: expect.stringContaining(refusal) };
        expect([response.status, await response.json(), calls]).toEqual([401, { error }, []]);
        expect(response.headers.get("WWW-Authenticate")).toBe("Relay-Assertion");
        return;
      }
      expect(await response.text()).toBe("ran");
      expect(await (await send(init)).text()).toContain("used before");
      const { idp, tenant, sub, scopes, auth_time, act } = withoutNulls({
        ...vectors.claims,
        ...request.claims,
      });
      const user = {
        issuer: idp,
        tenant,
        subject: sub,
        scopes,
        authTime: auth_time,
        ...(act && { actor: act.sub }),
      };
      expect(calls).toEqual([[user, new TextEncoder().encode(init.body)]]);
    });

    it.each(vectors.rejoins)("$name", async ({ status, ids, refusal, ...request }) => {
      const agent = puppet(1, 2, 3);
      const send = await serve(agent.handler, { ...kitOptions, resumable: true });
      await (await readThrough(await send(await signedToResume()), 3)).cancel();
      const init = await signedRejoin(request);
      const response = await send(init);
      const isStopped = status === 204;
      expect([response.status, agent.signal.aborted, agent.isCancelled]).toEqual([
        status,
        isStopped,
        isStopped,
      ]);
      if (!isStopped) agent.stream.close();
      const text = await response.text();
      expect(idsIn(text)).toEqual(ids ?? []);
      if (refusal) expect(JSON.parse(text).error.message).toContain(refusal);
      if (response.ok) expect(await (await send(init)).text()).toContain("used before");
    });

    it.each(vectors.frames)("frames with $name", async ({ sent, breaks, kept }) => {
      const bytes = new TextEncoder().encode(sent);
      const halves = [...bytes.keys()].map((at) => [bytes.slice(0, at), bytes.slice(at)]);
      const splits = [...halves, [...bytes].map((byte) => Uint8Array.of(byte))];
      const chunks = [...splits];
      async function* answer() {
        yield* chunks.shift();
        if (breaks) throw new Error("broke");
      }
      const handler = () => new Response(ReadableStream.from(answer()), { headers: SSE });
      const send = await serve(handler, { ...kitOptions, resumable: true });
      const texts = new Set();
      const read = async (init) => (await (await send(init)).text()).replace(/(?<![^\r\n]):\n\n/g, "");
      for (const _ of splits) texts.add(await read(await signedToResume()));
      texts.add(await read(await signedRejoin()));
      const framesOf = (text) => text.replace(/\r\n?/g, "\n").split("\n\n");
      const frames = kept.map((lines, index) => [`id: ${index + 1}`, ...lines].join("\n"));
      expect([...texts].map(framesOf)).toEqual([[...frames, ""]]);
    });

    it.each(vectors.arguments)("arguments with $name", async ({ streamed, canonical }) => {
      const take = { tool: "pay", arguments: JSON.parse(streamed) };
      expect(await takeEach([{ tool: "pay", canonical }], [take])).toEqual([[true, ""]]);
    });

    it.each(vectors.times)("the time $name as $epochMs", async ({ name, epochMs, approved }) => {
      const take = { tool: "pay", arguments: { at: new Date(epochMs) } };
      expect(await takeEach([{ tool: "pay", canonical: `{"at":"${name}"}` }], [take])).toEqual([
        [approved, approved ? "" : expect.stringContaining("make that parameter a string")],
      ]);
    });

    it.each(vectors.approvals)("$name", async ({ granted, takes }) => {
      expect(await takeEach(granted, takes)).toEqual(
        takes.map(({ approved, throws, logs }) => [
          throws ? expect.stringMatching(`^TypeError: ${throws}`) : approved,
          logs ? expect.stringContaining(logs) : "",
        ]),
      );
    });
  });
}
