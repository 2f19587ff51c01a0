import type { ReactNode } from "react";
import { hasCode } from "../../error.ts";

/** Announces a failure. Nothing is drawn without one. */
export function Problem({ error }: { error: unknown }): ReactNode {
  if (!error) return null;
  return (
    <p className="relay-problem" role="alert">
      {describe(error)}
    </p>
  );
}

/** The relay words its refusals for developers. Those that a user meets in the ordinary way get plainer ones. */
export function describe(error: unknown): string {
  if (hasCode(error, "forbidden") && Array.isArray(error.details.scopes))
    return `You lack the permission for this: ${error.details.scopes.join(", ")}.`;
  if (hasCode(error, "step_up_required") && error.details.retryable !== false)
    return "This needs a recent login. Sign in again, then repeat it.";
  if (hasCode(error, "interrupt_expired")) return "That request has expired.";
  if (hasCode(error, "invalid_resume"))
    return error.message
      .replace(/^The answer to ".*?" /, "The answer ")
      .replace("does not pass its responseSchema", "was not accepted");
  return error instanceof Error ? error.message : String(error);
}
