import { decodeJwt, decodeProtectedHeader } from "jose";
import { describe, expect, it } from "vitest";
import { createVerifier } from "../../src/agent/index.ts";
import { Client } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { call, interrupted, started } from "../support/events.ts";
import { authEntry, fetchRelay, signingKey, startRelay } from "../support/relay.ts";
import { ISSUER, keyPair } from "../support/tokens.ts";

const AUDIENCE = "agui-relay:agent:default";
const keySet = async () => (await fetchRelay("/.well-known/jwks.json")).json();
const assertionOf = ({ headers }) => headers["relay-assertion"];
const verified = async (request, options) =>
  createVerifier({ keys: await keySet(), audience: AUDIENCE, ...options })(assertionOf(request), request.body);

async function sha256(text) {
  const bytes = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replace(/=+$/, "");
}

async function approved(args, payload) {
  const relay = await startRelay();
  relay.agent.reply(
    started(),
    call("c", "pay", args),
    interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }),
  );
  await relay.client.run();
  await relay.client.run({ resume: [{ interruptId: "i", status: "resolved", payload }] });
  return relay.agent.requests[1];
}

describe("Relay-Assertion", () => {
  it("names the user, tenant, scopes, thread and run, for two minutes", async () => {
    const claims = { sub: "asserted", org: "acme", scope: "a b", auth_time: 5 };
    const { agent, client } = await startRelay({ auth: [{ ...authEntry, tenantClaim: "org" }], claims });
    await client.run();
    const [request] = agent.requests;
    const payload = decodeJwt(assertionOf(request));

    expect(decodeProtectedHeader(assertionOf(request))).toEqual({
      alg: "ES256",
      typ: "relay-assertion+jwt",
      kid: (await keySet()).keys[0].kid,
    });
    expect(payload).toEqual({
      ...{
        iss: "agui-relay",
        aud: AUDIENCE,
        iat: expect.any(Number),
        exp: payload.iat + 120,
        jti: expect.any(String),
      },
      ...{ sub: "asserted", idp: ISSUER, tenant: "acme", scopes: ["a", "b"], auth_time: 5 },
      ...{
        thread: request.input.threadId,
        run: request.input.runId,
        body_sha256: await sha256(request.body),
        approvals: [],
      },
    });
  });

  it("binds an approval to the canonical JSON of the agent's original arguments and of the payload", async () => {
    const key = fakeKey();
    const request = await approved(`{ "to": "\\u00e9", "key": "${key}", "amount": 5.0 }`, {
      note: "ok",
      approved: true,
    });
    expect(decodeJwt(assertionOf(request)).approvals).toEqual([
      {
        interrupt: "i",
        tool: "pay",
        tool_call: "c",
        arguments_sha256: await sha256(`{"amount":5,"key":"${key}","to":"é"}`),
        payload_sha256: await sha256('{"approved":true,"note":"ok"}'),
      },
    ]);
  });

  it("does not pass as a user's token", async () => {
    const { agent, client } = await startRelay();
    await client.run();
    expect((await new Client(fetchRelay, assertionOf(agent.requests[0])).request("GET", "/v1/me")).status).toBe(
      401,
    );
  });

  it("stays valid through a rotation, and the key set holds nothing private", async () => {
    const { agent, client } = await startRelay();
    await client.run();
    const next = await keyPair("ES256", "next");
    const rotated = await startRelay({ signingKey: JSON.stringify([next.privateJwk, signingKey.privateJwk]) });
    await rotated.client.run();

    expect(decodeProtectedHeader(assertionOf(rotated.agent.requests[0])).kid).toBe("next");
    for (const request of [agent.requests[0], rotated.agent.requests[0]])
      expect((await verified(request)).claims.run).toBe(request.input.runId);
    expect((await keySet()).keys.map((key) => key.d)).toEqual([undefined, undefined]);
  });
});

describe("the verifier", () => {
  it("grants an approval once, for its tool and arguments alone", async () => {
    const { takeApproval } = await verified(await approved('{"amount":5,"to":"a"}', true));
    const payment = { tool: "pay", arguments: { to: "a", amount: 5 } };
    for (const other of [{ tool: "refund" }, { arguments: { to: "a", amount: 6 } }, { toolCallId: "other" }]) {
      expect(await takeApproval({ ...payment, ...other })).toBe(false);
    }
    expect([await takeApproval(payment), await takeApproval(payment)]).toEqual([true, false]);
  });

  it("grants the edited arguments in place of the agent's", async () => {
    const { takeApproval } = await verified(
      await approved('{"amount":5}', { approved: true, editedArgs: { amount: 2 } }),
    );
    expect(await takeApproval({ tool: "pay", arguments: { amount: 5 } })).toBe(false);
    expect(await takeApproval({ tool: "pay", arguments: { amount: 2 } })).toBe(true);
  });

  it("rejects no header, another body, agent or relay, and a replay", async () => {
    const request = await approved("{}", true);
    const verify = createVerifier({ keys: await keySet(), audience: AUDIENCE });
    await expect(verify(undefined, request.body)).rejects.toThrow("no Relay-Assertion");
    await expect(verify(assertionOf(request), `${request.body} `)).rejects.toThrow("another body");
    await expect(verified(request, { audience: "agui-relay:agent:other" })).rejects.toThrow('"aud"');
    await expect(verified(request, { keys: { keys: [(await keyPair()).publicJwk] } })).rejects.toThrow("key");
    await verify(assertionOf(request), request.body);
    await expect(verify(assertionOf(request), request.body)).rejects.toThrow("used before");
  });
});

describe("traceparent", () => {
  const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";

  it("reaches the agent unchanged, with tracestate, and its id is on RUN_STARTED and in the audit", async () => {
    const { agent, client, audit } = await startRelay();
    const headers = { traceparent: `00-${traceId}-00f067aa0ba902b7-03`, tracestate: "a=1,b=2" };
    const { events } = await client.run({}, headers);
    expect(agent.requests[0].headers).toMatchObject(headers);
    expect([
      events[0].metadata.trace_id,
      (await client.replay()).events[0].metadata.trace_id,
      audit[0].traceId,
    ]).toEqual([traceId, traceId, traceId]);
  });

  it.each(["junk", `00-${"0".repeat(32)}-00f067aa0ba902b7-01`])(
    "is begun anew in place of %s",
    async (traceparent) => {
      const { agent, client } = await startRelay();
      const { events } = await client.run({}, { traceparent });
      expect(agent.requests[0].headers.traceparent).toMatch(
        new RegExp(`^00-(?!0{32})${events[0].metadata.trace_id}-`),
      );
    },
  );
});
