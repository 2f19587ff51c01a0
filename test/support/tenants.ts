import { env } from "cloudflare:workers";
import { NOON } from "../limits/wait-case.ts";
import { AUTH, OPERATOR } from "./approvers.ts";
import { until } from "./client.ts";
import { stopClock } from "./clock.ts";
import { finished, say, started } from "./events.ts";
import { ownerObject, ownerOf, startRelay, tenantObject } from "./relay.ts";
import { current, relay as worker } from "./worker.ts";

export const DAY = 86_400_000;
const LONG_LOGIN = { exp: NOON / 1000 + 1e9 };

/** What a user's Owner has stored of its dealings with the Tenant. */
export async function linkOf(client) {
  const [{ record }] = await (await ownerObject(client)).sql("SELECT record FROM tenant_link");
  return JSON.parse(record);
}

/** Waits until the user's runs have ended, and the Tenant has answered for them or failed to. */
export const reported = (client) =>
  until(async () => {
    if ((await client.json("GET", "/v1/me")).usage.runsInProgress > 0) return false;
    const { statements, outage } = await linkOf(client);
    return !statements.sending || outage;
  });

/** A tenant of its own, at noon on a stopped clock. `line.state` says what becomes of Owners' calls to its Tenant. */
export async function startTenant(config = {}) {
  const clock = await stopClock(NOON);
  const org = crypto.randomUUID();
  const line = { state: "up", calls: [] };
  const getByName = (name) => {
    const tenant = env.TENANTS.getByName(name);
    async function report(...values) {
      line.calls.push(values);
      await until(() => line.state !== "slow");
      const { state } = line;
      const tokens = state === "down" ? 0 : await tenant.report(...values);
      if (state !== "up") throw new Error("Network connection lost.");
      return tokens;
    }
    const passing =
      (method) =>
      (...values) =>
        tenant[method](...values);
    return new Proxy({}, { get: (_, method) => (method === "report" ? report : passing(method)) });
  };
  const claims = { org, ...LONG_LOGIN };
  const bindings = { TENANTS: { getByName }, ...config.bindings };
  const relay = await startRelay({ auth: AUTH, ...config, claims: { ...claims, ...config.claims }, bindings });
  const colleague = (extra) => relay.login({ ...claims, ...extra });
  const staff = await colleague({ ...OPERATOR, sub: "admin", scope: "relay:read relay:erase relay:audit" });
  const usage = async (query = "by=day") => (await staff.json("GET", `/v1/tenant/usage?${query}`)).usage;
  return {
    ...relay,
    org,
    line,
    staff,
    colleague,
    usage,
    tenant: tenantObject(relay.client),
    data: (options) => worker.tenant(current.env, ownerOf(relay.client), options),
    subjects: async () => (await staff.json("GET", "/v1/tenant/users")).users.map(({ subject }) => subject),
    /** Moves the clock on, and rings these objects' alarms if they are due. */
    async pass(ms, ...objects) {
      clock.set(Date.now() + ms - NOON);
      await clock.ring(...objects);
    },
    /** One whole run. `used` is its tokens, or the usage that its agent reports. */
    async spend(client, used, input = {}) {
      const list = Array.isArray(used) ? used : [{ totalTokens: used }];
      relay.agent.reply(started(), finished({ usage: list }));
      await client.run(input);
      await reported(client);
    },
    /** A run that has said something and is not over. */
    async begin(client, input = {}, text = "Working.") {
      const answer = relay.agent.hold().send(started(), say(crypto.randomUUID(), text));
      const stream = await (await client.start(input)).until((read) => read.text === text);
      return { answer, stream };
    },
  };
}
