import { afterEach, describe, expect, it, vi } from "vitest";
import { refusal, until } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { call, finished, interrupted, result, run, say, started, state, user } from "../support/events.ts";
import { authEntry, startRelay } from "../support/relay.ts";
import { ISSUER } from "../support/tokens.ts";

function captureConsole() {
  const lines = [];
  for (const level of ["log", "info", "warn", "error", "debug"])
    vi.spyOn(console, level).mockImplementation((...parts) => lines.push(parts.join(" ")));
  return lines;
}

afterEach(() => vi.restoreAllMocks());

describe("audit", () => {
  it("has one record for a run, the same in the log and for onAudit", async () => {
    const lines = captureConsole();
    const { agent, client, audit } = await startRelay({
      auth: [{ ...authEntry, tenantClaim: "org" }],
      claims: { sub: "audited", org: "acme" },
    });
    agent.reply(call("c", "search", "{}"), result("c", fakeKey()), finished({ usage: [{ totalTokens: 3 }] }));
    const { events } = await client.run({ threadId: 'a"\u2028b', runId: "r" });
    await until(() => audit.length > 0);

    expect(audit).toEqual([
      {
        ...{
          audit: "agui-relay",
          type: "run",
          time: expect.any(String),
          durationMs: expect.any(Number),
          status: "completed",
        },
        ...{
          issuer: ISSUER,
          tenant: "acme",
          subject: "audited",
          agent: "default",
          threadId: 'a"\u2028b',
          runId: "r",
        },
        ...{
          traceId: events[0].metadata.trace_id,
          upstreamThreadId: agent.input.threadId,
          upstreamRunId: agent.input.runId,
        },
        events: { TOOL_CALL_START: 1, TOOL_CALL_ARGS: 1, TOOL_CALL_END: 1, TOOL_CALL_RESULT: 1 },
        ...{
          tools: ["search"],
          usage: [{ totalTokens: 3 }],
          repairs: { run_started: 1 },
          drops: {},
          redactions: { "github-token": 1 },
        },
      },
    ]);
    expect(lines.map((line) => JSON.parse(line))).toEqual(audit);
  });

  it("never logs a payload or a token, whatever goes wrong", async () => {
    const lines = captureConsole();
    const { agent, client, login, audit } = await startRelay({
      agent: { state: { writable: ["d"], schema: { properties: { d: { type: "number" } } } } },
    });
    const P = "PAYLOAD";
    agent.reply(
      started(),
      say("m", P),
      { type: P },
      { ...state({ [P]: P }), [P]: P },
      { type: "THINKING_START", title: P },
      call("c", "pay", P),
      interrupted({ id: "i", reason: "r", message: P, toolCallId: "c" }),
    );
    await client.run({
      messages: [{ id: P, role: "system", content: P }, user("u", P)],
      tools: [{ name: P, description: P }],
      forwardedProps: { [P]: P },
    });
    agent.reply(started(), { type: "RUN_ERROR", message: P });
    await client.run({ resume: [{ interruptId: "i", status: "resolved", payload: { note: P } }] });
    agent.reply(`data: ${P}\n\n`);
    await client.run();
    await refusal(client.post({ state: { d: P } }));
    await refusal(client.request("POST", client.agentPath, { body: P }));
    await refusal((await login({ aud: P })).post());

    await until(() => audit.filter(({ type }) => type === "refusal").length === 3);
    expect(new Set(audit.map(({ type }) => type))).toEqual(new Set(["run", "approval", "refusal", "alert"]));
    expect(audit.find(({ type }) => type === "approval")).toMatchObject({
      interruptId: "i",
      tool: "pay",
      decision: "unclear",
      edited: false,
    });
    expect(lines.join("\n")).not.toMatch(/PAYLOAD|eyJ/);
  });

  it.each([
    ["throws", () => JSON.parse("PAYLOAD")],
    ["rejects", () => Promise.reject(new Error("PAYLOAD"))],
    ["hangs", () => new Promise(() => {})],
  ])("does no harm to a run when onAudit %s", async (_, onAudit) => {
    const lines = captureConsole();
    const { client } = await startRelay({ onAudit, limits: { hookMs: 20 } });
    for (const _turn of [1, 2])
      expect((await client.run({ tools: [{ name: "x", description: "" }] })).last.type).toBe("RUN_FINISHED");
    await until(() => lines.filter((line) => line.includes('"where":"onAudit"')).length === 4);
    expect(lines.join()).not.toContain("PAYLOAD");
  });

  it("calls the agent ahead of all but one of a run's records, since Cloudflare allows six connections", async () => {
    const ids = [..."abcdefgh"];
    const sink = { taken: [], isSlow: true };
    const onAudit = ({ type, interruptId }) => {
      if (type !== "approval") return undefined;
      sink.taken.push(interruptId);
      return until(() => !sink.isSlow);
    };
    const { agent, client } = await startRelay({ onAudit, limits: { hookMs: 60_000 } });
    agent.reply(started(), interrupted(...ids.map((id) => ({ id, reason: "confirm" }))));
    await client.run();
    await client.run({
      resume: ids.map((interruptId) => ({ interruptId, status: "resolved", payload: true })),
    });
    expect([agent.requests.length, sink.taken]).toEqual([2, ["a"]]);

    sink.isSlow = false;
    await until(() => sink.taken.length === ids.length);
    expect(sink.taken).toEqual(ids);
  });

  it.each([
    ["tool_in_flight", [started(), ...call("c", "transfer", "{}")], { tools: ["transfer"] }],
    ["tool_in_flight", run(call("c", "transfer", "{}")), { tools: ["transfer"] }],
    ["oversized_state", run(state({ text: "x".repeat(200) })), {}],
  ])("raises %s", async (alert, events, details) => {
    const { agent, client, audit } = await startRelay({ limits: { stateChars: 100 } });
    agent.reply(events);
    await client.run({ runId: "r" });
    expect(await until(() => audit.find(({ type }) => type === "alert"))).toMatchObject({
      alert,
      runId: "r",
      ...details,
    });
  });
});
