import type { Runtime } from "../../durable-objects/runtime.ts";
import { checkId } from "../admission/input.ts";
import { RelayError } from "../base/errors.ts";
import type { Agent } from "../config/agent.ts";
import { type AuditScope, scopeOf } from "../config/audit-record.ts";
import type { Caller } from "../config/caller.ts";
import { readJson } from "./body.ts";
import type { Paging } from "./services/paging.ts";
import { requireAgent, type Session, type ThreadRef } from "./services/session.ts";

/** One authenticated request, and the arguments that its handler reads from it for a service. */
export class Exchange implements Session {
  readonly request: Request;
  readonly runtime: Runtime;
  readonly caller: Caller;
  readonly audit: AuditScope;
  readonly origin: string;
  readonly query: URLSearchParams;
  readonly #params: Record<string, string | undefined>;

  constructor(
    request: Request,
    params: Record<string, string | undefined>,
    runtime: Runtime,
    caller: Caller,
    audit: AuditScope,
  ) {
    this.request = request;
    this.runtime = runtime;
    this.caller = caller;
    const url = new URL(request.url);
    this.origin = url.origin;
    this.query = url.searchParams;
    this.#params = params;
    this.audit = Object.assign(audit, scopeOf(caller));
  }

  id(param: string): string {
    return checkId(`The ${param} id`, this.text(param));
  }

  text(param: string): string {
    try {
      return decodeURIComponent(this.#params[param] ?? "");
    } catch {
      throw new RelayError("invalid_input", `The ${param} id is not valid percent-encoding.`);
    }
  }

  /** The agent in the path, if the caller may use it. Routes ask first, so that no body is read for any other. */
  agent(): Agent {
    return requireAgent(this, this.id("agent"));
  }

  /** The thread in the path, if the caller may use its agent. */
  thread(agent = this.id("agent")): ThreadRef {
    const threadId = this.id("thread");
    requireAgent(this, agent);
    this.audit.threadId = threadId;
    return { agent, threadId };
  }

  /** The request's body, within the limits on its size, depth and time. */
  json(): Promise<unknown> {
    return readJson(this.request, this.runtime.config.limits);
  }

  cursor(): string | null {
    // The header wins: EventSource keeps its first URL and sends the newer cursor beside it.
    return this.request.headers.get("Last-Event-ID") || this.query.get("cursor") || null;
  }

  paging(pageParameter = "page"): Paging {
    const limit = this.query.get("limit");
    return {
      limit: limit === null ? undefined : Number(limit),
      page: this.query.get(pageParameter) ?? undefined,
    };
  }

  flag(name: string): boolean | undefined {
    const value = this.query.get(name);
    if (value === null) return undefined;
    if (value === "true" || value === "false") return value === "true";
    throw new RelayError("invalid_input", `?${name} must be true or false.`);
  }
}
