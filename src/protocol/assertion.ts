import { z } from "zod";
import { parseJson } from "../base/json.ts";

export const ASSERTION_HEADER = "Relay-Assertion";
export const ASSERTION_TYPE = "relay-assertion+jwt";
export const REJOIN_ASSERTION_TYPE = "relay-rejoin+jwt";
export const ASSERTION_SECONDS = 120;

/** On every request to an agent, for load balancers to route by. */
export const THREAD_HEADER = "Relay-Thread";
/** Names the run that a GET rejoins or a DELETE stops. */
export const RUN_HEADER = "Relay-Run";
/** `true` on the answer of an agent that keeps its run going when the relay hangs up. */
export const RESUMABLE_HEADER = "Relay-Resumable";
/** The `event:` of a resumable run's last frame if its producer broke. Unlike a broken connection, it can be replayed. */
export const BROKEN_EVENT = "relay-broken";

const approvalClaimSchema = z.object({
  interrupt: z.string(),
  tool: z.string().optional(),
  tool_call: z.string().optional(),
  arguments_sha256: z.string().optional(),
  payload_sha256: z.string(),
  /** The other people who said yes. Absent if no rule asked for any. */
  approvers: z.array(z.object({ sub: z.string(), auth_time: z.number().optional() })).optional(),
});

/** The claims of the JWT that the relay sends with each run. docs/service-identity.md specifies them. */
export const assertionClaimsSchema = z.object({
  jti: z.string(),
  sub: z.string(),
  idp: z.string(),
  tenant: z.string().optional(),
  scopes: z.array(z.string()),
  auth_time: z.number().optional(),
  /** RFC 8693: the operator who acts for `sub`. */
  act: z.object({ sub: z.string(), idp: z.string().optional() }).optional(),
  thread: z.string(),
  run: z.string(),
  body_sha256: z.string(),
  approvals: z.array(approvalClaimSchema),
});

/** The claims of the JWT on a GET or DELETE that names a run. It approves nothing, and starts nothing. */
export const rejoinClaimsSchema = assertionClaimsSchema
  .pick({ jti: true, sub: true, idp: true, tenant: true, thread: true, run: true })
  .extend({ htm: z.enum(["GET", "DELETE"]) });

export type RejoinClaims = z.output<typeof rejoinClaimsSchema>;
export type ApprovalClaim = z.output<typeof approvalClaimSchema>;
export type AssertionClaims = z.output<typeof assertionClaimsSchema>;

export function defaultAudience(agentKey: string): string {
  return `agui-relay:agent:${agentKey}`;
}

/** The value that streamed arguments stand for. None are an empty object; what is not JSON stays a string. */
export function parseArguments(text: string): unknown {
  const parsed = text.trim() === "" ? {} : parseJson(text);
  return parsed === undefined ? text : parsed;
}
