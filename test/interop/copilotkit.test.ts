import { ɵcreateThreadStore as createThreadStore } from "@copilotkit/core";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { until } from "../support/client.ts";
import {
  call,
  close,
  delta,
  finished,
  interrupted,
  result,
  run,
  say,
  started,
  state,
} from "../support/events.ts";
import { halfAnswer, setUp } from "./support/copilotkit.ts";

describe("CopilotKit's core, with runtimeUrl at the relay", () => {
  it("holds turns with server tools, frontend tools and shared state, and reloads them", async () => {
    const { inputs, relay, client, reply, openPage } = await setUp();
    const handler = vi.fn(async () => "done");
    const tools = [{ name: "set_theme", description: "The browser's words.", handler }];
    const page = await openPage({ tools });
    await page.connect();
    expect([page.lines(), page.agent.isRunning, page.core.licenseStatus]).toEqual([[], false, undefined]);

    reply(
      run(call("c1", "get_balance", "{}"), result("c1", "42"), state({ balance: 42 }), say("a1", "It is 42.")),
    );
    await page.send("My balance?");
    expect(page.agent.state).toEqual({ balance: 42 });

    page.agent.setState({ balance: 1_000_000, draft: "Dear Ada" });
    reply(run(call("c2", "set_theme", '{"theme":"dark"}')));
    reply(run(say("a2", "Dark it is.")));
    await page.send("Go dark");
    expect(handler).toHaveBeenCalledExactlyOnceWith({ theme: "dark" }, expect.anything());
    expect(inputs[1].tools).toMatchObject([{ name: "set_theme", description: "Sets the theme." }]);
    expect(inputs[1].state).toEqual({ balance: 42, draft: "Dear Ada" });
    expect(inputs[2].messages.at(-1)).toMatchObject({ role: "tool", toolCallId: "c2", content: "done" });
    const lines = [
      "My balance?",
      "get_balance",
      "42",
      "It is 42.",
      "Go dark",
      "set_theme",
      "done",
      "Dark it is.",
    ];
    expect(page.lines()).toEqual(lines);

    const reloaded = await openPage({ tools });
    await reloaded.connect();
    expect(reloaded.agent.messages).toEqual((await client.thread()).messages);
    expect([reloaded.lines(), reloaded.agent.state]).toEqual([lines, inputs[1].state]);
    reply(run(say("a3", "Bye.")));
    await reloaded.send("Thanks");
    expect(reloaded.lines()).toEqual([...lines, "Thanks", "Bye."]);
    expect([handler.mock.calls.length, inputs.length, page.errors, reloaded.errors]).toEqual([1, 4, [], []]);
    await until(() => relay.log.match(/"type":"run"/g)?.length === 4);
    expect(relay.log).not.toContain('"type":"alert"');
  });

  it("restores an open approval on reload, and lets only one tab answer it", async () => {
    const { inputs, reply, openPage } = await setUp();
    const first = await openPage();
    reply(
      started(),
      call("c", "send_payment", "{}"),
      interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }),
    );
    await first.send("Pay Ada");
    const second = await openPage();
    await second.connect();
    expect(second.agent.pendingInterrupts).toMatchObject([{ toolCallId: "c" }]);

    const approve = ({ core, agent }) => {
      const payload = { approved: true };
      const resume = [{ interruptId: agent.pendingInterrupts[0].id, status: "resolved", payload }];
      // As `useInterrupt` does.
      agent.addMessage({
        id: crypto.randomUUID(),
        role: "tool",
        toolCallId: "c",
        content: JSON.stringify(payload),
      });
      return core.runAgent({ agent, resume });
    };
    reply(run(result("c", "paid"), say("a", "Sent.")));
    await approve(second);
    expect(inputs[1].resume).toEqual([{ interruptId: "i", status: "resolved", payload: { approved: true } }]);
    expect([second.lines().at(-1), second.agent.pendingInterrupts, second.errors]).toEqual(["Sent.", [], []]);

    await approve(first);
    expect(first.errors[0].message).toContain("interrupt_spent");
    expect(inputs).toHaveLength(2);
  });

  it.each(["began", "joined"])("stops a run that it %s", async (how) => {
    const { client, hold, openPage } = await setUp();
    const page = await openPage();
    const { response, running } = await halfAnswer(page, hold);
    const other = await openPage();
    const joining = other.connect();
    await until(() => other.lines()[1]);

    const { core, agent } = how === "began" ? page : other;
    core.stopAgent({ agent });
    await Promise.all([running, joining, until(() => response.destroyed)]);
    expect((await client.thread()).run.status).toBe("cancelled");
    for (const tab of [page, other])
      expect([tab.lines()[1], tab.agent.isRunning, tab.errors]).toEqual(["Once upon a time. ", false, []]);
  });

  it("picks a run up again by connect, after leaving it in the middle", async () => {
    const { inputs, hold, openPage } = await setUp();
    const page = await openPage();
    const { send, response } = await halfAnswer(page, hold);
    await page.agent.detachActiveRun();
    send(delta("m", "There was a fox. "));
    const joining = page.connect();
    await until(() => page.lines()[1]?.includes("fox"));
    send(delta("m", "The end."), close("m"), finished());
    response.end();
    await joining;
    expect(page.lines()).toEqual(["Tell me a story", "Once upon a time. There was a fox. The end."]);
    expect([inputs.length, page.errors]).toEqual([1, []]);
  });

  it("calls onError for a failure as it happens, and not on later loads", async () => {
    const { hold, openPage } = await setUp();
    const page = await openPage();
    const { response, running } = await halfAnswer(page, hold);
    response.end();
    await running;
    expect(page.errors).toMatchObject([{ code: "upstream_truncated" }]);

    const reloaded = await openPage();
    const endings = [];
    const note = ({ event }) => void endings.push(event);
    reloaded.agent.subscribe({ onRunErrorEvent: note, onRunFinishedEvent: note });
    await reloaded.connect();
    expect([reloaded.lines(), reloaded.agent.isRunning, reloaded.errors]).toEqual([page.lines(), false, []]);
    expect(endings).toMatchObject([{ type: "RUN_ERROR", metadata: { relay: { code: "upstream_truncated" } } }]);
  });

  it("reports a connection that breaks while it follows a run", async () => {
    const { relay, hold, openPage } = await setUp();
    const { running } = await halfAnswer(await openPage(), hold);
    const other = await openPage();
    const joining = other.connect();
    await until(() => other.lines()[1]);
    await relay.kill();
    await Promise.all([running, joining]);
    expect(other.errors).not.toEqual([]);
  });

  it("reports a connection that the thread drops while it follows a run", async () => {
    const { client, hold, openPage } = await setUp({ subscribers: 1 });
    await halfAnswer(await openPage(), hold);
    const other = await openPage();
    const joining = other.connect();
    await until(() => other.lines()[1]);
    const newcomer = await client.listen();
    await joining;
    expect(other.errors).not.toEqual([]);
    await newcomer.hangUp();
  });

  it("lists, pages, renames, archives and deletes threads", async () => {
    const { reply, openPage } = await setUp();
    for (const threadId of ["a", "b", "c"]) {
      reply(run(say("m", "Hello.")));
      await (await openPage({ threadId })).send("Hi");
    }
    const { core } = await openPage();
    expect(core.threadEndpoints).toMatchObject({ list: true, mutations: true });
    /** The store behind `useThreads`. A new one shows what the relay holds, with no optimistic edits. */
    const load = async (context) => {
      const store = createThreadStore({ fetch: core.ɵruntimeFetch });
      store.start();
      onTestFinished(() => store.stop());
      store.setContext({ runtimeUrl: core.runtimeUrl, agentId: "default", ...context });
      await until(() => store.getState().threads.length > 0);
      return store;
    };
    const rows = (store) => store.getState().threads.map(({ id, name, archived }) => [id, name, archived]);

    const store = await load({ limit: 2 });
    expect(rows(store).map(([id]) => id)).toEqual(["c", "b"]);
    store.fetchNextPage();
    await until(() => rows(store).length === 3);
    await store.renameThread("a", "Trip");
    await store.archiveThread("b");
    await store.deleteThread("c");
    expect(rows(await load())).toEqual([["a", "Trip", false]]);
    expect(rows(await load({ includeArchived: true }))).toContainEqual(["b", null, true]);
    await store.unarchiveThread("b");
    expect(rows(await load())).toHaveLength(2);
  });

  it("gets suggestions about the stored thread, and leaves no thread behind", async () => {
    const { inputs, client, reply, openPage } = await setUp();
    const page = await openPage({ suggestionsConfig: [{ instructions: "Be a pirate.", maxSuggestions: 2 }] });
    const ideas = ["Lisbon", "Porto", "Faro"].map((title) => ({ title, message: `Show me ${title}.` }));
    reply(run(say("a", "Try Portugal.")));
    reply(run(call("s", "copilotkitSuggest", JSON.stringify({ suggestions: ideas }))));
    await page.send("Where to?");
    const current = () => page.core.getSuggestions("default");
    await until(() => current().suggestions.length > 0 && !current().isLoading);

    expect(current().suggestions).toMatchObject(ideas.slice(0, 2));
    expect(JSON.stringify(inputs[1])).toContain("Try Portugal.");
    expect(JSON.stringify(inputs[1])).not.toContain("pirate");
    expect((await client.json("GET", `${client.agentPath}/threads`)).threads).toMatchObject([
      { threadId: "t" },
    ]);
    expect((await client.thread()).messages).toHaveLength(2);
  });
});
