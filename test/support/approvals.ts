import { decodeJwt } from "jose";
import { call, interrupted, started, user } from "./events.ts";
import { startRelay } from "./relay.ts";

export const ARGUMENTS = '{"amount":5}';
export const RULE = { tool: "pay", scopes: ["pay"] };
export const ASK = { id: "i", reason: "tool_call", toolCallId: "c" };
export const SCHEMA = { type: "object", properties: { approved: { type: "boolean" } }, required: ["approved"] };

export const resolve = (payload, interruptId = "i") => ({
  resume: [{ interruptId, status: "resolved", payload }],
});
export const cancel = (interruptId = "i") => ({ resume: [{ interruptId, status: "cancelled" }] });
export const approvalsIn = (request) => decodeJwt(request.headers["relay-assertion"]).approvals;

/** A thread locked on a payment, held by a user with no scopes. */
export async function locked({ interrupts = [ASK], approvals = [RULE], ...options } = {}) {
  const relay = await startRelay({ agent: { approvals, ...options } });
  relay.agent.reply(started(), call("c", "pay", ARGUMENTS), interrupted(...interrupts));
  const first = await relay.client.run({ messages: [user("u1")] });
  return { ...relay, first, approver: await relay.relogin({ scope: "pay" }) };
}
