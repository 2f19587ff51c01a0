import { describe, expect, it, onTestFinished } from "vitest";
import { Decisions, Inbox } from "../../src/client/approvals/index.ts";
import { until } from "../support/client.ts";
import { call, interrupted, run, say, started } from "../support/events.ts";
import { mount, network } from "../support/hook.ts";
import { deployWithAgent, ids, sender, TRANSPORTS, turn } from "../support/relay-agents.ts";

const ARGUMENTS = '{"amount":9007199254740993}';
const PAY = [call("c", "pay", ARGUMENTS), interrupted({ id: "i", reason: "tool_call", toolCallId: "c" })];
const TWO = [interrupted({ id: "x", reason: "ask" }, { id: "y", reason: "ask" })];
const LOCATE = { name: "locate", description: "Finds the user", parameters: { type: "object" } };
const NEEDS_MANAGER = { approvers: { scopes: ["manage"] } };
const YES = { interruptId: "i", status: "resolved", payload: { approved: true } };
const DONE = { messages: expect.arrayContaining([expect.objectContaining({ content: "Done." })]) };

/** A thread whose first run has ended with `events`. Every later run says "Done." */
async function asked(events, rule = {}, { input, variables, hangs } = {}) {
  let runs = 0;
  const script = (_input, send, response) => {
    if (hangs && runs > 0) return send(started());
    send(runs++ === 0 ? [started(), ...events.flat()] : run(say(`a${runs}`, "Done.")));
    response.end();
  };
  const AGENT_OPTIONS = { approvals: [{ tool: "pay", ...rule }], context: "client", tools: [LOCATE] };
  const relay = await deployWithAgent(script, { AGENT_OPTIONS, ...variables });
  const author = relay.device();
  await turn(author, "u", input);
  const inboxOf = (subject, options) =>
    new Inbox({ url: relay.origin, token: () => relay.mint({ subject, scope: "manage" }), ...options });
  const inbox = inboxOf("boss");
  const request = () => until(async () => (await inbox.list()).approvals[0]);
  return { ...relay, author, inbox, inboxOf, request };
}

async function open(relay, options, device = relay.device()) {
  const screen = await mount(device, options);
  if (options?.follow === false) await device.connectAgent();
  await until(() => screen.view.messages.length > 0 && !screen.view.isRunning);
  return screen;
}

