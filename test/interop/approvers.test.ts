// What stock front ends show while a manager decides.
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { until } from "../support/client.ts";
import { call, interrupted, result, run, say, started } from "../support/events.ts";
import { agentFor, openPage } from "./support/assistant-ui.ts";
import { setUp } from "./support/copilotkit.ts";

const NOTICE = "Waiting for approval.";
const YES = { approved: true };
const MANAGER = "user=mia&scope=approve";

const GATED_THEME = {
  approvals: [{ tool: "set_theme", approvers: { scopes: ["approve"] } }],
  untrusted: "reject",
};

/** Resolves once every run that the vote lets go has ended. */
async function approveAs(manager, requester) {
  const { id, argumentsSha256 } = (await requester.thread()).decisions[0].approval;
  await manager.json("POST", `/v1/approvals/${id}`, { decision: "approve", argumentsSha256 });
  await until(async () => {
    const { runs } = await requester.json("GET", `${requester.threadPath()}/runs`);
    return runs.every(({ status }) => status !== "running" && status !== "queued");
  });
}

/** Rejecting shows that a front end sends nothing which the relay distrusts. */
async function company() {
  const approvals = [{ tool: "pay", approvers: { scopes: ["approve"] } }];
  const app = await setUp({}, { approvals, untrusted: "reject" });
  app.reply(started(), call("c", "pay", "{}"), interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }));
  return {
    ...app,
    decision: async () => (await app.client.thread()).decisions[0]?.decision,
    /** The agent pays, and then gives these answers. */
    async approve(...answers) {
      app.reply(run(result("c", '"paid"'), say("a", "Sent.")));
      for (const answer of answers) app.reply(run(say(crypto.randomUUID(), answer)));
      await approveAs(await app.relay.login(MANAGER), app.client);
    },
  };
}

describe("CopilotKit, while a manager decides", () => {
  const WAITING = ["Pay Ada", "pay", NOTICE];
  const PAID = ["Pay Ada", "pay", '"paid"', "Sent."];

  function shown({ lines, agent, errors }) {
    expect([agent.pendingInterrupts, agent.isRunning, errors]).toEqual([[], false, []]);
    return lines();
  }

  async function waiting() {
    const app = await company();
    const page = await app.openPage();
    await page.send("Pay Ada");
    const { core, agent } = page;
    // As `useInterrupt` does.
    agent.addMessage({ id: "answer", role: "tool", toolCallId: "c", content: JSON.stringify(YES) });
    await core.runAgent({ agent, resume: [{ interruptId: "i", status: "resolved", payload: YES }] });
    expect(shown(page)).toEqual(WAITING);
    async function reload() {
      const reloaded = await app.openPage();
      await reloaded.connect();
      return reloaded;
    }
    return { ...app, page, reload };
  }

  it("shows a turn that waits, also after a reload, and then the result", async () => {
    const { page, reload, approve, reply, inputs } = await waiting();
    const reloaded = await reload();
    expect(shown(reloaded)).toEqual(WAITING);
    await approve();
    await reloaded.connect();
    expect(shown(reloaded)).toEqual(PAID);
    reply(run(say("b", "Welcome.")));
    await page.send("Thanks");
    expect(shown(page)).toEqual([...PAID, "Thanks", "Welcome."]);
    expect(inputs.map(({ resume }) => resume?.length)).toEqual([undefined, 1, undefined]);
  });

  it("keeps messages that are typed meanwhile, and answers them after the payment", async () => {
    const { page, reload, approve, decision } = await waiting();
    await page.send("Hurry");
    await page.send("Please");
    expect(shown(page)).toEqual(["Pay Ada", "pay", "Hurry", "Please", NOTICE]);
    expect([shown(await reload()), await decision()]).toEqual([WAITING, "pending"]);
    await approve("Done.", "Yes.");
    await page.connect();
    expect(shown(page)).toEqual([...PAID, "Hurry", "Done.", "Please", "Yes."]);
  });

  it("runs a gated frontend tool only once the manager has approved, on the next connect", async () => {
    const handler = vi.fn(async () => "done");
    const { relay, client, reply, openPage } = await setUp({}, GATED_THEME);
    const page = await openPage({
      tools: [{ name: "set_theme", description: "", handler, reconnectBehavior: "resume-pending" }],
    });
    reply(run(call("c", "set_theme", "{}")));
    await page.send("Make it dark");
    const { core, agent } = page;
    const [{ id: interruptId }] = agent.pendingInterrupts;
    await core.runAgent({ agent, resume: [{ interruptId, status: "resolved", payload: YES }] });
    await page.connect();
    expect([shown(page), handler.mock.calls]).toEqual([["Make it dark", NOTICE], []]);
    await approveAs(await relay.login(MANAGER), client);
    reply(run(say("a", "Dark it is.")));
    await page.connect();
    await until(() => page.lines().at(-1) === "Dark it is." && !agent.isRunning);
    expect([shown(page), handler.mock.calls.length]).toEqual([
      ["Make it dark", "set_theme", "done", "Dark it is."],
      1,
    ]);
  });

  it("has nothing to stop, so stop withdraws nothing", async () => {
    const { page, reload, approve, decision } = await waiting();
    const tabs = [page, await reload()];
    const requests = vi.spyOn(globalThis, "fetch");
    onTestFinished(() => requests.mockRestore());
    for (const { core, agent } of tabs) core.stopAgent({ agent });
    await until(() => requests.mock.calls.length === tabs.length);
    const answers = requests.mock.results.map(async ({ value }) => (await value).json());
    expect(await Promise.all(answers)).toEqual([{ stopped: false }, { stopped: false }]);
    await page.connect();
    expect([shown(page), await decision()]).toEqual([WAITING, "pending"]);
    await approve();
    expect(shown(await reload())).toEqual(PAID);
  });
});

