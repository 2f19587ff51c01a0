import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ASK } from "../support/approvals.ts";
import { answer, firstRequest, inbox, LARGE, rules } from "../support/approvers.ts";
import { refusal, until } from "../support/client.ts";
import { call, interrupted, started, user } from "../support/events.ts";
import { actingFor } from "../support/operators.ts";
import { redeploy } from "../support/receiver.ts";
import { ownerObject, ownerOf, threadObject } from "../support/relay.ts";
import { DAY, reported, startTenant } from "../support/tenants.ts";
import { current } from "../support/worker.ts";

const subjectOf = (client) => ownerOf(client).subject;
const has = async (client, threadId = "t") =>
  (await client.json("GET", `${client.threadPath(threadId)}?optional=true`)) !== null;

async function erasable(config) {
  const relay = await startTenant(config);
  const { staff, pass, tenant } = relay;
  const progress = async () => (await staff.json("GET", "/v1/tenant")).erasure;
  return {
    ...relay,
    progress,
    erase: () => staff.json("DELETE", "/v1/tenant"),
    /** Rings the Tenant's alarm, `stepMs` apart, until its erasure has nothing left to do. */
    finish: (stepMs = 1) =>
      until(async () => {
        await pass(stepMs, tenant);
        const erasure = await progress();
        return erasure.finishedAt && erasure.usersLeft === 0 && erasure;
      }),
  };
}

/** Gives the user a thread while the relay has no TENANTS, and then binds it. */
async function fromBeforeTenants(client) {
  const { TENANTS } = current.env;
  current.env = { ...current.env, TENANTS: undefined };
  await client.run();
  await until(async () => (await client.json("GET", "/v1/me")).usage.runsInProgress === 0);
  current.env = { ...current.env, TENANTS };
  await redeploy({}, await ownerObject(client), await threadObject(client));
}

describe("a tenant's users", () => {
  it("are those who have a thread, in pages", async () => {
    const { client, colleague, staff, spend, subjects, data } = await startTenant();
    const [gone, reader, third] = [await colleague(), await colleague(), await colleague()];
    for (const one of [client, gone, third, client]) await spend(one, 1);
    await reader.json("GET", "/v1/me");
    await gone.json("DELETE", gone.threadPath());
    await reported(gone);
    expect(await subjects()).toEqual([client, third].map(subjectOf));

    const first = await staff.json("GET", "/v1/tenant/users?limit=1");
    const second = await staff.json("GET", `/v1/tenant/users?limit=1&page=${first.nextPage}`);
    expect([[...first.users, ...second.users], second.nextPage]).toEqual([
      await Array.fromAsync(data().users()),
      null,
    ]);
  });

  it.each([
    ["run", ({ client }) => client.run()],
    ["list their threads", ({ client }) => client.json("GET", `${client.agentPath}/threads`)],
    ["are asked for by an operator", ({ client, staff }) => actingFor(staff, client).json("GET", "/v1/me")],
    ["are listed by Worker code", ({ operator }) => operator().list()],
  ])("from before the Tenant are found when they next %s", async (_, appear) => {
    const relay = await startTenant();
    await fromBeforeTenants(relay.client);
    expect(await relay.subjects()).toEqual([]);
    await appear(relay);
    await until(async () => (await relay.subjects()).includes(subjectOf(relay.client)));
  });
});

