import type { ResumeEntry } from "@ag-ui/core";
import { quote, RelayError } from "../base/errors.ts";
import { isObject, type JsonObject, member } from "../base/json.ts";
import { schemaViolation } from "../base/json-schema.ts";
import { type Agent, type ApprovalRule, declaredTools } from "../config/agent.ts";
import { type Caller, missingScopes } from "../config/caller.ts";
import type { Lock } from "../protocol/ledger.ts";
import { hasPlaceholder } from "../protocol/placeholder.ts";

export interface Answer {
  lock: Lock;
  decision: "approved" | "denied" | "cancelled";
  payload?: unknown;
  /** Arguments that the approval puts in place of the call's. */
  editedArgs?: JsonObject | undefined;
}

/** Decides what an answer means, and refuses an approval that the caller may not give. */
export function judgeAnswer(lock: Lock, entry: ResumeEntry, agent: Agent, caller: Caller, now: number): Answer {
  if (entry.status === "cancelled") return { lock, decision: "cancelled" };
  const { payload } = entry;
  const schema = lock.interrupt.responseSchema;
  const violation = schema && schemaViolation(schema, payload);
  if (violation) throw invalidAnswer(lock, `does not pass its responseSchema: ${violation}`);

  const rules = rulesFor(lock, agent.approvals);
  // Where rules disagree the answer counts as an approval, since only that is checked.
  const objecting = rules.filter((rule) => !isDenial(payload, rule));
  if (rules.length > 0 ? objecting.length === 0 : isDenial(payload))
    return { lock, decision: "denied", payload: withoutEdits(payload) };
  requireRights(lock, rules, agent, caller, now);
  return { lock, decision: "approved", payload, editedArgs: editedArguments(lock, payload, rules, agent) };
}

/** A denial needs no rights, so it must not carry arguments. */
function withoutEdits(payload: unknown): unknown {
  return isObject(payload)
    ? Object.fromEntries(Object.entries(payload).filter(([key]) => key !== "editedArgs"))
    : payload;
}

/** An interrupt that could be about anything must satisfy every rule. */
function rulesFor({ tool, interrupt }: Lock, rules: ApprovalRule[]): ApprovalRule[] {
  const matching = rules.filter(
    (rule) => (tool && rule.tool === tool.name) || rule.reason === interrupt.reason,
  );
  return tool || matching.length > 0 ? matching : rules;
}

function isDenial(payload: unknown, rule?: ApprovalRule): boolean {
  if (!rule?.denied) return payload === false || member(payload, "approved") === false;
  try {
    return rule.denied(payload) === true;
  } catch {
    return false;
  }
}

function requireRights(lock: Lock, rules: ApprovalRule[], agent: Agent, caller: Caller, now: number): void {
  const interruptId = lock.interrupt.id;
  const scopes = missingScopes(caller, [...new Set(rules.flatMap((rule) => rule.scopes))]);
  if (scopes.length > 0) {
    throw new RelayError(
      "forbidden",
      `Approving needs the scope ${scopes.join(", ")}. Anyone may deny or cancel.`,
      {
        details: { interruptId, scopes },
      },
    );
  }
  const maxAge = Math.min(...rules.flatMap((rule) => rule.maxAuthAgeSeconds ?? []));
  // A login in the future, as from a claim in milliseconds, would count as fresh for ever.
  const authTime =
    (caller.authTime ?? 0) > now / 1000 + agent.limits.clockSkewSeconds ? undefined : caller.authTime;
  if (maxAge === Number.POSITIVE_INFINITY || (authTime !== undefined && now / 1000 - authTime <= maxAge))
    return;
  const message =
    authTime === undefined
      ? "Approving needs a recent login, but the token has no login time in past seconds, so logging in again will not help. Have the identity provider add auth_time, or map it with identify()."
      : `Approving needs a login within the last ${maxAge} seconds. Log in again, then repeat the request.`;
  throw new RelayError("step_up_required", message, {
    details: { interruptId, maxAuthAgeSeconds: maxAge, retryable: authTime !== undefined },
    headers: { "WWW-Authenticate": `Bearer error="insufficient_user_authentication", max_age="${maxAge}"` },
  });
}

function editedArguments(
  lock: Lock,
  payload: unknown,
  rules: ApprovalRule[],
  agent: Agent,
): JsonObject | undefined {
  const edited = member(payload, "editedArgs") ?? undefined;
  if (edited === undefined) return undefined;
  if (rules.some((rule) => !rule.allowEdits))
    throw invalidAnswer(lock, "has editedArgs, which its approval rule forbids");
  if (!isObject(edited)) throw invalidAnswer(lock, "has editedArgs that are not an object");
  if (hasPlaceholder(JSON.stringify(edited)))
    throw invalidAnswer(lock, "has editedArgs with a redaction placeholder in them");
  const parameters = declaredTools(agent).find((tool) => tool.name === lock.tool?.name)?.parameters;
  const violation = parameters && schemaViolation(parameters, edited);
  if (violation)
    throw invalidAnswer(lock, `has editedArgs that do not pass the tool's parameters: ${violation}`);
  return edited;
}

function invalidAnswer({ interrupt }: Lock, problem: string): RelayError {
  return new RelayError("invalid_resume", `The answer to ${quote(interrupt.id)} ${problem}.`, {
    details: { interruptId: interrupt.id },
    alert: "schema_failure",
  });
}
