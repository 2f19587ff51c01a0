import type { RunAgentInput } from "@ag-ui/core";
import { SignJWT } from "jose";
import { digestJson } from "../base/digest.ts";
import type { Agent } from "../config/agent.ts";
import type { Caller } from "../config/caller.ts";
import type { Config } from "../config/config.ts";
import type { OutgoingRequest } from "../config/headers.ts";
import {
  type ApprovalClaim,
  ASSERTION_HEADER,
  ASSERTION_SECONDS,
  ASSERTION_TYPE,
  type AssertionClaims,
  defaultAudience,
  REJOIN_ASSERTION_TYPE,
  type RejoinClaims,
  RUN_HEADER,
  THREAD_HEADER,
} from "../protocol/assertion.ts";
import { type FileSource, RequestBody } from "./body.ts";
import { dialectOf } from "./dialects/index.ts";
import { signingKeys } from "./signing-keys.ts";
import { type Trace, traceparentOf } from "./trace.ts";

export interface ApprovalToSign {
  /** The interrupt's id as the agent knows it. */
  interruptId: string;
  toolCallId?: string | undefined;
  tool?: { name: string; arguments: unknown } | undefined;
  payload: unknown;
  approvers?: ApprovalClaim["approvers"];
}

/** The operator's headers, or what makes them from the finished request. */
export type AgentHeaders =
  Record<string, string> | ((request: OutgoingRequest) => Promise<Record<string, string>>);

/** A run as its agent knows it, with all that is needed to sign a request about it. */
export interface AgentRun {
  agent: Agent;
  caller: Caller;
  upstream: { threadId: string; runId: string };
  trace: Trace;
  config: Config;
  /** Whether its POST answers an interrupt, and so went to the agent's `resumeUrl`. */
  isAnswer?: boolean | undefined;
  /** Asked anew for each GET and DELETE, since a credential may not last as long as the run. */
  freshHeaders(): Promise<AgentHeaders>;
}

/** What starts a run. */
export interface AgentPost {
  input: RunAgentInput;
  approvals: ApprovalToSign[];
  headers: AgentHeaders;
  /** Needed if `input` refers to stored files. */
  files?: FileSource;
}

export interface AgentHttpRequest {
  url: string | undefined;
  init: RequestInit;
}

/** The requests for one run, of which the last is answered with its events. Nothing is copied from the client's. */
export function postRequests(
  run: AgentRun,
  { input, approvals, headers, files }: AgentPost,
): Promise<AgentHttpRequest[]> {
  const { agent, caller } = run;
  return Promise.all(
    dialectOf(agent)
      .requests(input)
      .map(async ({ body: value, isAnswer }) => {
        const url = urlOf(agent, isAnswer);
        const body = new RequestBody(value, agent, files);
        const all = await headersFor(run, headers, {
          method: "POST",
          url,
          // Only a hook that reads it pays for having it all in memory.
          get body() {
            return body.text();
          },
        });
        const claims: AssertionClaims = {
          ...identityOf(run),
          scopes: caller.scopes,
          auth_time: caller.authTime,
          act: caller.actor && { sub: caller.actor.subject, idp: caller.actor.issuer },
          body_sha256: await body.sha256(),
          approvals: approvals.map(approvalClaim),
        };
        all.set("Content-Type", "application/json");
        all.set(ASSERTION_HEADER, await sign(run, ASSERTION_TYPE, claims));
        return { url, init: { method: "POST", headers: all, body: body.toBodyInit() } };
      }),
  );
}

/** A GET that reads a resumable agent's run after frame `lastFrameId`, or a DELETE that stops it. */
export async function rejoinRequest(
  run: AgentRun,
  method: RejoinClaims["htm"],
  lastFrameId = 0,
): Promise<AgentHttpRequest> {
  const url = urlOf(run.agent, run.isAnswer);
  const headers = await headersFor(run, await run.freshHeaders(), { method, url, body: "" });
  headers.set(RUN_HEADER, run.upstream.runId);
  if (lastFrameId > 0) headers.set("Last-Event-ID", String(lastFrameId));
  headers.set(ASSERTION_HEADER, await sign(run, REJOIN_ASSERTION_TYPE, { ...identityOf(run), htm: method }));
  // Every run has the same URL, so an answer that a cache kept would be another user's.
  return { url, init: { method, headers, cache: "no-store" } };
}

function urlOf({ url, resumeUrl }: Agent, isAnswer = false): string | undefined {
  return (isAnswer && resumeUrl) || url;
}

async function headersFor(run: AgentRun, given: AgentHeaders, request: OutgoingRequest): Promise<Headers> {
  const headers = new Headers(typeof given === "function" ? await given(request) : given);
  // Workers send none, and common firewall rules block such requests.
  if (!headers.has("User-Agent")) headers.set("User-Agent", "agui-relay");
  // Cloudflare would ask for gzip, and compressing middleware holds a stream back until it ends.
  if (!headers.has("Accept-Encoding")) headers.set("Accept-Encoding", "identity");
  headers.set("Accept", "text/event-stream");
  headers.set("traceparent", traceparentOf(run.trace));
  if (run.trace.state) headers.set("tracestate", run.trace.state);
  headers.set(THREAD_HEADER, run.upstream.threadId);
  return headers;
}

function identityOf({ caller, upstream }: AgentRun): Omit<RejoinClaims, "htm"> {
  return {
    jti: crypto.randomUUID(),
    sub: caller.subject,
    idp: caller.issuer,
    tenant: caller.tenant,
    thread: upstream.threadId,
    run: upstream.runId,
  };
}

async function sign(
  { agent, config }: AgentRun,
  typ: string,
  claims: AssertionClaims | RejoinClaims,
): Promise<string> {
  const { kid, privateKey } = await signingKeys(config);
  const now = Math.floor(Date.now() / 1000);
  return new SignJWT(claims)
    .setProtectedHeader({ alg: "ES256", typ, kid })
    .setIssuer(config.issuer)
    .setAudience(agent.audience ?? defaultAudience(agent.key))
    .setIssuedAt(now)
    .setExpirationTime(now + ASSERTION_SECONDS)
    .sign(privateKey);
}

function approvalClaim({ interruptId, toolCallId, tool, payload, approvers }: ApprovalToSign): ApprovalClaim {
  return {
    interrupt: interruptId,
    tool: tool?.name,
    tool_call: toolCallId,
    arguments_sha256: tool && digestJson(tool.arguments),
    payload_sha256: digestJson(payload),
    approvers,
  };
}
