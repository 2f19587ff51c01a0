import type { ThreadAction, ThreadAddress } from "../../../durable-objects/contracts.ts";
import { type Runtime, threadAddress } from "../../../durable-objects/runtime.ts";
import { sendCommand } from "../../../durable-objects/thread-channel.ts";
import { type ErrorCode, quote, RelayError } from "../../base/errors.ts";
import type { Agent } from "../../config/agent.ts";
import type { AuditScope } from "../../config/audit-record.ts";
import { type Caller, missingScopes } from "../../config/caller.ts";

/** Who calls a service. Services know nothing of the request, so any route or Worker code can call them. */
export interface Session {
  readonly runtime: Runtime;
  readonly caller: Caller;
  /** Filled in as the call is understood, for the audit record of a refusal. */
  readonly audit: AuditScope;
  /** Where the request reached the relay, if there is one. */
  readonly origin?: string;
}

/** One of the caller's threads. `agent` is the agent's key. */
export interface ThreadRef {
  agent: string;
  threadId: string;
}

/** The `error` in a refusal's body, with the details that the edge acts on. */
export interface Refusal {
  code: ErrorCode;
  message: string;
  /** The thread has the run, though it cannot send its events now. */
  accepted?: true;
  /** The message that was at fault, if one was. */
  messageId?: string;
  limit?: string;
}

/** A refusal that a Thread has already audited and written out. Throwing it sends that answer as it is. */
export class ThreadRefusal extends Error {
  override readonly name = "ThreadRefusal";
  readonly response: Response;

  constructor(response: Response) {
    super(`The thread answered ${response.status}.`);
    this.response = response;
  }

  /** Leaves `response` unread, so that it can still be sent. */
  async read(): Promise<Refusal> {
    return (await this.response.clone().json<{ error: Refusal }>()).error;
  }
}

/** The agent with this key, if the caller may use it. */
export function requireAgent({ runtime, caller, audit }: Session, key: string): Agent {
  const agent = runtime.config.agents.get(key);
  if (!agent) throw new RelayError("not_found", `There is no agent ${quote(key)}. GET /v1/agents lists yours.`);
  audit.agent = key;
  const scopes = missingScopes(caller, agent.scopes);
  if (scopes.length > 0)
    throw new RelayError("forbidden", `This agent needs the scope ${scopes.join(", ")}.`, {
      details: { scopes },
    });
  return agent;
}

export function addressOf(session: Session, { agent, threadId }: ThreadRef): ThreadAddress {
  requireAgent(session, agent);
  session.audit.threadId = threadId;
  return threadAddress(session.caller, agent, threadId);
}

/** Sends a command to the thread's object. Throws a `ThreadRefusal` if it is refused. */
export async function askThread(
  session: Session,
  thread: ThreadRef,
  action: ThreadAction,
  body?: string | Uint8Array | ReadableStream,
): Promise<Response> {
  const { runtime, caller, origin } = session;
  const response = await sendCommand(
    runtime,
    { ...action, address: addressOf(session, thread), caller, origin },
    body,
  );
  if (response.status >= 400) throw new ThreadRefusal(response);
  return response;
}

/** A Thread's JSON answer that may be megabytes: a route sends it on unparsed, and other callers call `json`. */
export interface JsonResponse<Body> extends Response {
  json<Parsed = Body>(): Promise<Parsed>;
}
