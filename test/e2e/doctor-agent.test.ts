import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { freePort, listen } from "../../examples/demo/listen.ts";
import { createVerifier } from "../../src/agent/index.ts";
import { relayAgentListener } from "../../src/agent/node/index.ts";
import { signingKey } from "../../src/cli/keys.ts";
import { signingKeys } from "../../src/upstream/signing-keys.ts";
import { scratchFolder } from "../support/command.ts";
import { agentHandler, httpAgent } from "../support/deployment.ts";
import { counting, doctor, verdicts } from "../support/doctor.ts";
import { call, delta, encode, finished, interrupted, patch, run, say, started } from "../support/events.ts";

const SSE = { "Content-Type": "text/event-stream" };
const key = signingKey();
const keys = { keys: (await signingKeys({ signingKey: [JSON.parse(key)] })).publicKeys };

function file(content) {
  const path = join(scratchFolder("doctor"), "key");
  writeFileSync(path, content);
  return path;
}

async function serve(handler) {
  const server = await listen(handler);
  onTestFinished(server.close);
  return server.url;
}

const answering = (status, body, headers) => (_, response) =>
  void response.writeHead(status, headers).end(body);
const sending = (...events) =>
  agentHandler((_, send, response) => void [send(...events), response.end()]).handle;
const inKit = (options) =>
  relayAgentListener(
    async (request) => new Response(encode(run(say("m", "Hi")), await request.json()), { headers: SSE }),
    {
      keys,
      audience: "agui-relay:agent:default",
      log() {},
      ...options,
    },
  );

it("says that it will call the agent, calls it once, and finds that it streams to anyone", async () => {
  const agent = await httpAgent(counting);
  const result = await doctor([agent.url, "--prompt", "Count."]);
  expect(result.stdout).toMatch(/^This calls the agent at .*\n"Count."\nThe runs are real/);
  expect([result.code, verdicts(result)]).toEqual([
    0,
    { Dialect: "ok", Run: "ok", Repairs: "ok", Streaming: "ok", Rejoining: "warn", Assertion: "warn" },
  ]);
  expect(result.checks.Assertion).toContain("Cure: Wrap it in relayAgent()");
  expect(result.stdout).toContain(`AGENT_URL=${agent.url}/\n`);
  expect(agent.inputs.map(({ messages }) => messages[0].content)).toEqual(["Count."]);
});

