export const STATUS_BY_CODE = {
  invalid_input: 400,
  invalid_cursor: 400,
  role_not_allowed: 400,
  tool_not_allowed: 400,
  invalid_state: 400,
  invalid_resume: 400,
  unauthenticated: 401,
  token_expired: 401,
  step_up_required: 401,
  forbidden: 403,
  not_found: 404,
  run_in_progress: 409,
  run_id_reused: 409,
  thread_exists: 409,
  interrupt_pending: 409,
  interrupt_spent: 409,
  interrupt_expired: 409,
  approval_changed: 409,
  cursor_expired: 410,
  too_large: 413,
  rate_limited: 429,
  misconfigured: 500,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof STATUS_BY_CODE;

export type RunErrorCode =
  | "upstream_unavailable"
  | "upstream_truncated"
  | "upstream_invalid"
  | "upstream_timeout"
  | "limit_exceeded"
  | "policy_violation"
  | "relay_restarted";

export type AlertKind =
  | "untrusted_input"
  | "sensitive_input"
  | "schema_failure"
  | "oversized_state"
  | "thread_not_found"
  | "ungated_tool"
  | "unclear_answer"
  | "unruled_interrupt"
  | "untied_interrupt"
  | "surface_refused"
  | "stop_unconfirmed"
  | "stop_misrouted"
  | "unless_failed"
  | "nothing_recorded"
  | "unless_skipped"
  | "delivery_abandoned"
  | "tenant_unreachable"
  | "tool_in_flight";

/** Whose trouble a `fault` record is: the operator's code, the relay's, Cloudflare's, or another server's. */
export type FaultKind = "hook" | "bug" | "restart" | "platform" | "key_server" | "collector";

/** What went wrong behind a refusal or a failed run. Only the operator is told. */
export interface Fault {
  kind: FaultKind;
  where: string;
  /** What was thrown, of which the audit log keeps the class and place; or the relay's own words. */
  error: { thrown: unknown } | string;
}

interface RefusalExtras {
  details?: Record<string, unknown>;
  headers?: Record<string, string>;
  /** Raised beside the refusal's own audit record. */
  alert?: AlertKind;
  fault?: Fault | undefined;
}

/** RFC 6749's `scope-token`. Other names cannot go into a header's quoted string. */
const SCOPE_TOKEN = /^[\x21\x23-\x5b\x5d-\x7e]+$/;

/** A refusal, answered with an HTTP status before any stream begins. */
export class RelayError extends Error {
  override readonly name = "RelayError";
  readonly code: ErrorCode;
  readonly extras: RefusalExtras;

  constructor(code: ErrorCode, message: string, extras: RefusalExtras = {}) {
    super(message);
    this.code = code;
    this.extras = extras;
  }

  toResponse(): Response {
    const error = { code: this.code, message: this.message, ...this.extras.details };
    const headers = { "Cache-Control": "no-store", ...this.#scopeChallenge(), ...this.extras.headers };
    return Response.json({ error }, { status: STATUS_BY_CODE[this.code], headers });
  }

  /** RFC 6750's way to tell an OAuth client which scopes to ask for. */
  #scopeChallenge(): Record<string, string> {
    const scopes = this.extras.details?.scopes;
    if (this.code !== "forbidden" || !Array.isArray(scopes)) return {};
    const named = scopes.every((scope) => SCOPE_TOKEN.test(scope)) ? `, scope="${scopes.join(" ")}"` : "";
    return { "WWW-Authenticate": `Bearer error="insufficient_scope"${named}` };
  }
}

/** Ends a run that has already started, as a `RUN_ERROR`. */
export class RunFailure extends Error {
  override readonly name = "RunFailure";
  readonly code: RunErrorCode;
  readonly alert: AlertKind | undefined;
  readonly fault: Fault | undefined;

  constructor(code: RunErrorCode, message: string, alert?: AlertKind, fault?: Fault) {
    super(message);
    this.code = code;
    this.alert = alert;
    this.fault = fault;
  }
}

export function unavailable(message: string, fault?: Fault): RelayError {
  return new RelayError("unavailable", message, { headers: { "Retry-After": "1" }, fault });
}

export function threadNotFound(): RelayError {
  return new RelayError("not_found", "You have no such thread. Post a run to start it.", {
    alert: "thread_not_found",
    details: { missing: "thread" },
  });
}

/** The same for a request of another tenant's as for none. */
export function approvalNotFound(): RelayError {
  return new RelayError(
    "not_found",
    "There is no such request. GET /v1/approvals lists those that you can decide.",
    {
      details: { missing: "approval" },
    },
  );
}

/** Quotes another party's text for an error message, at a length that stays readable. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}
