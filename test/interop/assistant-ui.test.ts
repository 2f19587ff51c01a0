import { once } from "node:events";
import { describe, expect, it } from "vitest";
import { until } from "../support/client.ts";
import { httpAgent } from "../support/deployment.ts";
import { close, delta, finished, open, run, say, started } from "../support/events.ts";
import { agentFor, openPage } from "./support/assistant-ui.ts";
import { startMastra } from "./support/mastra.ts";
import { PAYMENT } from "./support/model.ts";
import { relayFor } from "./support/relay.ts";
import { startTanStack } from "./support/tanstack.ts";

async function appFor(agent, options = {}) {
  // Rejecting shows that assistant-ui sends nothing which the relay distrusts.
  const relay = await relayFor(agent, { untrusted: "reject", ...options });
  const client = await relay.login();
  const newAgent = () => agentFor({ relay, client });
  return { client, newAgent, load: () => openPage(newAgent()) };
}

describe("assistant-ui over RelayAgent", () => {
  it("holds several turns with server and frontend tools, across a reload", async () => {
    const agent = await startMastra();
    const { load } = await appFor(agent);
    const page = await load();
    expect(page.lines).toEqual([]);
    page.say("Hello");
    await page.settlesOn("assistant: You said Hello");
    page.say("What is my balance?");
    await page.settlesOn('assistant: The tool said {"balance":120}');
    page.say("Make it dark");
    await page.settlesOn('assistant: The tool said {"applied":true}');

    const shown = [
      "user: Hello",
      "assistant: You said Hello",
      "user: What is my balance?",
      'get_balance: {"balance":120}',
      'assistant: The tool said {"balance":120}',
      "user: Make it dark",
      'set_theme: {"applied":true}',
      'assistant: The tool said {"applied":true}',
    ];
    expect(page).toMatchObject({ lines: shown, themes: ["dark"], errors: [] });
    page.close();

    const reloaded = await load();
    expect(reloaded.lines).toEqual(shown);
    reloaded.say("Thanks");
    await reloaded.settlesOn("assistant: You said Thanks");
    expect(reloaded).toMatchObject({
      lines: [...shown, "user: Thanks", "assistant: You said Thanks"],
      themes: [],
      errors: [],
    });
  });

  describe.each([
    ["Mastra", startMastra],
    ["TanStack AI", startTanStack],
  ])("with %s", (_name, start) => {
    it.each(["at once", "after a reload"])("approves a payment %s", async (when) => {
      const agent = await start();
      const { load } = await appFor(agent);
      let page = await load();
      page.say("Pay Ada");
      await until(() => page.interrupts.length > 0 && !page.state.isRunning);
      if (when === "after a reload") {
        page.close();
        page = await load();
        await until(() => page.interrupts.length > 0);
      }
      expect(agent.payments).toEqual([]);

      await page.answer({ approved: true });
      await page.settlesOn('assistant: The tool said {"sent":true}');
      page.say("Thanks");
      await page.settlesOn("assistant: You said Thanks");
      expect(agent.payments).toEqual([PAYMENT]);
      expect(page).toMatchObject({
        lines: [
          "user: Pay Ada",
          'send_payment: {"sent":true}',
          'assistant: The tool said {"sent":true}',
          "user: Thanks",
          "assistant: You said Thanks",
        ],
        interrupts: [],
        errors: [],
      });
    });
  });

  it.each([
    [true, ["dark"], '{"applied":true}'],
    [false, [], '{"error":"The user did not approve this call."}'],
  ])("runs a gated frontend tool only if approved: %j", async (approved, themes, result) => {
    const { load } = await appFor(await startMastra(), { approvals: [{ tool: "set_theme" }] });
    const page = await load();
    page.say("Make it dark");
    await until(() => page.interrupts.length > 0 && !page.state.isRunning);
    expect(page).toMatchObject({ lines: ["user: Make it dark"], themes: [] });

    await page.answer({ approved });
    await page.settlesOn(`assistant: The tool said ${result}`);
    expect(page).toMatchObject({ themes, errors: [] });
  });

  it("stops the agent on cancel, and goes on afterwards", async () => {
    const hangUp = Promise.withResolvers();
    const agent = await httpAgent(async ({ messages }, send, response) => {
      if (messages.length > 1) {
        send(run(say("b", "The end")));
        return response.end();
      }
      send(started(), open("a"), delta("a", "Once upon a time. "));
      hangUp.resolve(once(response, "close"));
    });
    const { client, load } = await appFor(agent);
    const page = await load();
    page.say("Tell a story");
    await until(() => page.lines.at(-1)?.startsWith("assistant: Once"));

    page.thread.cancelRun();
    await hangUp.promise;
    expect((await client.replay()).last.outcome).toEqual({ type: "cancelled" });
    expect(page.state.messages.at(-1).status).toEqual({ type: "incomplete", reason: "cancelled" });

    page.say("Finish it");
    await page.settlesOn("assistant: The end");
    expect(page.errors).toEqual([]);
  });

  // It calls `abortRun()` first, which cancels the run in one client and only hangs up in the other.
  it.each([
    ["RelayAgent", "cancelled"],
    ["HttpAgent", "completed"],
  ])("answers a message that is sent during a run, over %s", async (kind, first) => {
    const rest = Promise.withResolvers();
    const agent = await httpAgent(async ({ messages }, send, response) => {
      if (messages.length > 1) send(run(say("b", "Welcome")));
      else {
        send(started(), open("a"), delta("a", "Once upon a time. "));
        await rest.promise;
        send(delta("a", "The end"), close("a"), finished());
      }
      response.end();
    });
    const { client, newAgent } = await appFor(agent, { whileRunning: "queue" });
    const page = await openPage(kind === "RelayAgent" ? newAgent() : client.httpAgent());
    page.say("Tell a story");
    await until(() => page.lines.at(-1)?.startsWith("assistant: Once"));
    page.say("Thanks");
    await until(async () => (await client.json("GET", `${client.threadPath()}/runs`)).runs.length === 2);
    rest.resolve();
    await page.settlesOn("assistant: Welcome");
    const { messages } = await client.thread();
    const { runs } = await client.json("GET", `${client.threadPath()}/runs`);
    expect(runs.map(({ status }) => status)).toEqual(["completed", first]);
    expect(page).toMatchObject({
      lines: messages.map(({ role, content }) => `${role}: ${content}`),
      errors: [],
    });
    expect(messages).toHaveLength(4);
  });

  it("shows the whole answer after a reload in mid-run", async () => {
    const rest = Promise.withResolvers();
    const agent = await httpAgent(async (_input, send, response) => {
      send(started(), open("a"), delta("a", "Once upon a time. "));
      await rest.promise;
      send(delta("a", "The end"), close("a"), finished());
      response.end();
    });
    const { load, newAgent } = await appFor(agent);
    const page = await load();
    page.say("Tell a story");
    await until(() => page.lines.at(-1)?.startsWith("assistant: Once"));

    // The first page stays mounted, since a browser's reload runs none of React's cleanup.
    const joining = newAgent();
    const reloading = openPage(joining);
    await until(() => joining.messages.length === 2);
    rest.resolve();
    expect((await reloading).lines).toEqual(["user: Tell a story", "assistant: Once upon a time. The end"]);
    expect(agent.inputs).toHaveLength(1);
  });
});
