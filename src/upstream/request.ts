import type { RunAgentInput } from "@ag-ui/core";
import { SignJWT } from "jose";
import { digest, digestJson } from "../base/digest.ts";
import type { Agent } from "../config/agent.ts";
import type { Caller } from "../config/caller.ts";
import type { OutgoingRequest } from "../config/headers.ts";
import {
  type ApprovalClaim,
  ASSERTION_HEADER,
  ASSERTION_SECONDS,
  ASSERTION_TYPE,
  type AssertionClaims,
  defaultAudience,
} from "../protocol/assertion.ts";
import { dialectOf } from "./dialects/index.ts";
import type { SigningKeys } from "./signing-keys.ts";
import { childTraceparent, type Trace } from "./trace.ts";

export interface Approval {
  /** The interrupt's id as the agent knows it. */
  interruptId: string;
  toolCallId?: string | undefined;
  tool?: { name: string; arguments: unknown } | undefined;
  payload: unknown;
}

/** The operator's headers, or what makes them from the finished request. */
export type AgentHeaders =
  Record<string, string> | ((request: OutgoingRequest) => Promise<Record<string, string>>);

export interface AgentRequest {
  agent: Agent;
  caller: Caller;
  input: RunAgentInput;
  approvals: Approval[];
  headers: AgentHeaders;
  trace: Trace;
  issuer: string;
  keys: SigningKeys;
}

export interface AgentHttpRequest {
  url: string | undefined;
  init: RequestInit;
}

/** The requests for one run, of which the last is answered with its events. Nothing is copied from the client's. */
export function agentHttpRequests(request: AgentRequest): Promise<AgentHttpRequest[]> {
  const { url, resumeUrl = url } = request.agent;
  const bodies = dialectOf(request.agent).requests(request.input);
  return Promise.all(
    bodies.map(async ({ body, isAnswer }) => {
      const target = isAnswer ? resumeUrl : url;
      return { url: target, init: await initFor(request, target, JSON.stringify(body)) };
    }),
  );
}

async function initFor(request: AgentRequest, url: string | undefined, body: string): Promise<RequestInit> {
  const given = request.headers;
  const headers = new Headers(typeof given === "function" ? await given({ method: "POST", url, body }) : given);
  // Workers send none, and common firewall rules block such requests.
  if (!headers.has("User-Agent")) headers.set("User-Agent", "agui-relay");
  // Cloudflare would ask for gzip, and compressing middleware holds a stream back until it ends.
  if (!headers.has("Accept-Encoding")) headers.set("Accept-Encoding", "identity");
  headers.set("Content-Type", "application/json");
  headers.set("Accept", "text/event-stream");
  headers.set("traceparent", childTraceparent(request.trace));
  headers.set(ASSERTION_HEADER, await signAssertion(request, body));
  return { method: "POST", headers, body };
}

async function signAssertion(request: AgentRequest, body: string): Promise<string> {
  const { agent, caller, input, keys } = request;
  const claims: AssertionClaims = {
    jti: crypto.randomUUID(),
    sub: caller.subject,
    idp: caller.issuer,
    tenant: caller.tenant,
    scopes: caller.scopes,
    auth_time: caller.authTime,
    thread: input.threadId,
    run: input.runId,
    body_sha256: digest(body),
    approvals: request.approvals.map(approvalClaim),
  };
  const now = Math.floor(Date.now() / 1000);
  return new SignJWT(claims)
    .setProtectedHeader({ alg: "ES256", typ: ASSERTION_TYPE, kid: keys.kid })
    .setIssuer(request.issuer)
    .setAudience(agent.audience ?? defaultAudience(agent.key))
    .setIssuedAt(now)
    .setExpirationTime(now + ASSERTION_SECONDS)
    .sign(keys.privateKey);
}

function approvalClaim({ interruptId, toolCallId, tool, payload }: Approval): ApprovalClaim {
  return {
    interrupt: interruptId,
    tool: tool?.name,
    tool_call: toolCallId,
    arguments_sha256: tool && digestJson(tool.arguments),
    payload_sha256: digestJson(payload),
  };
}
