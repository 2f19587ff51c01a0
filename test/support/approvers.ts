import { decodeJwt } from "jose";
import { ASK, approvalsIn } from "./approvals.ts";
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
export const NO = { status: "resolved", payload: false };
export const CANCEL = { status: "cancelled" };
export const edit = (editedArgs) => ({ status: "resolved", payload: { approved: true, editedArgs } });

/** The claims that make a token an operator's, and one of another issuer's users. */
export const OPERATOR = { iss: "https://staff.example", scope: "relay:audit" };
export const OUTSIDER = { iss: "https://other.example" };

const USERS = { ...authEntry, tenantClaim: "org" };
export const AUTH = [
  USERS,
  { ...USERS, issuer: OUTSIDER.iss },
  { ...USERS, issuer: OPERATOR.iss, actsFor: USERS.issuer },
];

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

export const decisionsOf = async (client) =>
  (await client.json("GET", `${client.threadPath()}/interrupts`)).decisions;

/** The owner says yes. Returns the request as its thread has it, with no wait for the inbox. */
export async function ask(client, body = YES, interruptId = "i") {
  const response = await answer(client, body, interruptId);
  const { approval } = (await decisionsOf(client)).find((one) => one.interruptId === interruptId) ?? {};
  if (!approval) throw new Error(`No request opened: ${await response.text()}`);
  return approval;
}

export const runsOf = async (client) => (await client.json("GET", `${client.threadPath()}/runs`)).runs;

/** Waits until no run is queued or live. Returns the answers and approvals of the agent's last request. */
export async function told({ agent, client }) {
  await until(async () => (await runsOf(client)).every(({ endedAt }) => endedAt));
  const request = agent.requests.at(-1);
  return { calls: agent.requests.length, resume: request.input.resume, approvals: approvalsIn(request) ?? [] };
}

export const TOLD_CANCEL = { calls: 2, resume: [{ interruptId: "i", ...CANCEL }], approvals: [] };

/** A thread that is locked on a large payment, in a tenant of its own. */
export async function company({
  approvers,
  agent: options,
  events = [call("c", "pay", LARGE), interrupted(ASK)],
  input,
  scope = "pay",
  ...config
} = {}) {
  const org = crypto.randomUUID();
  const relay = await startRelay({
    auth: AUTH,
    agent: { approvals: rules(approvers), ...options },
    claims: { org, scope },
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