describe("erasing a tenant", () => {
  it("erases its threads and names, keeps its receipts and sums, and spares other tenants", async () => {
    const relay = await erasable({ agent: { approvals: rules() }, claims: { scope: "pay" } });
    const { agent, client, colleague, relogin, spend, begin, usage, audit, data, tenant } = relay;
    agent.reply(started(), call("c", "pay", LARGE), interrupted(ASK));
    await client.run({ messages: [user("u")] });
    await answer(client);
    const manager = await colleague({ scope: "approve" });
    await firstRequest(manager);
    const busy = await colleague();
    await spend(busy, 5);
    const { stream } = await begin(busy);
    const namesake = await relogin({ org: crypto.randomUUID(), exp: Date.now() });
    await spend(namesake, 1);

    const requestedAt = new Date().toISOString();
    expect(await relay.erase()).toMatchObject({
      users: 2,
      erasure: { requestedAt, finishedAt: null, usersLeft: 2 },
    });
    await relay.finish();
    expect((await stream.end()).last.outcome).toEqual({ type: "cancelled" });
    expect(await Promise.all([client, busy, namesake].map((one) => has(one)))).toEqual([false, false, true]);
    await until(async () => (await inbox(manager)).length === 0);
    expect([await relay.subjects(), await usage("by=user")]).toEqual([[], []]);
    expect(await usage()).toMatchObject([{ runs: 3, totalTokens: 1007 }]);
    const named = await tenant.sql("SELECT * FROM senders, erasure");
    expect(JSON.stringify(named)).not.toContain(subjectOf(busy));
    expect((await Array.fromAsync(data().receipts()))[0].receipts).toHaveLength(2);
    expect(audit.filter(({ type }) => type.endsWith("erasure"))).toMatchObject([
      { type: "erasure", cause: "operator" },
      { type: "erasure", cause: "operator" },
      { type: "tenant_erasure", tenant: relay.org, requestedAt },
    ]);
  });

  it("goes in batches, with progress, through crashes, a second request and a user who comes back", async () => {
    const { client, colleague, spend, erase, pass, tenant, progress, finish } = await erasable();
    for (let count = 0; count < 41; count++) await client.run({ threadId: `t${count}` });
    const others = await Promise.all(Array.from({ length: 21 }, () => colleague()));
    for (const other of others) await spend(other, 1);
    const { erasure } = await erase();
    await tenant.crash();
    await pass(1, tenant);
    expect(await progress()).toMatchObject({ finishedAt: null, usersLeft: 3 });

    await spend(others[0], 1, { threadId: "back" });
    await (await ownerObject(client)).crash();
    expect((await erase()).erasure).toEqual({ ...erasure, usersLeft: 4 });
    await finish(2000);
    const left = [
      has(others[0], "back"),
      has(client, "t0"),
      has(client, "t40"),
      ...others.map((one) => has(one)),
    ];
    expect(await Promise.all(left)).not.toContain(true);
  });

  it("is not finished while an Owner fails, and erases the others meanwhile", async () => {
    const { client, colleague, spend, erase, pass, tenant, progress, finish } = await erasable();
    const other = await colleague();
    for (const one of [client, other]) await spend(one, 1);
    await runInDurableObject(env.OWNERS.getByName("any"), (owner) => {
      vi.spyOn(owner.constructor.prototype, "eraseBegunBy").mockRejectedValueOnce(new Error("Overloaded."));
    });
    onTestFinished(() => vi.restoreAllMocks());
    await erase();
    await pass(1, tenant);
    expect(await progress()).toMatchObject({ finishedAt: null, usersLeft: 1 });
    await finish(60_000);
    expect([await has(client), await has(other)]).toEqual([false, false]);
  });

  it("leaves what is begun after its end, until it is asked for again", async () => {
    const { client, spend, pass, tenant, finish, usage, data, audit } = await erasable();
    await spend(client, 1);
    await data({ actor: "offboarding" }).erase();
    await finish();
    await pass(1);
    await spend(client, 2);
    await pass(DAY, tenant);
    expect(await data().read()).toMatchObject({ users: 1, erasure: { usersLeft: 0 } });
    expect([await has(client), await usage("by=user")]).toMatchObject([true, [{ totalTokens: 2 }]]);
    expect(audit.find(({ type }) => type === "operator")).toMatchObject({
      actor: "offboarding",
      route: "tenant.erase",
    });

    await data().erase();
    await finish();
    expect([await has(client), await usage("by=user")]).toEqual([false, []]);
  });

  it("reaches the old threads of a user who is first heard of afterwards", async () => {
    const { client, spend, erase, pass, finish, subjects } = await erasable();
    await fromBeforeTenants(client);
    await erase();
    const { finishedAt } = await finish();
    await pass(DAY);
    await spend(client, 1, { threadId: "new" });
    expect(await finish()).toMatchObject({ finishedAt });
    expect([await has(client), await has(client, "new"), await subjects()]).toEqual([
      false,
      true,
      [subjectOf(client)],
    ]);
  });

  it("does not name a user whose usage arrives after its end", async () => {
    const { client, line, spend, erase, pass, finish, usage } = await erasable();
    await spend(client, 1);
    line.state = "down";
    await spend(client, 10);
    await erase();
    await finish();
    line.state = "up";
    await pass(60_000, await ownerObject(client));
    await until(async () => (await usage())[0].totalTokens === 11);
    expect(await usage("by=user")).toEqual([]);
  });

  it("is refused if the request seems to mean less", async () => {
    const { client, staff, progress } = await erasable();
    const answers = [
      staff.request("DELETE", "/v1/tenant?user=ada"),
      actingFor(staff, client).request("DELETE", "/v1/tenant"),
    ];
    expect(await Promise.all(answers.map(refusal))).toMatchObject([{ status: 400 }, { status: 400 }]);
    expect(await progress()).toBeNull();
  });
});

it("each of relay.tenant()'s methods leaves an audit record", async () => {
  const { data, audit, org } = await startTenant();
  for (const method of ["usage", "users", "receipts"]) await Array.fromAsync(data()[method]());
  for (const method of ["read", "erase"]) await data()[method]();
  expect(audit).toMatchObject(
    ["usage", "users", "receipts", "read", "erase"].map((method) => ({
      type: "operator",
      tenant: org,
      actor: "worker",
      route: `tenant.${method}`,
    })),
  );
});