describe("doctor, pointed at an agent", { tags: "long" }, () => {
  /** Gives each request to the next of these listeners. */
  const balanced = (...listeners) => {
    let count = 0;
    return (request, response) => listeners[count++ % listeners.length](request, response);
  };
  const without = (method, kit) => (request, response) =>
    (request.method === method ? answering(405) : kit)(request, response);

  it.each([
    ["one process", () => inKit(), 0, /^ok It is resumable/],
    ["resumable off", () => inKit({ resumable: false }), 0, /^warn It is not resumable/],
    [
      "two processes",
      () => balanced(inKit(), inKit()),
      1,
      /^FAIL.* 4 of 8 GETs got HTTP 404.*Several processes/,
    ],
    [
      "no route for GET",
      () => without("GET", inKit()),
      1,
      /^FAIL.* 8 of 8 GETs got HTTP 405\. Cure: Route GET/,
    ],
    ["no route for DELETE", () => without("DELETE", inKit()), 1, /^FAIL.*resumable\. The DELETE got HTTP 405/],
  ])("says whether a kit with %s can be rejoined and stopped", async (_, listener, code, found) => {
    const result = await doctor([await serve(listener()), "--key", file(key)]);
    expect([result.code, result.checks.Rejoining]).toEqual([code, expect.stringMatching(found)]);
  });

  it("lists the repairs that the relay would make", async () => {
    const events = [delta("m", "Hi"), patch({ op: "remove", path: "/absent" }), { type: "RAW", event: {} }];
    const { code, checks, stdout } = await doctor([
      await serve(sending(events, finished(), "data: [DONE]\n\n")),
    ]);
    expect([code, checks.Repairs.match(/(?<=mends )\w+/g).sort()]).toEqual([
      0,
      ["bad_patch", "framing", "left_open", "run_started", "unopened_content"],
    ]);
    expect(stdout).toMatch(/Leave strict off.*keepRaw: true/s);
  });

  it.each([
    [["One ", "two ", "three"], /^warn Buffers: all 3 deltas.*X-Accel-Buffering/],
    [["One two three"], /^warn The text came as one delta.*call to its model/],
    [[], /^warn The answer had no text.*--prompt/],
  ])("sees %j come late and at once", async (deltas, expected) => {
    const agent = await httpAgent(async (_, send, response) => {
      send(started());
      await sleep(400);
      send(say("m", ...deltas), finished());
      response.end();
    });
    expect((await doctor([agent.url])).checks.Streaming).toMatch(expected);
  });

  it.each([422, 500, 200])("finds the flat dialect in an agent that answers AG-UI with %i", async (status) => {
    const events = [
      { event: "RUN_STARTED", run_id: "r" },
      { event: "TEXT_DELTA", run_id: "r", delta: "Hi" },
      { event: "RUN_FINISHED", run_id: "r", status: "completed" },
    ];
    const url = await serve(async (request, response) => {
      response.writeHead((await json(request)).prompt ? 200 : status, SSE).end(encode(events));
    });
    const { code, checks, stdout } = await doctor([url]);
    expect([code, checks.Dialect]).toEqual([0, expect.stringMatching(/^ok Flat/)]);
    expect(stdout).toContain('AGENT_OPTIONS={"dialect":"flat"}');
  });

  it("reports an interrupt, and a response that stays open", async () => {
    const asks = sending(
      started(),
      call("c", "pay", "{}"),
      interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }),
    );
    expect((await doctor([await serve(asks)])).checks.Run).toMatch(
      /^ok It stopped to ask the user. It called pay/,
    );
    const lingers = await httpAgent((_, send) => void send(run(say("m", "Hi"))));
    expect((await doctor([lingers.url])).checks.Run).toMatch(/^warn .*response open.*finishGraceMs/);
  });

  it.each([
    ["a key file", `${key}\n`],
    [".dev.vars", `\uFEFFAGENT_URL=x\r\nRELAY_SIGNING_KEY='${key}'\r\n`],
  ])("passes the kit with %s", async (_, content) => {
    const { code, checks } = await doctor([await serve(inKit()), "--key", file(content)]);
    expect([code, checks.Assertion]).toEqual([
      0,
      expect.stringMatching(/^ok It accepts the relay's, and refuses/),
    ]);
  });

  it("asks for the key, and then for the audience", async () => {
    const url = await serve(inKit({ audience: "support" }));
    expect((await doctor([url])).checks).toEqual({
      Assertion: expect.stringMatching(/^ok/),
      Run: expect.stringMatching(/^FAIL.*--key relay.key/),
    });
    expect((await doctor([url, "--key", file(key)])).checks.Run).toMatch(
      /^FAIL.*audience, support.*--audience/,
    );
    expect((await doctor([url, "--key", file(key), "--audience", "support"])).stdout).toContain(
      '{"audience":"support"}',
    );
  });

  it("fails an agent that only looks for the header", async () => {
    const url = await serve((request, response) =>
      (request.headers["relay-assertion"] ? sending(run()) : answering(401))(request, response),
    );
    const { code, checks } = await doctor([url, "--key", file(key)]);
    expect([code, checks.Assertion]).toEqual([
      1,
      expect.stringMatching(/^FAIL It accepts one that another key/),
    ]);
  });

  it.each([
    ["HTTP 500", answering(500)],
    ["RUN_ERROR", answering(200, encode([{ type: "RUN_ERROR", message: "Who is this?" }]), SSE)],
  ])("gets through to an agent whose verifier refuses with %s", async (answer, refuse) => {
    const verify = createVerifier({ keys, audience: "agui-relay:agent:default" });
    const url = await serve(async (request, response) => {
      const body = await text(request);
      await verify(request.headers["relay-assertion"], body).then(
        () => response.writeHead(200, SSE).end(encode(run(), JSON.parse(body))),
        () => refuse(request, response),
      );
    });
    const { code, checks } = await doctor([url, "--key", file(key)]);
    expect([code, checks.Assertion]).toEqual([0, expect.stringMatching(`^warn .* got ${answer}.*with 401`)]);
  });

  it("judges neither streaming nor the assertion by a run that failed", async () => {
    const url = await serve(sending(started(), { type: "RUN_ERROR", message: "No such model" }));
    for (const args of [[], ["--key", file(key)]]) {
      const { checks } = await doctor([url, ...args]);
      expect([checks.Streaming, checks.Assertion]).toEqual([
        undefined,
        expect.stringMatching(/^warn .*could be a refusal/),
      ]);
    }
  });

  it("sends headers and the query, and prints neither's value", async () => {
    const secret = crypto.randomUUID();
    const url = await serve((request, response) => {
      const isKnown = request.headers["x-key"] === secret && request.url.includes(secret);
      return (isKnown ? sending(run()) : answering(403))(request, response);
    });
    const { code, stdout } = await doctor([`${url}/run?code=${secret}`, "--header", `X-Key:  ${secret}`]);
    expect([code, stdout.includes(secret), stdout.includes('{"headers":{"X-Key":"…"}}')]).toEqual([
      0,
      false,
      true,
    ]);
  });

  it.each([
    [
      "a redirect",
      answering(307, "", { Location: "/agent/?code=1" }),
      /follows no redirects. If http:\S+\/agent\/ is/,
    ],
    ["a wrong path", answering(404, "Not Found"), /HTTP 404: Not Found Cure: Give the whole URL/],
    ["a tunnel that is down", answering(530, "error code: 1033"), /start cloudflared/],
    ["a small limit on headers", answering(431), /raise that limit.*Relay-Assertion/],
    ["its own login", answering(401), /--header "Name: value"/],
    ["neither dialect", answering(422, "field required: query"), /required: query.*AG-UI adapter/],
    ["a web page", answering(200, "<html>", { "Content-Type": "text/html" }), /not a text\/event-stream/],
    ["a cut stream", sending(started(), delta("m", "Hi")), /before RUN_FINISHED.*crash/],
    ["a broken event", sending(started(), "data: {\n\n"), /not JSON.*docs\/agents.md/],
    [
      "its own error",
      sending(started(), { type: "RUN_ERROR", message: "No key" }),
      /error: No key.*model's key/,
    ],
    ["terminal escapes", answering(502, "\u001b[2Ja\nok    Run  b"), /HTTP 502: \[2Ja ok Run b Cure/],
  ])("names the cure for %s", async (_, handler, expected) => {
    const { code, checks } = await doctor([await serve(handler)]);
    expect([code, checks.Run]).toEqual([1, expect.stringMatching(expected)]);
  });

  it("names the cure for silence, a closed port, and a kit without keys", async () => {
    expect((await doctor([await serve(() => {}), "--timeout", "0.5"])).checks.Run).toMatch(
      /within 500 ms.*--timeout/,
    );
    const closed = `http://127.0.0.1:${await freePort()}`;
    expect((await doctor([closed])).checks.Run).toMatch(/ECONNREFUSED.*Start the server/);
    const keyless = await serve(inKit({ keys: closed }));
    expect((await doctor([keyless, "--key", file(key)])).checks.Run).toMatch(/503.*Start the relay/);
  });

  it.each([
    [() => [], "one http(s) URL"],
    [(url) => [url.replace("http://", "")], "one http(s) URL"],
    [(url) => [url.replace("//", "//me:pw@")], "holds a login"],
    [(url) => [url, "--timeout", "soon"], "--timeout takes seconds"],
    [(url) => [url, "--header", "X-Key"], '"Name: value"'],
    [(url) => [url, "--key", key], "cannot be read"],
    [(url) => [url, "--key", file(JSON.stringify(keys.keys[0]))], "private part"],
    [(url) => [url, "--token", ""], "takes a user's JWT"],
    [(url) => [url, "--token", "a.b.c", "--key", "relay.key"], "for an agent"],
  ])("refuses a mistake before it calls anything (%#)", async (args, message) => {
    const agent = await httpAgent(counting);
    const { code, stdout, stderr } = await doctor(args(agent.url));
    expect([code, stdout, stderr, agent.inputs]).toEqual([1, "", expect.stringContaining(message), []]);
    expect(stderr).not.toContain(JSON.parse(key).d);
  });
});
