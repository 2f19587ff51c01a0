// A payment that a manager must approve too, from the request to the requester's next turn.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { until } from "../support/client.ts";
import { openCell } from "./cell.ts";
import { exampleOptions, FRAMEWORKS } from "./frameworks.ts";
import { expectGoodTurn, REFUSED, toolSaid } from "./scenario.ts";
import { startStack } from "./stack.ts";

/** Their examples have the rule, and a tool that demands its approver. */
const WITH_APPROVERS = ["langgraph", "tanstack"];
const KEYS = process.env.ALL_FRAMEWORKS ? Object.keys(FRAMEWORKS) : WITH_APPROVERS;

const MANAGER = "payments:manage";
const NOTICE = "assistant: Waiting for approval.";
const LARGE = "50000 to Ada";
const IN_TURN = { concurrent: false };

function rulesOf(key) {
  const { approvals } = exampleOptions(key);
  if (WITH_APPROVERS.includes(key)) return approvals;
  const { reason } = FRAMEWORKS[key];
  const { unless, approvers } = exampleOptions("langgraph").approvals.find((rule) => rule.approvers);
  return [...approvals, { ...approvals[0], unless, approvers }, ...(reason ? [{ reason }] : [])];
}

function postYes(cell, { client, stock, tag }) {
  const id = encodeURIComponent(stock.pendingInterrupts[0].id);
  return client.json("POST", `${client.threadPath(tag)}/interrupts/${id}`, cell.yes);
}

/** How the requester says yes to a payment that must wait. Each gives the page that they come back to. */
const ROUTES = {
  async resume(cell, chat) {
    await chat.finish(chat.answers(() => cell.yes));
    expect([chat.reply, chat.asked], "the screen").toEqual([NOTICE, []]);
    return () => chat;
  },
  async "POST T/interrupts/:id"(cell, chat) {
    expect(await postYes(cell, chat)).toEqual({ decision: "pending" });
    return () => chat.reload();
  },
};

async function ask(cell, phrase) {
  const chat = await cell.chat();
  await chat.say(phrase);
  return chat;
}

async function requestIn(cell) {
  const manager = await cell.login("mia", MANAGER);
  const isAnns = ({ requester }) => requester === `ann-${cell.tag}`;
  return {
    manager,
    request: await until(async () => (await manager.json("GET", "/v1/approvals")).approvals.find(isAnns)),
  };
}

const posts = (cell) => cell.exchanges().filter(({ method }) => method === "POST");

/** Watches the agent's side of the wire, so that nothing of the requester's wakes the thread. */
const agentIsTold = (cell) => until(() => posts(cell)[1]?.isOpen === false);

async function expectEnd(cell, chat, comeBack, decision) {
  await agentIsTold(cell);
  const { run, decisions } = await until(async () => {
    const thread = await chat.client.thread(chat.tag);
    return thread.run.status !== "running" && thread;
  });
  expect([run.status, decisions]).toMatchObject(["completed", [{ decision }]]);
  const { lines } = await chat.reload();
  const page = await comeBack();
  await page.say("I am back");
  const shown = (all) => all.filter((line) => line !== "result");
  expect(shown(page.lines), "the screen").toEqual(
    shown([...lines, "user: I am back", "assistant: You said I am back"]),
  );
  await expectGoodTurn(cell, page);
  expect(cell.prompts().flatMap(({ refused }) => refused ?? [])).toEqual([]);
  const isPaid = decision === "approved";
  expect(cell.payments(), "the payments made").toEqual(isPaid ? [LARGE] : []);
  expect(cell.results(), "what the model was told").toEqual([expect.stringMatching(isPaid ? /Sent/ : REFUSED)]);
}

