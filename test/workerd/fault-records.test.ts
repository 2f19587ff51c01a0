import { describe, expect, it } from "vitest";
import { refusal, until } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { delta, open, started, user } from "../support/events.ts";
import { authEntry, ownerObject, startRelay, tenantObject, threadObject } from "../support/relay.ts";

const recorded = (audit, type) => until(() => audit.find((record) => record.type === type));
const faultsIn = (audit) => audit.filter(({ type }) => type === "fault");
const throwing = (error) => () => {
  throw error;
};

describe("a fault record", () => {
  describe.each([
    ["beforeRun", 503, (beforeRun) => ({ beforeRun })],
    ["agents.default.headers", 503, (headers) => ({ agent: { headers } })],
    ["agents.default.context", 503, (context) => ({ agent: { context } })],
    ["agents.default.serverProps", 503, (serverProps) => ({ agent: { serverProps } })],
    ["identify", 401, (identify) => ({ auth: [{ ...authEntry, identify }] })],
  ])("names the hook %s", (where, status, configure) => {
    it.each([
      ["throws", throwing(new TypeError("PAYLOAD")), /^TypeError at /],
      ["hangs", () => new Promise(() => {}), /limits.hookMs/],
    ])("when it %s", async (_, hook, error) => {
      const { client, audit } = await startRelay({ ...configure(hook), limits: { hookMs: 20 } });
      const answer = await refusal(client.post());
      await recorded(audit, "refusal");
      expect(answer.status).toBe(status);
      expect(faultsIn(audit)).toMatchObject([{ kind: "hook", where, error: expect.stringMatching(error) }]);
      expect(JSON.stringify([answer, audit])).not.toContain("PAYLOAD");
    });
  });

  it("is not written when identify refuses a token on purpose", async () => {
    const { client, audit } = await startRelay({
      auth: [{ ...authEntry, identify: throwing(new Error("No.")) }],
    });
    expect((await client.post()).status).toBe(401);
    await recorded(audit, "refusal");
    expect(faultsIn(audit)).toEqual([]);
  });

  it("holds the message with auditErrorMessages, which the client still never sees", async () => {
    const beforeRun = throwing(new Error("The plans table is missing."));
    const { client, audit } = await startRelay({ beforeRun, auditErrorMessages: true });
    expect((await refusal(client.post())).message).not.toContain("plans");
    expect((await recorded(audit, "fault")).error).toContain("Error: The plans table is missing.");
  });

  it("calls an error that nothing expected a bug", async () => {
    const { agent, client, audit } = await startRelay();
    agent.respond(() => ({ ok: true, body: "not a stream" }));
    expect((await client.run({ runId: "r" })).last.code).toBe("relay_restarted");
    await recorded(audit, "run");
    expect(faultsIn(audit)).toMatchObject([{ kind: "bug", where: "run", runId: "r" }]);
  });

  it("calls a reset in mid-run a restart", async () => {
    const { agent, client, audit } = await startRelay();
    agent.hold().send(started(), open("m"), delta("m", "One. "));
    const stream = await client.start({ runId: "r", messages: [user("u")] });
    await stream.until(({ text }) => text !== "");
    await stream.hangUp();
    await (await threadObject(client)).crash();
    expect((await client.replay()).last.code).toBe("relay_restarted");
    await recorded(audit, "run");
    expect(faultsIn(audit)).toMatchObject([{ kind: "restart", where: "run", runId: "r" }]);
  });

  it.each([
    ["an Owner", ownerObject, "threads"],
    ["a Tenant", tenantObject, "receipts"],
  ])("reaches onAudit from the alarm of %s, which rings again", async (_, objectOf, table) => {
    const { client, audit } = await startRelay({
      auth: [{ ...authEntry, tenantClaim: "org" }],
      claims: { org: crypto.randomUUID() },
    });
    await client.run();
    const object = await objectOf(client);
    await until(async () => (await object.tables()).length > 0 && (await object.alarm()) !== null);
    await object.sql(`DROP TABLE ${table}`);
    await object.fireAlarm();
    await until(() => faultsIn(audit).some(({ where }) => where === "alarm"));
    expect(await object.alarm()).toBeGreaterThan(Date.now());
  });

  it.each([
    ["overloaded", "platform"],
    ["retryable", "platform"],
    ["durableObjectReset", "restart"],
    ["remote", "bug"],
  ])("calls an object's error that is marked %s %s", async (flag, kind) => {
    const fetch = throwing(Object.assign(new Error("Failed."), { [flag]: true }));
    const { client, audit } = await startRelay({ bindings: { THREADS: { getByName: () => ({ fetch }) } } });
    const { status, headers } = await client.post();
    expect([status, headers.get("Retry-After")]).toEqual([503, flag === "overloaded" ? "10" : "1"]);
    expect(await recorded(audit, "fault")).toMatchObject({ kind, where: "request" });
  });
});

describe("the record of a failed run", () => {
  async function failing(error, config) {
    const { agent, client, audit } = await startRelay(config);
    agent.reply(started(), ...(error ? [{ type: "RUN_ERROR", ...error }] : []));
    await client.run();
    return recorded(audit, "run");
  }

  it.each([
    [
      "openai.RateLimitError: Error code: 429 - {'message': 'Ann owes 512', 'code': 'insufficient_quota'}",
      ["RateLimitError", "429", "insufficient_quota"],
    ],
    ["status_code: 400, model_name: m, body: Ann's maximum context length", ["400", "context length"]],
    ["Ann has no account 404", []],
  ])("keeps the clues of %j and nothing else", async (message, clues) => {
    const record = await failing({ message });
    expect([record.code, record.failure]).toEqual(["agent_error", { by: "agent", clues }]);
  });

  it("tells the relay's code from the same one sent by the agent", async () => {
    expect(await failing()).toMatchObject({
      code: "upstream_truncated",
      failure: { by: "relay", message: expect.stringContaining("RUN_FINISHED") },
    });
    const { failure } = await failing({ code: "upstream_truncated", message: "PAYLOAD" });
    expect(failure).toEqual({ by: "agent", clues: [] });
  });

  it("holds the guarded message with auditErrorMessages", async () => {
    const { failure } = await failing({ message: `Bad key ${fakeKey()}` }, { auditErrorMessages: true });
    expect(failure.message).toMatch(/^Bad key ‹redacted/);
  });
});
