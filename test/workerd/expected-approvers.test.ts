import { expect, it } from "vitest";
import { ASK } from "../support/approvals.ts";
import { ask, company, LARGE, rules } from "../support/approvers.ts";
import { call, interrupted } from "../support/events.ts";

const MANAGER = { count: 1, scopes: ["approve"] };
const named = ({ first }) => first.last.outcome.interrupts[0].metadata?.relay?.approvers;

it("an interrupt names the approvers that its yes then waits for", async () => {
  const thread = await company({ approvers: { count: 2 } });
  expect(named(thread)).toEqual([{ ...MANAGER, count: 2 }]);
  const { interrupts } = await thread.client.json("GET", thread.client.threadPath());
  expect(interrupts[0].metadata.relay.approvers).toEqual((await ask(thread.client)).needs);
});

it("an exempt call names none, whatever the agent claims", async () => {
  const forged = { ...ASK, metadata: { relay: { approvers: [MANAGER] } } };
  const thread = await company({ events: [call("c", "pay", '{"amount":5}'), interrupted(forged)] });
  expect(named(thread)).toBeUndefined();
});

it("a function is not asked before there is an answer", async () => {
  const asked = [];
  const unless = (args) => asked.push(args) > 0;
  const thread = await company({
    agent: { approvals: [{ ...rules()[1], unless }] },
    events: [call("c", "pay", LARGE), interrupted(ASK)],
  });
  expect([named(thread), asked]).toEqual([[{ ...MANAGER, mayBeExempt: true }], []]);
});
