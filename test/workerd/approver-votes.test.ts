import { describe, expect, it } from "vitest";
import { ASK } from "../support/approvals.ts";
import {
  answer,
  ask,
  company,
  decisionsOf,
  edit,
  firstRequest,
  LARGE,
  SMALL_AMOUNT,
  TOLD_CANCEL,
  told,
  vote,
  YES,
} from "../support/approvers.ts";
import { refusal, until } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { call, finished, interrupted, say, state, user } from "../support/events.ts";
import { ownerOf } from "../support/relay.ts";
import { now } from "../support/tokens.ts";

const decisionOf = async (responding) => (await (await responding).json()).decision;
const subjectOf = (person) => ownerOf(person).subject;

describe("approvers", () => {
  it("are counted once each, however often they vote", async () => {
    const relay = await company({ approvers: { count: 2 } });
    const { client, manager, colleague } = relay;
    const request = await ask(client);
    const again = await colleague({ sub: subjectOf(manager), auth_time: now() });
    const replies = await Promise.all(
      [manager, manager, again].map((voter) => decisionOf(vote(voter, request))),
    );
    expect([replies, relay.agent.requests.length]).toEqual([["pending", "pending", "pending"], 1]);
    expect((await decisionsOf(client))[0].approval.needs).toEqual([{ count: 1, scopes: ["approve"] }]);

    const auth_time = now() - 5;
    const second = await colleague({ auth_time });
    await vote(second, request);
    expect(await told(relay)).toMatchObject({
      calls: 2,
      approvals: [{ approvers: [{ sub: subjectOf(manager) }, { sub: subjectOf(second), auth_time }] }],
    });
    expect(await decisionOf(vote(second, request))).toBe("approved");
    for (const late of [vote(await colleague(), request), vote(second, request, "deny")])
      expect(await refusal(late)).toMatchObject({ status: 409, code: "interrupt_spent", decision: "approved" });
  });

  it("of each tier must agree, and one tier cannot stand in for another", async () => {
    const approvals = [
      { tool: "pay", unless: SMALL_AMOUNT, approvers: { scopes: ["approve"] } },
      { tool: "pay", unless: ({ amount }) => amount < 25_000, approvers: { scopes: ["treasury"] } },
    ];
    const relay = await company({ agent: { approvals } });
    const request = await ask(relay.client);
    expect(await decisionOf(vote(relay.manager, request))).toBe("pending");
    expect(await refusal(vote(await relay.colleague(), request))).toMatchObject({
      status: 403,
      scopes: ["treasury"],
    });
    await vote(await relay.colleague({ scope: "treasury" }), request);
    expect((await told(relay)).approvals[0].approvers).toHaveLength(2);
  });

  it("need a recent login to approve, but not to deny", async () => {
    const { client, manager, colleague } = await company({ approvers: { count: 2, maxAuthAgeSeconds: 300 } });
    const request = await ask(client);
    const stale = await colleague({ auth_time: now() - 400 });
    const stepUp = { status: 401, code: "step_up_required", maxAuthAgeSeconds: 300 };
    expect(await refusal(vote(stale, request))).toMatchObject({ ...stepUp, retryable: true });
    for (const voter of [manager, await colleague({ auth_time: Date.now() })])
      expect(await refusal(vote(voter, request))).toMatchObject({ ...stepUp, retryable: false });
    expect(await decisionOf(vote(await colleague({ auth_time: now() }), request))).toBe("pending");
    expect(await decisionOf(vote(stale, request, "deny"))).toBe("denied");
  });

  it("may be anyone else in the tenant with scopes: []", async () => {
    const { client, colleague } = await company({ approvers: { scopes: [] } });
    const request = await ask(client);
    expect((await vote(client, request)).status).toBe(403);
    expect(await decisionOf(vote(await colleague({ scope: "" }), request))).toBe("approved");
  });

  it("exclude whoever said yes in the requester's name, also after an edit", async () => {
    const { client, manager, colleague, relogin } = await company();
    const earlier = await colleague();
    const request = await ask(
      await relogin({ act: { sub: subjectOf(manager), act: { sub: subjectOf(earlier) } } }),
    );
    for (const actor of [manager, earlier]) expect((await vote(actor, request)).status).toBe(403);
    const edited = await ask(client, edit({ amount: 60_000 }));
    expect((await vote(manager, edited)).status).toBe(403);
    expect(await decisionOf(vote(await colleague(), edited))).toBe("approved");
  });

  it("end it with one denial, even from one who had said yes", async () => {
    const relay = await company({ approvers: { count: 2 } });
    const request = await ask(relay.client);
    await vote(relay.manager, request);
    await vote(relay.manager, request, "deny", { comment: "Wrong account." });
    expect(await told(relay)).toEqual(TOLD_CANCEL);
    expect(await decisionsOf(relay.client)).toMatchObject([
      { decision: "denied", votes: [{ decision: "approve" }, { decision: "deny", comment: "Wrong account." }] },
    ]);
    expect(await decisionOf(answer(relay.client))).toBe("denied");
    expect(relay.agent.requests[1].body).not.toContain("Wrong account");
  });

  it.each([
    [{ decision: "yes" }, 400],
    [{ argumentsSha256: undefined }, 400],
    [{ comment: "x".repeat(2001) }, 400],
    [{ editedArgs: { amount: 1 } }, 400],
    [{ argumentsSha256: "" }, 409],
  ])("cast no vote with %j", async (change, status) => {
    const { client, manager } = await company();
    expect((await vote(manager, await ask(client), "approve", change)).status).toBe(status);
    expect((await decisionsOf(client))[0].votes).toEqual([]);
  });

  it("cannot carry a vote over to the same call in a thread that was erased and begun again", async () => {
    const { agent, client, manager } = await company();
    const request = await ask(client);
    await client.json("DELETE", client.threadPath());
    agent.reply({ type: "RUN_STARTED", threadId: "t", runId: "r" }, call("c", "pay", LARGE), interrupted(ASK));
    await client.run({ messages: [user("u1")] });
    await ask(client);
    expect((await vote(manager, request)).status).toBe(404);
  });

  it("see the call, with credentials hidden, and nothing else of the thread", async () => {
    const key = fakeKey();
    const interrupt = { ...ASK, message: "PRIVATE", metadata: { note: "PRIVATE" } };
    const { client, manager } = await company({
      events: [
        say("m", "PRIVATE"),
        state({ note: "PRIVATE" }),
        call("c", "pay", JSON.stringify({ key })),
        interrupted(interrupt),
      ].flat(),
      input: { messages: [user("u1", "PRIVATE")] },
    });
    const { id } = await ask(client, { ...YES, payload: { approved: true, comment: "PRIVATE" } });
    const listed = await firstRequest(manager);
    expect(await manager.json("GET", `/v1/approvals/${id}`)).toEqual(listed);
    expect(Object.keys(listed).sort().join(" ")).toBe(
      "agent argumentsSha256 expiresAt id needs requestedAt requester tool votes",
    );
    const seen = JSON.stringify([listed, await (await vote(manager, listed)).json()]);
    for (const secret of ["PRIVATE", key]) expect(seen).not.toContain(secret);
    expect((await manager.request("GET", manager.threadPath())).status).toBe(404);
  });
});

