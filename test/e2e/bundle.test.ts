import { readFileSync } from "node:fs";
import { buildResumeArray } from "@ag-ui/client";
import { describe, expect, inject, it, onTestFinished } from "vitest";
import { startDemoAgent } from "../../examples/demo/agent.ts";
import { freePort } from "../../examples/demo/listen.ts";
import { officialFold, refusal, sleep, until } from "../support/client.ts";
import { deploy, httpAgent } from "../support/deployment.ts";
import { call, delta, encode, interrupted, open, result, run, say, started, user } from "../support/events.ts";

function deployDemo() {
  return deploy(async (url) => {
    const agent = await startDemoAgent(url, 1);
    onTestFinished(agent.close);
    return {
      AGENT_URL: agent.url,
      AGENT_OPTIONS: { approvals: [{ tool: "send_payment", scopes: ["payments:approve"] }] },
    };
  });
}

describe("the deployable bundle, over HTTP", () => {
  it("holds no demo code", () => {
    expect(readFileSync(inject("bundle"), "utf8")).not.toMatch(/examples\/|send_payment/);
  });

  it("lets the stock HttpAgent hold a conversation with an approval", async () => {
    const relay = await deployDemo();
    const client = await relay.login();
    const stock = client.httpAgent();
    const turn = (content) => {
      stock.addMessage(user(crypto.randomUUID(), content));
      return stock.runAgent();
    };
    const answer = (approved) => {
      const [{ id }] = stock.pendingInterrupts;
      return stock.runAgent({
        resume: buildResumeArray(stock.pendingInterrupts, {
          [id]: { status: "resolved", payload: { approved } },
        }),
      });
    };

    await turn("What is my balance?");
    expect(stock.messages.find(({ role }) => role === "tool").content).toContain("‹redacted-stripe-key›");
    await turn("Pay it");
    await answer(false);
    expect([stock.messages.at(-1).content, stock.state.balance]).toEqual([
      "I have not sent anything.",
      1840.25,
    ]);

    await turn("Pay it after all");
    expect(stock.pendingInterrupts[0].metadata.relay.tool.name).toBe("send_payment");
    await answer(true);
    expect([stock.messages.at(-1).content, stock.state.balance]).toEqual([
      "The payment has been sent.",
      1719.75,
    ]);
    expect(await client.thread()).toMatchObject({
      messages: stock.messages,
      state: stock.state,
      interrupts: [],
    });

    await until(() => relay.log.match(/"type":"run"/g)?.length === 5);
    expect(relay.log).toContain('"decision":"approved"');
    expect(relay.log).not.toMatch(/eyJ|sk_test|balance|Utilities|Pay it/);
  });

  it("keeps all that a client saw through kill -9, ends the run, and takes a new one", async () => {
    const agent = await httpAgent(async ({ messages }, send, response) => {
      if (messages.length > 1) return void response.end(encode(run(say("m2", "Again."))));
      send(started(), open("m"));
      for (let index = 0; index < 2000 && !response.destroyed; index++) {
        send(delta("m", `${index}. `));
        await sleep(5);
      }
    });
    const relay = await deploy(() => ({ AGENT_URL: agent.url, LIMITS: { flushMs: 10, alarmMs: 200 } }));
    const client = await relay.login();
    const stream = await (await client.start({ runId: "r1", messages: [user("u1")] })).until(
      ({ frames }) => frames.length > 20,
    );
    await relay.kill();
    await expect(stream.end()).rejects.toThrow();

    await relay.start();
    // No request has been made yet, so only the alarm can have ended the run.
    await until(() => relay.log.includes('"code":"relay_restarted"'));
    const replay = await client.replay({ cursor: stream.frames[0].id });
    expect(replay.frames.slice(0, stream.frames.length - 1)).toEqual(stream.frames.slice(1));
    expect(replay.last).toMatchObject({ type: "RUN_ERROR", code: "relay_restarted" });
    expect((await officialFold([stream.events[0], ...replay.events])).messages).toEqual(
      (await client.thread()).messages,
    );

    expect((await client.run({ runId: "r1", messages: [user("u1")] })).last.code).toBe("relay_restarted");
    expect((await client.run({ messages: [user("u2")] })).text).toBe("Again.");
    expect(agent.inputs).toHaveLength(2);
  });

  it("keeps a lock through kill -9, and calls the agent once for twenty racing approvals", async () => {
    const agent = await httpAgent((input, send, response) => {
      if (input.resume) send(run(result("c", "sent")));
      else
        send(started(), call("c", "pay", "{}"), interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }));
      response.end();
    });
    const relay = await deploy(() => ({ AGENT_URL: agent.url }));
    const client = await relay.login();
    await client.run({ messages: [user("u1")] });
    await relay.kill();
    await relay.start();
    expect(await refusal(client.post({ messages: [user("u2")] }))).toMatchObject({
      status: 409,
      code: "interrupt_pending",
    });

    const approve = (runId) =>
      refusal(client.post({ runId, resume: [{ interruptId: "i", status: "resolved", payload: true }] }));
    const answers = await Promise.all(Array.from({ length: 20 }, (_, index) => approve(`race-${index}`)));
    const winner = answers.findIndex(({ status }) => status === 200);
    expect(answers.toSpliced(winner, 1)).toEqual(
      new Array(19).fill(expect.objectContaining({ code: "interrupt_spent", runId: `race-${winner}` })),
    );

    await relay.kill();
    await relay.start();
    expect((await approve("later")).code).toBe("interrupt_spent");
    expect(agent.inputs.filter(({ resume }) => resume)).toHaveLength(1);
  });

  it("tells real network faults apart, and hangs up on cancel", async () => {
    const closed = [];
    const agent = await httpAgent(async ({ messages }, send, response) => {
      response.on("close", () => closed.push(messages[0].id));
      send(started(), open("m"), delta("m", "Half."));
      await sleep(50);
      if (messages[0].id === "reset") response.socket.resetAndDestroy();
    });
    const client = await (await deploy(() => ({ AGENT_URL: agent.url }))).login();

    expect((await client.run({ threadId: "a", messages: [user("reset")] })).last.code).toBe(
      "upstream_truncated",
    );
    const stream = await (await client.start({ runId: "r", messages: [user("cancel")] })).until(
      ({ text }) => text !== "",
    );
    await client.cancel("r");
    expect((await stream.end()).last.outcome.type).toBe("cancelled");
    await until(() => closed.includes("cancel"));

    await agent.close();
    expect((await client.run({ threadId: "b" })).last.code).toBe("upstream_unavailable");
  });

  it("reaches an agent by service binding", async () => {
    const agentScript = `export default { fetch: () => new Response(${JSON.stringify(encode(run(say("m", "Bound."))))}) }`;
    const client = await (await deploy(() => ({}), { agentScript })).login();
    expect((await client.run()).text).toBe("Bound.");
  });

  it("answers 503 when the key server is down, and needs it only once when it is up", async () => {
    const down = await deploy(async () => ({
      AGENT_URL: "http://127.0.0.1/",
      AUTH_JWKS_URL: `http://127.0.0.1:${await freePort()}/`,
    }));
    expect(await refusal((await down.login()).post())).toMatchObject({ status: 503, code: "unavailable" });

    const up = await deployDemo();
    const client = await up.login();
    await client.json("GET", "/v1/me");
    await up.identity.close();
    expect((await client.json("GET", "/v1/me")).subject).toBe("demo");
  });

  it("refuses an oversized upload with its reason", async () => {
    const client = await (await deployDemo()).login();
    const answer = await refusal(client.post({ messages: [user("u", "x".repeat(17 * 1024 * 1024))] }));
    expect(answer).toMatchObject({ status: 413, code: "too_large" });
  });
});
