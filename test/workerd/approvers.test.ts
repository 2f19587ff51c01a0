import { describe, expect, it } from "vitest";
import { approvalsIn, resolve } from "../support/approvals.ts";
import { answer, company, firstRequest, inbox, LARGE, vote } from "../support/approvers.ts";
import { until } from "../support/client.ts";
import { call, interrupted, result, run, say, started, user } from "../support/events.ts";
import { ownerOf, threadObject } from "../support/relay.ts";

describe("a payment that needs a second person", () => {
  it("is made at the last yes with no client attached, and leaves receipts and events", async () => {
    const events = [];
    const { agent, client, manager, receipts } = await company({ onEvent: (event) => events.push(event) });
    const response = await answer(client);
    expect([response.status, await response.json()]).toEqual([202, { decision: "pending" }]);
    const request = await firstRequest(manager);
    expect(request).toMatchObject({
      requester: ownerOf(client).subject,
      tool: { name: "pay", arguments: LARGE },
    });
    expect([agent.requests.length, await inbox(client)]).toEqual([1, []]);

    agent.reply(run(result("c", "sent")));
    expect(await (await vote(manager, request)).json()).toMatchObject({ decision: "approved" });
    await until(async () => (await client.thread()).run.status === "completed");
    expect(approvalsIn(agent.requests[1])).toMatchObject([
      { arguments_sha256: request.argumentsSha256, approvers: [{ sub: ownerOf(manager).subject }] },
    ]);
    await until(async () => (await inbox(manager)).length === 0);
    expect(await receipts()).toMatchObject([
      { seq: 1, prev: null, role: "owner", outcome: "pending", record: { amount: 50_000 } },
      { seq: 2, role: "approver", outcome: "approved" },
    ]);

    await client.request("DELETE", client.threadPath());
    const thread = await threadObject(client);
    await until(async () => (await thread.tables()).length === 0);
    expect(events.map(({ type }) => type)).toEqual([
      "run.ended",
      "approval.requested",
      "approval.requested",
      "approval.decided",
      "run.ended",
      "thread.erased",
    ]);
  });

  it("shows a stock client a turn that waits, and takes its next message", async () => {
    const { agent, client, manager, alerts } = await company();
    const stock = client.httpAgent({ initialMessages: (await client.thread()).messages });
    await stock.runAgent(resolve(true));
    expect([stock.pendingInterrupts, stock.messages.at(-1).content]).toEqual([[], "Waiting for approval."]);
    stock.addMessage(user("u2"));
    await stock.runAgent();
    expect([stock.pendingInterrupts, agent.requests.length]).toEqual([[], 1]);

    agent.reply(run(result("c", "sent")));
    agent.reply(run(say("m2", "Done")));
    await vote(manager, await firstRequest(manager));
    await until(async () => (await client.thread()).messages.at(-1).id === "m2");
    agent.reply(run(say("m3", "Hello")));
    stock.addMessage(user("u3"));
    await stock.runAgent();
    expect([stock.messages, alerts()]).toEqual([(await client.thread()).messages, []]);
  });

  it("needs nobody else below the rule's amount", async () => {
    const events = [
      call("c", "pay", '{"amount":5}'),
      interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }),
    ];
    const { agent, client } = await company({ events });
    agent.reply(started(), result("c", "sent"));
    expect(await (await answer(client)).json()).toEqual({ decision: "approved", runId: expect.any(String) });
    await until(() => agent.requests.length === 2);
    expect(approvalsIn(agent.requests[1])).toEqual([
      expect.not.objectContaining({ approvers: expect.anything() }),
    ]);
  });
});