describe("an edit by the owner", () => {
  it("voids the votes so far, and refuses one for the old arguments", async () => {
    const relay = await company({ approvers: { count: 2 } });
    const { client, manager, colleague } = relay;
    const request = await ask(client);
    await vote(manager, request);
    const edited = await ask(client, edit({ amount: 90_000 }));
    expect(edited).toMatchObject({ id: request.id, votes: [], tool: { arguments: '{"amount":90000}' } });

    const second = await colleague();
    expect(await refusal(vote(second, request))).toMatchObject({ status: 409, code: "approval_changed" });
    expect(await decisionOf(vote(second, edited))).toBe("pending");
    await vote(manager, edited);
    expect(await told(relay)).toMatchObject({
      resume: [edit({ amount: 90_000 })],
      approvals: [{ arguments_sha256: edited.argumentsSha256 }],
    });
  });

  it("to an exempt amount still needs approvers, who see what an agent that ignores edits would pay", async () => {
    const { client } = await company();
    expect(await ask(client, edit({ amount: 5 }))).toMatchObject({
      tool: { arguments: '{"amount":5}' },
      original: [{ name: "pay", arguments: LARGE }],
    });
  });

  it("to an exempt amount releases a frontend call, and the event says that nobody approved it", async () => {
    const events = [];
    const tools = [{ name: "pay", description: "Pays" }];
    const { client, first } = await company({
      agent: { tools },
      input: { tools },
      events: [call("c", "pay", LARGE), finished()],
      onEvent: (event) => events.push(event),
    });
    const [{ id }] = first.last.outcome.interrupts;
    await ask(client, edit({ amount: 20_000 }), id);
    expect(await (await answer(client, edit({ amount: 5 }), id)).json()).toMatchObject({
      decision: "approved",
    });
    const decided = await until(() => events.find(({ type }) => type === "approval.decided"));
    expect(decided.data).toMatchObject({ decision: "approved", votes: [], exempt: true });
  });

  it("is refused once the approvers have agreed, though the agent has not been told", async () => {
    const events = [...call("c", "pay", LARGE), interrupted(ASK, { id: "j", reason: "input" })];
    const { client, manager } = await company({ events });
    await vote(manager, await ask(client));
    expect(await refusal(answer(client, edit({ amount: 90_000 })))).toMatchObject({
      status: 409,
      decision: "approved",
    });
  });

  it("cannot swap in another payload under the votes", async () => {
    const { client } = await company();
    await ask(client);
    const other = { ...YES, payload: { approved: true, account: "other" } };
    expect(await refusal(answer(client, other))).toMatchObject({ status: 409, decision: "pending" });
  });
});
