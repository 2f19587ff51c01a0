import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env, exports } from "cloudflare:workers";
import { decodeJwt } from "jose";
import { threadAddress } from "../../durable-objects/runtime.ts";
import { hexDigest } from "../../src/base/digest.ts";
import { ownerKey, tenantKey } from "../../src/config/caller.ts";
import { Client, until } from "./client.ts";
import { ScriptedAgent } from "./scripted-agent.ts";
import { AUDIENCE, ISSUER, keyPair, relayKeyPair, sign } from "./tokens.ts";
import { current, relay } from "./worker.ts";

export const identityKey = await keyPair();
export const signingKey = await relayKeyPair();
export const authEntry = { issuer: ISSUER, audience: AUDIENCE, jwks: { keys: [identityKey.publicJwk] } };

export const fetchRelay = (path, init) =>
  exports.default.fetch(new Request(new URL(path, "https://relay.example"), init));

/** Configures the relay for one test, in front of a scripted agent, and logs a new user in. */
export async function startRelay({ agent: agentOptions = {}, claims = {}, bindings = {}, ...config } = {}) {
  const agent = new ScriptedAgent();
  const audit = [];
  current.env = {
    ...env,
    ...bindings,
    configure: () => ({
      auth: [authEntry],
      signingKey: JSON.stringify(signingKey.privateJwk),
      agents: { default: { service: agent, ...agentOptions } },
      onAudit: (record) => audit.push(record),
      ...config,
    }),
  };
  const login = async (extra = {}, key = identityKey) => new Client(fetchRelay, await sign(key, extra));
  const client = await login(claims);
  return {
    agent,
    audit,
    client,
    login,
    /** The same user with other claims. */
    relogin: (extra) => login({ ...claims, sub: ownerOf(client).subject, ...extra }),
    alerts: () => audit.filter((record) => record.type === "alert").map((record) => record.alert),
    operator: (owner = ownerOf(client), options = undefined) => relay.owner(current.env, owner, options),
  };
}

export function ownerOf(client) {
  const { iss, sub, org } = decodeJwt(client.token);
  return { issuer: iss, tenant: org, subject: sub };
}

/** A look inside an object, for what no route can show: its tables, its alarm, and a crash. */
export function inspector(stub) {
  const inside = (work) => runInDurableObject(stub(), (_instance, state) => work(state));
  return {
    sql: (query) => inside(({ storage }) => storage.sql.exec(query).toArray()),
    alarm: () => inside(({ storage }) => storage.getAlarm()),
    unsentBytes: () =>
      inside((state) => state.getWebSockets().reduce((sum, { bufferedAmount }) => sum + bufferedAmount, 0)),
    /** Local writes are confirmed at once. This has them wait, as replication would, while `isHeld()`. */
    holdConfirmations: (isHeld) =>
      inside(({ storage }) => {
        const sync = storage.sync.bind(storage);
        storage.sync = () => until(() => !isHeld()).then(sync);
      }),
    fireAlarm: () => runDurableObjectAlarm(stub()),
    hibernate: () => evictDurableObject(stub(), { webSockets: "hibernate" }),
    crash: () => inside((state) => state.abort("crash")).catch(() => {}),
    tables: () =>
      inside(({ storage }) =>
        storage.sql
          .exec("SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB '_cf_*'")
          .toArray(),
      ),
    /** Every value in every table of any object, as text. */
    dumpAll: () =>
      inside(({ storage: { sql } }) =>
        sql
          .exec("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf_*'")
          .toArray()
          .flatMap(({ name }) => [...sql.exec(`SELECT * FROM "${name}"`).raw()].flat())
          .map((value) => (value instanceof ArrayBuffer ? new TextDecoder().decode(value) : value))
          .join("\n"),
      ),
    /** Everything a thread has stored, as text. */
    dump: () =>
      inside(({ storage }) =>
        storage.sql
          .exec("SELECT body FROM log UNION ALL SELECT body FROM documents")
          .toArray()
          .map(({ body }) => new TextDecoder().decode(body))
          .join("\n"),
      ),
  };
}

export async function threadObject(client, threadId = "t") {
  const { name } = threadAddress(ownerOf(client), "default", threadId);
  return inspector(() => env.THREADS.getByName(name));
}

export async function ownerObject(client) {
  const name = hexDigest(ownerKey(ownerOf(client)));
  return inspector(() => env.OWNERS.getByName(name));
}

export function tenantObject(client) {
  const name = hexDigest(tenantKey(ownerOf(client)));
  return inspector(() => env.TENANTS.getByName(name));
}
