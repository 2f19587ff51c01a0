import { describe, expect, it, onTestFinished, vi } from "vitest";
import { until } from "../support/client.ts";
import { call, close, delta, finished, interrupted, result, run, say } from "../support/events.ts";
import { halfAnswer, setUp } from "./support/copilotkit.ts";

const STORY = ["Tell me a story", "Once upon a time. The end."];
const THEME = call("c", "set_theme", '{"theme":"dark"}');

/** A page in the middle of an answer. Rejecting shows that it sends nothing which the relay distrusts. */
async function midAnswer(whileRunning = "queue") {
  const relay = await setUp({}, { whileRunning, untrusted: "reject" });
  const handler = vi.fn(async () => "done");
  const page = await relay.openPage({ tools: [{ name: "set_theme", description: "", handler }] });
  const { send, response } = await halfAnswer(page, relay.hold);
  const queued = async () => (await relay.client.thread()).queued.length;
  return {
    ...relay,
    page,
    handler,
    send,
    queued,
    async type(text) {
      const before = await queued();
      const done = page.send(text);
      await until(async () => page.errors.length > 0 || (await queued()) > before);
      expect([page.lines().at(-1), page.errors]).toEqual([text, []]);
      return { done };
    },
    finish(...events) {
      send(delta("m", "The end."), close("m"), ...events);
      response.end();
    },
    /** What the page shows, which must be the thread. */
    async shown() {
      expect([page.agent.messages, page.errors]).toEqual([(await relay.client.thread()).messages, []]);
      return page.lines();
    },
  };
}

describe("a message that is typed into CopilotKit during a run", () => {
  it("is shown, kept and answered, as is the next", async () => {
    const { type, finish, reply, shown } = await midAnswer();
    await type("Shorter");
    const { done } = await type("In French");
    reply(run(say("b", "Once.")));
    reply(run(say("c", "Une fois.")));
    finish(finished());
    await done;
    expect(await shown()).toEqual([...STORY, "Shorter", "Once.", "In French", "Une fois."]);
  });

  it("waits for an approval, and is answered after it", async () => {
    const { page, type, finish, reply, shown, inputs } = await midAnswer();
    const { done } = await type("Thanks");
    finish(call("c", "send_payment", "{}"), interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }));
    await done;
    const { core, agent } = page;
    expect([page.lines(), agent.pendingInterrupts]).toMatchObject([
      [...STORY, "send_payment", "Thanks"],
      [{ id: "i" }],
    ]);

    reply(run(result("c", "paid"), say("a", "Sent.")));
    reply(run(say("b", "Welcome.")));
    const payload = { approved: true };
    // As `useInterrupt` does.
    agent.addMessage({ id: "answer", role: "tool", toolCallId: "c", content: JSON.stringify(payload) });
    await core.runAgent({ agent, resume: [{ interruptId: "i", status: "resolved", payload }] });
    expect(await shown()).toEqual([...STORY, "send_payment", "paid", "Sent.", "Thanks", "Welcome."]);
    expect(inputs.map(({ resume }) => resume?.length)).toEqual([undefined, 1, undefined]);
  });

  it("waits for a frontend tool, and is answered after it", async () => {
    const { type, finish, reply, shown, handler } = await midAnswer();
    const { done } = await type("Thanks");
    reply(run(say("a", "Dark it is.")));
    reply(run(say("b", "Welcome.")));
    finish(THEME, finished());
    await done;
    expect(await shown()).toEqual([...STORY, "set_theme", "done", "Dark it is.", "Thanks", "Welcome."]);
    expect(handler).toHaveBeenCalledOnce();
  });

  it.each([
    ["had come", 1],
    ["comes in the message that had begun", 0],
  ])("is answered at once if the frontend call %s", async (_, calls) => {
    const { page, send, type, finish, reply, shown, handler } = await midAnswer();
    if (calls) send(THEME);
    await until(() => page.lines().length === 2 + calls);
    const posts = vi.spyOn(globalThis, "fetch");
    onTestFinished(() => posts.mockRestore());
    await type("Thanks");
    // CopilotKit runs the calls that it has seen, and posts their results in place of the message.
    if (calls)
      await until(() =>
        posts.mock.calls.some(
          ([, init], index) =>
            init?.body?.includes('"done"') && posts.mock.settledResults[index]?.type === "fulfilled",
        ),
      );
    reply(run(say("b", "Welcome.")));
    finish(calls ? [] : [{ ...THEME[0], parentMessageId: "m" }, ...THEME.slice(1)], finished());
    await until(() => page.errors.length > 0 || (page.lines().at(-1) === "Welcome." && !page.agent.isRunning));
    expect([(await shown()).slice(-2), handler.mock.calls.length]).toEqual([["Thanks", "Welcome."], calls]);
  });

  it("is answered on a page that was reloaded meanwhile", async () => {
    const { type, finish, reply, openPage } = await midAnswer();
    await type("Shorter");
    const reloaded = await openPage();
    const joining = reloaded.connect();
    await until(() => reloaded.lines()[1]);
    reply(run(say("b", "Once.")));
    finish(finished());
    await joining;
    expect([reloaded.lines(), reloaded.errors]).toEqual([[...STORY, "Shorter", "Once."], []]);
  });

  it("is taken back by stop, which leaves the run ahead alone", async () => {
    const { page, client, type, queued } = await midAnswer();
    const { done } = await type("Never mind");
    page.core.stopAgent({ agent: page.agent });
    await done;
    await until(async () => (await queued()) === 0);
    expect([(await client.thread()).run.status, page.errors]).toEqual(["running", []]);
  });

  it("takes the place of the run, with interrupt", async () => {
    const { page, reply, shown } = await midAnswer("interrupt");
    reply(run(say("b", "Roses are red.")));
    await page.send("No, a poem");
    expect(await shown()).toEqual([STORY[0], "Once upon a time. ", "No, a poem", "Roses are red."]);
  });
});
