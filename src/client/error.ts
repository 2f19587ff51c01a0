export interface Refusal {
  code: string;
  message: string;
  [detail: string]: unknown;
}

interface Circumstances {
  status?: number;
  retryAfterMs?: number;
  cause?: unknown;
}

/**
 * `code` is the relay's own, or `gave_up`, or `bad_response` for an answer that is not the relay's. `bad_options`
 * is a mistake in the options. `Sender` adds `stopped`, `files_lost`, `already_started`, `not_queued` and `cancelled`.
 */
export class RelayClientError extends Error {
  override readonly name = "RelayClientError";
  declare readonly code: string;
  declare readonly details: Record<string, unknown>;
  /** Absent if the refusal came over a WebSocket, or there was none. */
  declare readonly status: number | undefined;
  declare readonly retryAfterMs: number | undefined;

  constructor({ code, message, ...details }: Refusal, { status, retryAfterMs, cause }: Circumstances = {}) {
    super(message, { cause });
    Object.assign(this, { code, details, status, retryAfterMs });
  }
}

export function hasCode(error: unknown, ...codes: string[]): error is RelayClientError {
  return error instanceof RelayClientError && codes.includes(error.code);
}

export async function refusalOf(response: Response): Promise<RelayClientError> {
  const { status, headers } = response;
  // A refusal that was cut short may have been transient, so it is asked for again.
  const cut = { error: { code: "unavailable", message: `HTTP ${status}.` } };
  const body: { error?: Refusal } | null = headers.get("Content-Type")?.includes("json")
    ? await response.json().catch(() => cut)
    : null;
  const after = headers.get("Retry-After") ?? "";
  const retryAfterMs = Number(after) * 1000 || Date.parse(after) - Date.now();
  return new RelayClientError(
    body?.error?.code ? body.error : { code: "bad_response", message: `HTTP ${status}, not from the relay.` },
    { status, retryAfterMs: retryAfterMs > 0 ? retryAfterMs : undefined },
  );
}

/** Whether to retry. An error that is not a refusal is taken for a network failure. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof RelayClientError)) return true;
  const { code, details, status = 0 } = error;
  // A full queue may stay full for hours.
  if (details.limit === "queuedRuns" || details.limit === "transcriptChars") return false;
  if (code === "bad_response") return status >= 500 || status === 408 || status === 429;
  return ["token_expired", "rate_limited", "unavailable"].includes(code);
}

/** The official client takes this name for a deliberate stop. React Native has no `DOMException`. */
export function aborted(): Error {
  return Object.assign(new Error("Aborted."), { name: "AbortError" });
}

export function stopped(): RelayClientError {
  return new RelayClientError({ code: "stopped", message: "It was stopped before it was sent." });
}

/** A `RUN_ERROR`, or a run's record of one, as an error. */
export function runError({
  code = "run_error",
  message,
}: {
  code?: string;
  message: string;
}): RelayClientError {
  return new RelayClientError({ code, message });
}
