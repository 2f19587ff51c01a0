import { describe, expect, it, vi } from "vitest";
import { reconnectAgents } from "../../src/client/copilotkit/index.ts";
import * as a2ui from "../support/a2ui-builders.ts";
import { until } from "../support/client.ts";
import { call, close, delta, finished, interrupted, result, run, say, started } from "../support/events.ts";
import { faultyProxy, seeded } from "../support/faulty-proxy.ts";
import { halfAnswer, setUp } from "./support/copilotkit.ts";

const QUICK = { minDelayMs: 1, maxDelayMs: 20, stallMs: 3000 };
const ASKS = [
  started(),
  call("c", "send_payment", "{}"),
  interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }),
];
const approve = ({ core, agent }) =>
  core.runAgent({ agent, resume: [{ interruptId: "i", status: "resolved", payload: true }] });

describe("CopilotKit with reconnectAgents", () => {
  it.each(["rest", "single"])(
    "holds a whole conversation over a network that keeps failing: %s",
    async (runtimeTransport) => {
      const attachments = { store: true, types: ["image/png"] };
      const { relay, client, inputs, reply, openPage } = await setUp(
        {},
        { attachments, copilotkit: { a2ui: true } },
      );
      const random = seeded(1);
      let isFaulty = false;
      const proxy = await faultyProxy(relay.url, () => {
        const direction = random() < 0.2 ? "up" : "down";
        const fault = random() < 0.5 ? "reset" : "halfClose";
        // One in five lasts, since a catch-up is taken only whole.
        return (
          isFaulty && { fault, direction, afterBytes: Math.floor(random() * (random() < 0.8 ? 900 : 15_000)) }
        );
      });
      const handler = vi.fn(async () => "done");
      const open = async () => {
        isFaulty = false;
        proxy.cutAll();
        const tools = [{ name: "set_theme", description: "", handler }];
        const page = await openPage({ runtimeTransport, tools }, proxy.url);
        reconnectAgents(page.core, QUICK);
        isFaulty = true;
        proxy.cutAll();
        return page;
      };
      const page = await open();
      await page.connect();

      const png = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), Buffer.alloc(7000)]).toString(
        "base64",
      );
      const surface = JSON.stringify({ a2ui_operations: a2ui.surface(a2ui.text("Hello")) });
      reply(run(say("a", "A ", "picture."), call("d", "draw", "{}"), result("d", surface)));
      await page.send([{ type: "image", source: { type: "data", value: png, mimeType: "image/png" } }]);
      reply(run(call("t", "set_theme", '{"theme":"dark"}')));
      reply(...ASKS);
      await page.send("Go dark, and pay");
      reply(run(result("c", "paid"), say("b", "Sent.")));
      await approve(page);

      const reloaded = await open();
      await reloaded.connect();
      const ids = (messages) => messages.map(({ id }) => id);
      const stored = ids((await client.thread()).messages);
      for (const { agent, lines, errors } of [page, reloaded]) {
        expect(ids(agent.messages)).toEqual(
          stored.toSpliced(stored.indexOf("d-result") + 1, 0, "a2ui-surface-d"),
        );
        expect([lines()[1], lines().at(-1)]).toEqual(["A picture.", "Sent."]);
        // CopilotKit asks for /info after each failure, and reports it if that fails too.
        expect(errors.filter(({ message }) => !/fetch failed|terminated/.test(message))).toEqual([]);
      }
      expect([inputs.length, handler.mock.calls.length]).toEqual([4, 1]);
      expect(proxy.faults.reset + proxy.faults.halfClose).toBeGreaterThan(10);
    },
  );

  it("goes on to a queued message's answer, whichever run the cut falls in", async () => {
    const { relay, client, hold, openPage } = await setUp({}, { whileRunning: "queue" });
    const proxy = await faultyProxy(relay.url, () => undefined);
    const first = await openPage();
    const { send, response } = await halfAnswer(first, hold);
    void first.send("Shorter");
    await until(async () => (await client.thread()).queued.length === 1);

    const page = await openPage({}, proxy.url);
    reconnectAgents(page.core, QUICK);
    const joining = page.connect();
    await until(() => page.lines()[1]);
    proxy.cutAll();
    const holding = hold();
    send(close("m"), finished());
    response.end();
    const second = await holding;
    second.send(started(), ...say("n", "Once. ").slice(0, 2));
    await until(() => page.lines()[3]);
    proxy.cutAll();
    second.send(delta("n", "Done."), close("n"), finished());
    second.response.end();
    await joining;
    expect(page.lines().slice(2)).toEqual(["Shorter", "Once. Done."]);
  });

  it("asks for the headers again after an expired token, gives up if they stay so, and is not stuck", async () => {
    const { relay, client, inputs, reply, openPage } = await setUp();
    const real = globalThis.fetch;
    let refusals = 0;
    const expired = () =>
      Response.json({ error: { code: "token_expired", message: "Expired." } }, { status: 401 });
    const spy = vi
      .spyOn(globalThis, "fetch")
      .mockImplementation(async (url, init) =>
        `${url}`.endsWith("/run") && refusals-- > 0 ? expired() : real(url, init),
      );
    try {
      const headers = vi.fn(() => ({ Authorization: `Bearer ${client.token}` }));
      const page = await openPage({ headers }, relay.url);
      const states = [];
      reconnectAgents(page.core, { ...QUICK, onStatus: ({ state }) => states.push(state) });
      reply(...ASKS);
      refusals = 1;
      await page.send("Pay");
      expect([states, page.errors]).toEqual([["connecting", "reconnecting", "open", "idle"], []]);

      refusals = 2;
      await approve(page);
      expect([states.at(-1), page.errors[0].code]).toEqual(["failed", "unauthenticated"]);
      await page.send("Hello?");
      expect([page.agent.pendingInterrupts, inputs.length]).toMatchObject([[{ id: "i" }], 1]);
    } finally {
      spy.mockRestore();
    }
  });

  it("keeps a frontend tool's result until the approval of the same turn is given", async () => {
    const { inputs, reply, openPage } = await setUp();
    const handler = vi.fn(async () => "done");
    const page = await openPage({ tools: [{ name: "set_theme", description: "", handler }] });
    reconnectAgents(page.core, QUICK);
    reply(...ASKS.toSpliced(1, 0, call("t", "set_theme", '{"theme":"dark"}')));
    await page.send("Go dark, and pay");
    expect([page.lines().slice(1), page.agent.pendingInterrupts]).toMatchObject([
      ["set_theme", "done", "send_payment"],
      [{ id: "i" }],
    ]);
    reply(run(result("c", "paid")));
    await approve(page);
    expect(inputs[1].messages).toContainEqual(expect.objectContaining({ toolCallId: "t", content: "done" }));
    expect([inputs.length, handler.mock.calls.length]).toEqual([2, 1]);
  });

  it("leaves suggestions alone, and CopilotKit as it was once it is undone", async () => {
    const { relay, reply, hold, openPage } = await setUp();
    const proxy = await faultyProxy(relay.url, () => undefined);
    const suggestionsConfig = [{ instructions: "", maxSuggestions: 1 }];
    const page = await openPage({ runtimeTransport: "single", suggestionsConfig }, proxy.url);
    const undo = reconnectAgents(page.core, QUICK);
    reply(run(say("a", "Hi.")));
    reply(run(call("s", "copilotkitSuggest", '{"suggestions":[{"title":"Go","message":"Go on."}]}')));
    await page.send("Hi");
    await until(() => page.core.getSuggestions("default").suggestions[0]?.title === "Go");

    undo();
    const holding = hold();
    const running = page.send("More");
    (await holding).send(started(), ...say("m", "Half. ").slice(0, 2));
    await until(() => page.lines()[3]);
    proxy.cutAll();
    await running;
    expect(page.errors).not.toEqual([]);
  });
});

it("CopilotKit alone is asked again after a refused answer, and its onError gets the code", async () => {
  const approvals = [{ tool: "send_payment", scopes: ["nobody"] }];
  const { reply, openPage } = await setUp({}, { approvals, copilotkit: { refusalsInChat: true } });
  const page = await openPage();
  reply(...ASKS);
  await page.send("Pay");
  const asked = vi.fn();
  page.agent.subscribe({ onRunFinishedEvent: asked });
  await approve(page);
  expect([page.errors, asked.mock.calls]).toMatchObject([
    [{ code: "forbidden" }],
    [[{ interrupts: [{ id: "i" }] }]],
  ]);
  expect(page.lines().at(-1)).toContain("needs the scope nobody");
});
