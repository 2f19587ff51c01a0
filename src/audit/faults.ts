import { type Fault, type FaultKind, RelayError } from "../base/errors.ts";
import type { AuditEntry } from "../config/audit-record.ts";

const FRAMES = 3;
const MESSAGE_CHARS = 500;
/** Cloudflare asks that a call to an overloaded object is not simply made again, since that adds to its load. */
const RETRY_SECONDS = { overloaded: 10, other: 1 };

/** An error that no code expected is the relay's own, unless the runtime has marked it as Cloudflare's. */
export function unexpected(where: string, thrown: unknown): Fault {
  return { kind: kindOf(thrown), where, error: { thrown } };
}

/** What a client is told of such an error. */
export function unexpectedRefusal(thrown: unknown, message: string): RelayError {
  const seconds = RETRY_SECONDS[isMarked(thrown, "overloaded") ? "overloaded" : "other"];
  return new RelayError("unavailable", message, { headers: { "Retry-After": String(seconds) } });
}

function kindOf(thrown: unknown): FaultKind {
  if (isMarked(thrown, "overloaded")) return "platform";
  if (isMarked(thrown, "durableObjectReset")) return "restart";
  return isMarked(thrown, "retryable") ? "platform" : "bug";
}

function isMarked(thrown: unknown, flag: string): boolean {
  return thrown instanceof Error && Reflect.get(thrown, flag) === true;
}

export function faultEntry({ kind, where, error }: Fault, withMessage: boolean): AuditEntry {
  const described = typeof error === "string" ? error : describe(error.thrown, withMessage);
  return { type: "fault", kind, where, error: described };
}

/** By class and place, since messages can quote payloads. */
function describe(thrown: unknown, withMessage: boolean): string {
  if (!(thrown instanceof Error)) return typeof thrown;
  const frames = thrown.stack?.replace(thrown.message, "").match(/^ +at .*/gm) ?? [];
  const title = withMessage ? `${thrown.name}: ${String(thrown.message).slice(0, MESSAGE_CHARS)}` : thrown.name;
  return [title, ...frames.slice(0, FRAMES).map((frame) => frame.trim())].join(" ");
}