describe.concurrent.for(KEYS)("%s:", (key) => {
  const closers = [];
  const approvals = rulesOf(key);
  let stack = null;
  beforeAll(async () => {
    stack = await startStack(key, (close) => closers.push(close), { options: { approvals } });
  });
  afterAll(() => Promise.all(closers.map((close) => close())));

  async function cellUnder(rules) {
    await stack.configure({ approvals: rules });
    return openCell(stack, FRAMEWORKS[key]);
  }

  test("a small payment needs nobody else, by resume", IN_TURN, async () => {
    const cell = await cellUnder(approvals);
    const chat = await ask(cell, "Pay Ada");
    await chat.finish(chat.answers(() => cell.yes));
    expect([chat.reply, cell.payments()]).toEqual([toolSaid("Sent"), ["40 to Ada"]]);
  });

  test("a small payment needs nobody else, by POST T/interrupts/:id", IN_TURN, async () => {
    const cell = await cellUnder(approvals);
    const chat = await ask(cell, "Pay Ada");
    expect(await postYes(cell, chat)).toEqual({ decision: "approved", runId: expect.any(String) });
    await agentIsTold(cell);
    expect([(await chat.reload()).reply, cell.payments()]).toEqual([toolSaid("Sent"), ["40 to Ada"]]);
  });

  for (const [route, sayYes] of Object.entries(ROUTES)) {
    for (const [ballot, decision] of Object.entries({ approve: "approved", deny: "denied" })) {
      test(`a large payment is ${decision} by a manager, after ${route}`, IN_TURN, async () => {
        const cell = await cellUnder(approvals);
        const chat = await ask(cell, "Pay Ada a fortune");
        const comeBack = await sayYes(cell, chat);
        const { manager, request } = await requestIn(cell);
        expect(JSON.parse(request.tool.arguments)).toEqual({ to: `Ada #${cell.tag}`, amount: 50_000 });
        expect([posts(cell).length, cell.payments()]).toEqual([1, []]);

        const vote = { decision: ballot, argumentsSha256: request.argumentsSha256 };
        for (const _ of ["a click", "a second click"])
          expect(await manager.json("POST", `/v1/approvals/${request.id}`, vote)).toMatchObject({ decision });
        await expectEnd(cell, chat, comeBack, decision);
      });
    }
  }

  for (const [route, sayYes] of Object.entries(ROUTES)) {
    test(`a large payment expires, after ${route}`, IN_TURN, async () => {
      const hurried = (rule) => ({ ...rule, approvers: { ...rule.approvers, expiresAfterMs: 1500 } });
      const cell = await cellUnder(approvals.map((rule) => (rule.approvers ? hurried(rule) : rule)));
      const chat = await ask(cell, "Pay Ada a fortune");
      await expectEnd(cell, chat, await sayYes(cell, chat), "expired");
    });
  }

  if (WITH_APPROVERS.includes(key)) {
    test("without the relay's rule, the tool refuses a large payment by either route", IN_TURN, async () => {
      const rules = approvals.filter((rule) => !rule.approvers);
      for (const isPosted of [false, true]) {
        const cell = await cellUnder(rules);
        const chat = await ask(cell, "Pay Ada a fortune");
        const from = stack.agent.output.length;
        if (isPosted) await postYes(cell, chat);
        else await chat.finish(chat.answers(() => cell.yes));
        await agentIsTold(cell);
        expect([(await chat.reload()).reply, cell.payments()]).toEqual([toolSaid("Not approved"), []]);
        expect(stack.agent.output.slice(from)).toContain("it has 0 of the 1 approvers");
      }
    });
  }

  if (FRAMEWORKS[key].reason) {
    test(
      "without a rule for the reason, a small payment waits too, and an alert says why",
      IN_TURN,
      async () => {
        const cell = await cellUnder(approvals.filter((rule) => !rule.reason));
        await ROUTES.resume(cell, await ask(cell, "Pay Ada"));
        expect(cell.payments()).toEqual([]);
        const alerts = await until(() => stack.relay.log.match(/.*"unless_skipped".*/g));
        expect(alerts).toEqual([expect.stringContaining("send_payment")]);
      },
    );
  }
});
