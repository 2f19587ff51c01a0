const STATUS_BY_CODE = {
  invalid_last_event_id: 400,
  invalid_assertion: 401,
  run_not_found: 404,
  frames_gone: 410,
  body_too_large: 413,
  body_already_read: 500,
  keys_unavailable: 503,
  replay_store_unavailable: 503,
};

/** Why a request does not reach the agent. The message is sent to whoever asked. */
export class Refusal extends Error {
  readonly code: keyof typeof STATUS_BY_CODE;
  readonly status: number;

  constructor(message: string, code: Refusal["code"] = "invalid_assertion", options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.status = STATUS_BY_CODE[code];
  }

  toResponse(): Response {
    const { code, message, status } = this;
    const headers: Record<string, string> = status === 401 ? { "WWW-Authenticate": "Relay-Assertion" } : {};
    return Response.json({ error: { code, message } }, { status, headers });
  }
}

/** The default `log`. */
export function warn(message: string): void {
  console.warn(`agui-relay: ${message}`);
}

/** The relay tells its client only the status, so the log is where a developer finds the reason. */
export function refuse(refusal: Refusal, log: (message: string) => void = warn): Response {
  log(
    `Refused a request with ${refusal.status}: ${refusal.message}${refusal.cause ? ` ${refusal.cause}` : ""}`,
  );
  return refusal.toResponse();
}
