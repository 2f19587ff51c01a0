// What the real relay exports, read by OpenTelemetry's own decoder. `npm run check:python` runs this under node:test,
// with PYTHON set to an interpreter that has opentelemetry-proto.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, beforeEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { callTool, emit, fail, say, startRelay, useTokens } from "../../src/testing/index.ts";

const [TRACE, PARENT] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];

const relay = await startRelay({
  readyMade: true,
  vars: {
    AGENT_URL: "https://agent.invalid/",
    AUTH_ISSUER: "https://id.invalid",
    AUTH_AUDIENCE: "chat",
    AUTH_JWKS_URL: "https://id.invalid/keys",
    TELEMETRY: { url: "https://collector.invalid", serviceName: "bank" },
  },
});
after(relay.close);
beforeEach(relay.reset);

const decode = (input) =>
  JSON.parse(execFileSync(process.env.PYTHON ?? "python3", ["test/otlp/decode.py"], { input, stdio: "pipe" }));

async function exported() {
  for (let tries = 0; relay.outbound.length === 0 && tries < 1000; tries++) await sleep(10);
  const [{ method, url, headers, body }] = relay.outbound;
  assert.deepEqual(
    [method, url, headers["content-type"]],
    ["POST", "https://collector.invalid/v1/traces", "application/json"],
  );
  return body;
}

test("a run decodes to one tree between the client's span and the agent's, with no content", async () => {
  relay.agent.reply(
    callTool("search", { for: "PRIVATE" }, "PRIVATE"),
    emit({ type: "SUBAGENT_STARTED", subagentRunId: "s", name: "researcher", description: "PRIVATE" }),
    emit({ type: "SUBAGENT_FINISHED", subagentRunId: "s", result: "PRIVATE" }),
    say("PRIVATE"),
    useTokens({ provider: "acme", model: "m1", inputTokens: 7, outputTokens: 3, cachedInputTokens: 2 }),
  );
  const before = Date.now();
  const headers = { traceparent: `00-${TRACE}-${PARENT}-01`, tracestate: "vendor=1" };
  await relay.user("PRIVATE").send("PRIVATE", { runId: "r", headers });
  const body = await exported();
  assert.doesNotMatch(body, /PRIVATE/);

  const spans = decode(body);
  const [root] = spans;
  assert.deepEqual(
    spans.map(({ name, kind, parentId, status }) => [name, kind, parentId, status]),
    [
      ["invoke_agent default", "SPAN_KIND_CLIENT", PARENT, "STATUS_CODE_UNSET"],
      ["execute_tool search", "SPAN_KIND_INTERNAL", root.spanId, "STATUS_CODE_UNSET"],
      ["invoke_agent researcher", "SPAN_KIND_INTERNAL", root.spanId, "STATUS_CODE_UNSET"],
    ],
  );
  assert.equal(relay.agent.requests[0].headers.traceparent, `00-${TRACE}-${root.spanId}-01`);
  for (const { traceId, state, resource, startMs, endMs } of spans) {
    assert.deepEqual([traceId, state, resource], [TRACE, "vendor=1", { "service.name": ["string", "bank"] }]);
    const times = [before - 1000, root.startMs, startMs, endMs, root.endMs, Date.now() + 1000];
    assert.deepEqual(
      times,
      times.toSorted((left, right) => left - right),
    );
  }
  const { "gen_ai.response.time_to_first_chunk": firstChunk, ...attributes } = root.attributes;
  assert.equal(firstChunk[0], "double");
  assert.ok(firstChunk[1] >= 0 && firstChunk[1] <= (root.endMs - root.startMs) / 1000);
  assert.deepEqual(attributes, {
    "gen_ai.operation.name": ["string", "invoke_agent"],
    "gen_ai.provider.name": ["string", "acme"],
    "gen_ai.agent.name": ["string", "default"],
    "gen_ai.conversation.id": ["string", relay.threadId],
    "gen_ai.response.model": ["string", "m1"],
    "gen_ai.usage.input_tokens": ["int", 7],
    "gen_ai.usage.output_tokens": ["int", 3],
    "gen_ai.usage.cache_read.input_tokens": ["int", 2],
    "server.address": ["string", "agent.invalid"],
    "server.port": ["int", 443],
    "agui.run.id": ["string", "r"],
    "agui.run.status": ["string", "completed"],
  });
  // Otherwise a decoder that takes anything would pass too.
  assert.throws(() => decode(body.replace('"startTimeUnixNano"', '"startTime"')), /no field named "startTime"/);
});

test("a failed run with no client's trace decodes, though a name is cut inside a character", async () => {
  relay.agent.reply(callTool(`x${"😀".repeat(100)}`), fail("PRIVATE", "no_funds"));
  await relay.user().send("Hi");
  assert.deepEqual(
    decode(await exported()).map(({ parentId, status, attributes }) => [
      parentId.length,
      status,
      attributes["error.type"],
    ]),
    [
      [0, "STATUS_CODE_ERROR", ["string", "no_funds"]],
      [16, "STATUS_CODE_ERROR", ["string", "run_ended"]],
    ],
  );
});
