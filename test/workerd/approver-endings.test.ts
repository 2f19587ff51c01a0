import { describe, expect, it } from "vitest";
import { ASK, cancel, resolve } from "../support/approvals.ts";
import {
  answer,
  ask,
  CANCEL,
  company,
  decisionsOf,
  LARGE,
  NO,
  runsOf,
  TOLD_CANCEL,
  told,
  vote,
} from "../support/approvers.ts";
import { refusal, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { call, interrupted, user } from "../support/events.ts";
import { threadObject } from "../support/relay.ts";

const [MINUTE, DAY] = [60_000, 86_400_000];
const ended = (decision) => ({ status: 409, decision });

/** A request under a stopped clock, between people whose tokens outlast it. */
async function timed(options = () => ({})) {
  const start = Date.now();
  const clock = await stopClock(start);
  const relay = await company(options(start));
  const exp = Math.floor((start + 40 * DAY) / 1000);
  const [client, manager] = [await relay.relogin({ exp }), await relay.colleague({ exp })];
  const request = await ask(client);
  const thread = await threadObject(client);
  const ringAt = (elapsed) => {
    clock.set(elapsed);
    return clock.ring(thread);
  };
  return { ...relay, client, manager, request, thread, clock, ringAt };
}

describe("a request that nobody decides", () => {
  const expiring = (at) => [
    ...call("c", "pay", LARGE),
    interrupted({ ...ASK, expiresAt: new Date(at).toISOString() }),
  ];

  it.each([
    ["the default of a day", DAY, () => ({})],
    ["expiresAfterMs", 7 * DAY, () => ({ approvers: { expiresAfterMs: 7 * DAY } })],
    ["the agent's own expiresAt", MINUTE, (start) => ({ events: expiring(start + MINUTE) })],
  ])("ends by its alarm at %s, and the agent is told", async (_, lifetime, options) => {
    const relay = await timed(options);
    const { agent, client, manager, request, ringAt } = relay;
    expect(Date.parse(request.expiresAt) - Date.parse(request.requestedAt)).toBe(lifetime);
    await ringAt(lifetime - 1);
    expect([(await decisionsOf(client))[0].decision, agent.requests.length]).toEqual(["pending", 1]);

    await relay.thread.crash();
    await ringAt(lifetime);
    expect(await told(relay)).toEqual(TOLD_CANCEL);
    expect(await refusal(vote(manager, request))).toMatchObject({
      ...ended("expired"),
      code: "interrupt_expired",
    });
  });

  it("takes no vote past its time, though the alarm is late", async () => {
    const relay = await timed(() => ({ approvers: { expiresAfterMs: MINUTE } }));
    relay.clock.set(MINUTE);
    expect(await refusal(vote(relay.manager, relay.request))).toMatchObject(ended("expired"));
    expect(await told(relay)).toEqual(TOLD_CANCEL);
  });
});

it.each([
  ["approve", { calls: 2, approvals: [{ tool: "pay" }] }],
  ["deny", TOLD_CANCEL],
])("a vote to %s reaches the agent after longer than limits.queuedMs", async (decision, expected) => {
  const relay = await timed(() => ({ approvers: { expiresAfterMs: 7 * DAY } }));
  await relay.ringAt(3 * DAY);
  await vote(relay.manager, relay.request, decision);
  expect(await told(relay)).toMatchObject(expected);
});

describe("the owner withdraws a request", () => {
  const thenMessage = (withdraw) => async (client) => {
    await withdraw(client);
    await client.run({ messages: [user("u2")] });
  };
  const cancelItsRun = async (client) => client.cancel((await runsOf(client))[0].runId);

  it.each([
    ["with a cancel", (client) => answer(client, CANCEL), CANCEL],
    ["with a no", (client) => answer(client, NO), NO],
    ["with a no that an agent might misread", (client) => answer(client, { ...NO, payload: "no" }), CANCEL],
    ["with a cancel in resume", (client) => client.run(cancel()), CANCEL],
    ["with a no in resume", (client) => client.run(resolve(false)), NO],
    ["by cancelling its run", thenMessage(cancelItsRun), CANCEL],
  ])("%s, with a token that could not approve", async (_, withdraw, sent) => {
    const relay = await company({ approvers: { count: 2 } });
    const request = await ask(relay.client);
    await vote(relay.manager, request);
    await withdraw(await relay.relogin({ scope: "" }));

    expect(await refusal(vote(await relay.colleague(), request))).toMatchObject(ended("withdrawn"));
    expect(await told(relay)).toEqual({ calls: 2, resume: [{ interruptId: "i", ...sent }], approvals: [] });
    expect(await decisionsOf(relay.client)).toMatchObject([{ decision: "withdrawn" }]);
  });

  it("for good: the same yes again does not reopen it", async () => {
    const relay = await company();
    await ask(relay.client);
    await cancelItsRun(relay.client);
    expect(await (await answer(relay.client)).json()).toEqual({ decision: "withdrawn" });
    await relay.client.run(resolve(true));
    expect(await told(relay)).toEqual(TOLD_CANCEL);
  });

  it("by erasing the thread", async () => {
    const { agent, client, manager } = await company();
    const request = await ask(client);
    await client.json("DELETE", client.threadPath());
    expect([(await vote(manager, request)).status, agent.requests.length]).toEqual([404, 1]);
  });

  it("after the last vote, while its run waits for a hook", async () => {
    const hook = { asked: 0, isHeld: true };
    const beforeRun = async () => hook.asked++ === 0 || until(() => !hook.isHeld);
    const relay = await company({ beforeRun });
    await vote(relay.manager, await ask(relay.client));
    await until(() => hook.asked === 2);
    await cancelItsRun(relay.client);
    hook.isHeld = false;
    await relay.client.run({ messages: [user("u2")] });
    expect(await told(relay)).toEqual(TOLD_CANCEL);
  });
});

it("a run that is refused at its start voids the yes, so that no later message pays", async () => {
  const hook = { verdict: true };
  const relay = await company({ beforeRun: () => hook.verdict });
  const request = await ask(relay.client);
  hook.verdict = "This user has left.";
  await vote(relay.manager, request);
  expect((await told(relay)).calls).toBe(1);
  expect((await runsOf(relay.client))[0]).toMatchObject({ status: "failed", error: { code: "forbidden" } });
  expect(await decisionsOf(relay.client)).toMatchObject([{ decision: "withdrawn" }]);

  hook.verdict = true;
  await relay.client.run({ messages: [user("u2")] });
  expect(await told(relay)).toEqual(TOLD_CANCEL);
});
