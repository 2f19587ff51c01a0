import { checkId } from "../../admission/input.ts";
import { RelayError } from "../../base/errors.ts";

/** An id that CopilotKit sends in a body or a query, where the relay's own routes have it in the path. */
export function requireId(field: string, value: unknown): string {
  if (typeof value !== "string") throw new RelayError("invalid_input", `Give ${field}, as a string.`);
  return checkId(field, value);
}