describe.each(["HttpAgent", "RelayAgent"])("assistant-ui over %s, while a manager decides", (kind) => {
  const WAITING = ["user: Pay Ada", "pay: undefined", `assistant: ${NOTICE}`];
  const PAID = ["user: Pay Ada", 'pay: "paid"', "assistant: Sent."];

  function shown({ lines, interrupts, errors }) {
    expect([interrupts, errors]).toEqual([[], []]);
    return lines;
  }

  async function waiting() {
    const app = await company();
    const page = await openPage(kind === "RelayAgent" ? agentFor(app) : app.client.httpAgent());
    page.say("Pay Ada");
    await until(() => page.interrupts.length > 0 && !page.state.isRunning);
    await page.answer(YES);
    await page.settlesOn(WAITING.at(-1));
    expect(shown(page)).toEqual(WAITING);
    return { ...app, page, reload: () => openPage(agentFor(app)) };
  }

  it("shows a turn that waits, also after a stop or a reload, and then the result", async () => {
    const { page, reload, approve, reply } = await waiting();
    page.thread.cancelRun();
    const reloaded = await reload();
    expect([shown(page), shown(reloaded)]).toEqual([WAITING, WAITING]);
    await approve();
    expect(shown(await reload())).toEqual(PAID);
    reply(run(say("b", "Welcome.")));
    page.say("Thanks");
    await page.settlesOn("assistant: Welcome.");
    expect(shown(page)).toEqual([...PAID, "user: Thanks", "assistant: Welcome."]);
  });

  it.each(kind === "RelayAgent" ? ["at once", "after a reload"] : ["at once"])(
    "keeps a message that is typed %s",
    async (when) => {
      const { page: first, reload, approve, reply, client } = await waiting();
      const page = when === "at once" ? first : await reload();
      page.say("Hurry");
      await until(async () => page.errors.length > 0 || (await client.thread()).queued.length > 0);
      await until(() => !page.state.isRunning);
      expect(shown(page)).toEqual(WAITING.toSpliced(-1, 0, "user: Hurry"));
      await approve("Done.");
      reply(run(say("b", "Welcome.")));
      page.say("Thanks");
      await page.settlesOn("assistant: Welcome.");
      expect(shown(page)).toEqual([
        ...PAID,
        "user: Hurry",
        "assistant: Done.",
        "user: Thanks",
        "assistant: Welcome.",
      ]);
    },
  );
});

it("assistant-ui runs a gated frontend tool on the first load after the manager's yes", async () => {
  const app = await setUp({}, GATED_THEME);
  const page = await openPage(agentFor(app));
  app.reply(run(call("c", "set_theme", '{"theme":"dark"}')));
  page.say("Make it dark");
  await until(() => page.interrupts.length > 0 && !page.state.isRunning);
  await page.answer(YES);
  await page.settlesOn(`assistant: ${NOTICE}`);
  await approveAs(await app.relay.login(MANAGER), app.client);
  app.reply(run(say("a", "Dark it is.")));
  const reloaded = await openPage(agentFor(app));
  await reloaded.settlesOn("assistant: Dark it is.");
  expect([page.themes, reloaded.themes, reloaded.errors]).toEqual([[], ["dark"], []]);
});