describe("the hook's answers", () => {
  it("hold one at a time, across devices and a reload", async () => {
    const relay = await asked(TWO);
    const device = relay.device();
    const [phone, laptop] = [await open(relay), await open(relay, {}, device)];
    await phone.view.deny("x");
    const half = { interrupts: [{ id: "y" }], decisions: [{ interruptId: "x", decision: "denied" }] };
    for (const screen of [phone, laptop, await open(relay)]) await screen.shows(half);

    await laptop.view.approve("y");
    expect(device).toMatchObject({ ...DONE, isRunning: false });
    const decisions = [{ decision: "denied" }, { decision: "approved", runId: expect.any(String) }];
    for (const screen of [phone, await open(relay)]) await screen.shows({ ...DONE, interrupts: [], decisions });
    expect(relay.inputs.map(({ resume }) => resume?.map(({ payload }) => payload.approved))).toEqual([
      undefined,
      [false, true],
    ]);
  });

  it("are known to a hook that mounts on an agent that is up to date", async () => {
    const relay = await asked(PAY);
    const device = relay.device();
    const first = await open(relay, {}, device);
    await first.view.deny("i");
    first.unmount();
    await (await mount(device)).shows({ decisions: [{ decision: "denied" }] });
  });

  it("start a run that is cancelled if a stop comes while the request is out", async () => {
    const relay = await asked(PAY, {}, { hangs: true });
    const device = relay.device({
      fetch(url, init) {
        if (init.body) screen.view.stop();
        return fetch(url, init);
      },
    });
    const screen = await open(relay, {}, device);
    await screen.view.approve("i");
    await screen.shows({ isRunning: false, error: undefined });
    expect((await relay.author.threads.runs("t")).runs[0].status).toBe("cancelled");
  });

  it.each([{}, { context: [] }])(
    "are not sent after an offline Stop, and can be given again: %j",
    async (own) => {
      const relay = await asked(PAY);
      const net = network(true);
      const screen = await open(relay, own, relay.device({ ...net.options, maxAttempts: 1000 }));
      net.isUp = false;
      const approving = screen.view.approve("i");
      await until(() => net.lost > 0);
      screen.view.stop();
      net.isUp = true;
      await approving;
      const pendingInterrupts = [{ isAnswering: false, error: undefined }];
      await screen.shows({ pendingInterrupts, decisions: [], isRunning: false, error: undefined });
      expect((await relay.author.threads.runs("t")).runs).toHaveLength(1);
      await screen.view.approve("i");
      await screen.shows(DONE);
    },
  );

  it.each([{}, { context: [] }])(
    "are not sent after a Stop that came while the token was awaited: %j",
    async (own) => {
      const relay = await asked(PAY);
      let onToken = () => {};
      function token() {
        onToken();
        return relay.mint();
      }
      const screen = await open(relay, own, relay.device({ token }));
      onToken = () => queueMicrotask(screen.view.stop);
      await screen.view.approve("i");
      await screen.shows({ interrupts: [{ id: "i" }], error: undefined });
      expect((await relay.author.threads.runs("t")).runs).toHaveLength(1);
    },
  );

  it.each([1000, 4])("that arrived unseen have their run stopped (maxAttempts: %s)", async (maxAttempts) => {
    const relay = await asked(PAY, {}, { hangs: true });
    let isUp = true;
    let isLost = false;
    const device = relay.device({
      maxAttempts,
      async fetch(url, init) {
        if (!isUp) throw new TypeError("fetch failed");
        const response = await fetch(url, init);
        if (!init.body || isLost) return response;
        [isUp, isLost] = [false, true];
        decisions.stop();
        throw new TypeError("fetch failed");
      },
    });
    const decisions = new Decisions(device);
    const answering = decisions.answer(YES).catch(({ code }) => code);
    await until(() => isLost && relay.inputs.length === 2);
    if (maxAttempts === 4) expect(await answering).toBe("gave_up");
    isUp = true;
    await answering;
    await decisions.refresh();
    expect((await relay.author.threads.runs("t")).runs[0].status).toBe("cancelled");
  });

  it("say which way it went if they come late", async () => {
    const relay = await asked(TWO);
    const late = await open(relay, { follow: false });
    await (await open(relay)).view.deny("x");
    await late.view.approve("x");
    await late.shows({
      error: { code: "interrupt_spent", details: { decision: "denied" } },
      interrupts: [{ id: "y" }],
    });
  });

  it("bring the hook's settings to the run, also if another device answered the rest", async () => {
    const relay = await asked(TWO);
    const context = [{ description: "page", value: "cart" }];
    const screen = await open(relay, { context, follow: false });
    await (await open(relay)).view.approve("x");
    await screen.view.approve("y");
    await screen.shows(DONE);
    expect(relay.inputs[1]).toMatchObject({ context, resume: [{}, {}] });
  });

  it.each([{}, NEEDS_MANAGER])("bring unsent frontend results, also after a refusal: %j", async (rule) => {
    const tools = [LOCATE];
    const relay = await asked(
      [call("f", "locate", "{}"), ...PAY],
      { scopes: ["pay"], ...rule },
      { input: { tools } },
    );
    let scope = "";
    const device = relay.device({ token: () => relay.mint({ scope }) });
    const screen = await open(relay, {}, device);
    device.addMessage({ id: "r", role: "tool", toolCallId: "f", content: "Oslo" });
    await screen.view.approve("i");
    // A catch-up removes the unsent result.
    await device.connectAgent();
    expect(ids(device)).not.toContain("r");
    await screen.shows({ error: { code: "forbidden" }, interrupts: [{ id: "i" }], isRunning: false });
    scope = "pay";
    await screen.view.approve("i");
    if (rule.approvers) await relay.inbox.decide(await relay.request(), "approve");
    await screen.shows({ ...DONE, error: undefined });
    expect(relay.inputs[1].messages).toContainEqual(expect.objectContaining({ content: "Oslo" }));
  });

  it("can be given again after a new login", async () => {
    const relay = await asked(PAY, { maxAuthAgeSeconds: 60 });
    let loginAge = 600;
    const screen = await open(relay, {}, relay.device({ token: () => relay.mint({ loginAge }) }));
    await screen.view.approve("i");
    await screen.shows({ error: { code: "step_up_required" }, interrupts: [{ id: "i" }], isRunning: false });
    loginAge = 0;
    await screen.view.approve("i");
    await screen.shows({ ...DONE, error: undefined, decisions: [{ decision: "approved" }] });
  });

  it("report a run that the relay could not start", async () => {
    const relay = await asked(PAY, {}, { variables: { LIMITS: '{"runsPerMinute":1,"queuedMs":500}' } });
    const screen = await open(relay);
    await screen.view.approve("i");
    await screen.shows({
      error: { code: "limit_exceeded" },
      decisions: [{ decision: "expired" }],
      isRunning: false,
    });
  });
});

