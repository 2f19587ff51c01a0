import { decodeJwt } from "jose";
import { ASK } from "./approvals.ts";
import { until } from "./client.ts";
import { call, interrupted, started, user } from "./events.ts";
import { authEntry, ownerOf, startRelay } from "./relay.ts";
import { current, relay as worker } from "./worker.ts";

export const LARGE = '{"amount":50000,"to":"acme"}';
export const SMALL_AMOUNT = {
  required: ["amount"],
  properties: { amount: { type: "number", maximum: 10_000 } },
};
export const YES = { status: "resolved", payload: true };

/** Over 10,000, a payment needs `approvers` beside its owner. */
export const rules = (approvers = {}) => [
  { tool: "pay", scopes: ["pay"], record: ["amount"] },
  { tool: "pay", unless: SMALL_AMOUNT, approvers: { scopes: ["approve"], ...approvers } },
];

export const answer = (client, body = YES, interruptId = "i", threadId = "t") =>
  client.request("POST", `${client.threadPath(threadId)}/interrupts/${encodeURIComponent(interruptId)}`, {
    body,
  });

export const vote = (client, { id, argumentsSha256 }, decision = "approve", extra = {}) =>
  client.request("POST", `/v1/approvals/${id}`, { body: { decision, argumentsSha256, ...extra } });

export const inbox = async (client) => (await client.json("GET", "/v1/approvals")).approvals;

/** The Tenant is told a moment after the thread has answered. */
export const firstRequest = (client) => until(async () => (await inbox(client))[0]);

/** A thread that is locked on a large payment, in a tenant of its own. */
export async function company({
  approvers,
  agent: options,
  events = [call("c", "pay", LARGE), interrupted(ASK)],
  input,
  ...config
} = {}) {
  const org = crypto.randomUUID();
  const relay = await startRelay({
    auth: [{ ...authEntry, tenantClaim: "org" }],
    agent: { approvals: rules(approvers), ...options },
    claims: { org, scope: "pay" },
    ...config,
  });
  relay.agent.reply(started(), ...events);
  const first = await relay.client.run({ messages: [user("u1")], ...input });
  const colleague = (claims) => relay.login({ org, scope: "approve", ...claims });
  const receiptPages = () => Array.fromAsync(worker.tenant(current.env, ownerOf(relay.client)).receipts());
  return {
    ...relay,
    org,
    first,
    colleague,
    manager: await colleague(),
    receiptPages,
    receipts: async () => (await receiptPages()).flatMap(({ receipts }) => receipts.map(decodeJwt)),
  };
}
