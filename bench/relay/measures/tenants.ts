import { setTimeout as sleep } from "node:timers/promises";
import { OPERATOR_AUDIENCE } from "../../../examples/demo/identity-provider.ts";
import { Answer } from "../agent.ts";
import { getJson, Thread } from "../client.ts";
import { inTurn, median, number, spread, table, verdict } from "../figures.ts";

const USERS = 1000;
const AT_ONCE = 20;
const COUNTING_MS = 30_000;

/** Each run is held against a budget, so that it takes every step that involves the Tenant. */
export async function tenants(subjects) {
  const { identity } = subjects;
  const operators = { id: "staff", audience: OPERATOR_AUDIENCE, jwksUrl: identity.jwksUrl, tenantClaim: "org" };
  const relay = await subjects.relay({
    limits: { tenantTokensPerDay: 1e12 },
    variables: { AUTH_TENANT_CLAIM: "org", OPERATOR_AUTH: JSON.stringify(operators) },
  });
  const logIn = async (claims) => {
    const token = await (await fetch(`${identity.url}/token?${new URLSearchParams(claims)}`)).text();
    return { Authorization: `Bearer ${token}` };
  };

  /** Until the Tenant has every run, so that one side's work in the background does not fall on the other. */
  async function counted(tenant, runs) {
    const headers = await logIn({ tenant, audience: OPERATOR_AUDIENCE, scope: "relay:audit" });
    for (const deadline = performance.now() + COUNTING_MS; performance.now() < deadline; await sleep(5)) {
      const { usage } = await getJson(`${relay.url}/v1/tenant/usage?by=agent`, headers);
      if (usage[0]?.runs === runs) return;
    }
    throw new Error(`The tenant ${tenant} did not come to count ${runs} runs.`);
  }

  /** The next users start a thread at the same moment, and then run on it again. */
  async function round({ tenantOf, runs }) {
    const users = Array.from({ length: AT_ONCE }, () => crypto.randomUUID());
    const threads = await Promise.all(
      users.map(async (user) => new Thread(relay, await logIn({ user, tenant: tenantOf(user) }))),
    );
    const waits = [];
    for (const _ of ["first", "second"]) {
      const streams = await Promise.all(threads.map((thread) => thread.ask(Answer.of(1))));
      waits.push(streams.map(({ firstTokenMs }) => firstTokenMs));
      for (const user of users) runs.set(tenantOf(user), (runs.get(tenantOf(user)) ?? 0) + 1);
      for (const tenant of new Set(users.map(tenantOf))) await counted(tenant, runs.get(tenant));
    }
    return waits;
  }

  const sides = [
    { name: "One", tenantOf: () => "shared", runs: new Map() },
    { name: "One each", tenantOf: (user) => user, runs: new Map() },
  ];
  const samples = (await inTurn(sides, USERS / AT_ONCE, round)).map((rounds) =>
    [0, 1].map((run) => rounds.flatMap((waits) => waits[run])),
  );
  table(
    `Milliseconds to the first token for ${number(USERS)} users, ${AT_ONCE} at a time`,
    ["Tenants", "A user's first run", "The second"],
    sides.map(({ name }, index) => [name, ...samples[index].map(spread)]),
  );
  return ["first", "second"].map((run, index) => {
    const ratio = median(samples[0][index]) / median(samples[1][index]);
    return verdict(
      `A user's ${run} run, one tenant against ${number(USERS)}`,
      "1×",
      `${number(ratio)}×`,
      ratio <= 1,
    );
  });
}