describe("a request that waits for approvers", () => {
  it.each([true, false])("shows its votes, and then its run, with follow: %s", async (follow) => {
    const relay = await asked(PAY, { approvers: { scopes: ["manage"], count: 2 } });
    const [screen, other] = [await open(relay, { follow }), await open(relay)];
    await screen.view.approve("i");
    const approval = { tool: { arguments: ARGUMENTS }, needs: [{ count: 2 }], expiresAt: expect.any(String) };
    const waiting = { interrupts: [], queued: [], decisions: [{ decision: "pending", approval }] };
    for (const device of [screen, other]) await device.shows(waiting);

    const request = await relay.inbox.get((await relay.request()).id);
    expect(await relay.inbox.decide(request, "approve", "Fine")).toMatchObject({ decision: "pending" });
    await screen.shows({ decisions: [{ votes: [{ subject: "boss", comment: "Fine" }] }], isRunning: false });
    expect(await screen.view.send("And then?")).toBe(true);
    await screen.shows({ queued: [{ content: "And then?" }] });

    await relay.inboxOf("owner").decide(request, "approve");
    for (const device of [screen, other]) {
      await until(() => device.view.messages.at(-1).id === "a3");
      await device.shows({
        queued: [],
        decisions: [{ decision: "approved" }],
        error: undefined,
        isRunning: false,
      });
    }
  });

  it.each([
    ["denied", async (relay) => relay.inbox.decide(await relay.request(), "deny", "No invoice")],
    ["withdrawn", (_relay, screen) => Promise.all([screen.view.withdraw("i"), screen.view.withdraw("i")])],
    ["expired", () => {}],
  ])("stays on show as %s", async (decision, end) => {
    const expiresAfterMs = decision === "expired" ? 500 : undefined;
    const relay = await asked(PAY, { approvers: { scopes: ["manage"], expiresAfterMs } });
    const screen = await open(relay, { follow: false });
    await screen.view.approve("i");
    await end(relay, screen);
    const votes = decision === "denied" ? [{ subject: "boss", comment: "No invoice" }] : [];
    for (const device of [screen, await open(relay)])
      await device.shows({ ...DONE, decisions: [{ decision, toolCallId: "c", votes }], error: undefined });
    expect(relay.inputs[1].resume).toMatchObject([{ status: "cancelled" }]);
  });

  it.each(TRANSPORTS)("leaves no trace of runAgent({resume}) in the transcript, over %s", async (transport) => {
    const relay = await asked(PAY, NEEDS_MANAGER);
    const device = relay.device({ transport });
    sender(device);
    await device.connectAgent();
    const before = ids(device);
    const { newMessages } = await device.runAgent({ resume: [YES] });
    expect([ids(device), newMessages, sender(device).queued, device.pendingInterrupts]).toEqual([
      before,
      [],
      [],
      [],
    ]);

    const following = new AbortController();
    onTestFinished(() => following.abort());
    device.follow(following.signal);
    await relay.inbox.decide(await relay.request(), "approve");
    await until(() => device.messages.at(-1).content === "Done.");
    expect(ids(device).filter((id) => id.includes("notice"))).toEqual([]);
  });

  it("refuses a vote on a call that has been edited, or that has ended", async () => {
    const relay = await asked(PAY, NEEDS_MANAGER);
    const decisions = new Decisions(relay.author);
    await decisions.answer(YES);
    const read = await relay.request();
    await decisions.answer({ ...YES, payload: { approved: true, editedArgs: { amount: 5 } } });
    expect(decisions.list).toMatchObject([{ approval: { tool: { arguments: '{"amount":5}' } } }]);
    await expect(relay.inbox.decide(read, "approve")).rejects.toMatchObject({ code: "approval_changed" });

    await decisions.withdraw("i");
    const ended = { code: "interrupt_spent", details: { decision: "withdrawn" } };
    await expect(relay.inbox.get(read.id)).rejects.toMatchObject(ended);
    const elsewhere = new Decisions(relay.device());
    await elsewhere.refresh();
    expect(elsewhere.list).toMatchObject([{ decision: "withdrawn" }]);
  });
});

it.each([
  ["on its own route", {}],
  ["in resume", { follow: false }],
])("the hook's answer for the call as shown cannot edit it, %s", async (_, options) => {
  const screen = await open(await asked(PAY), options);
  await screen.view.approve("i", { approved: true, edited_args: { amount: 9000 } }, { allowEdits: false });
  const error = { code: "invalid_resume", message: expect.stringContaining("as shown") };
  await screen.shows({ pendingInterrupts: [{ error }] });
});
