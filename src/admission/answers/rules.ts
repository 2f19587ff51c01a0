// Which approval rules apply to an interrupt, and what they demand of whoever answers it.
import { RelayError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { hasRepeatedKey } from "../../base/json-bounds.ts";
import { schemaViolation } from "../../base/json-schema.ts";
import { type ApprovalRule, namesTool } from "../../config/approvals.ts";
import { type Caller, missingScopes } from "../../config/caller.ts";
import type { Limits } from "../../config/limits.ts";
import type { Conversation } from "../../protocol/conversation.ts";
import { type DecidedCall, decidedCalls } from "../../protocol/decided-calls.ts";
import { type Lock, lockedCallIds, lockedTools, refusedCallIds } from "../../protocol/ledger.ts";
import { hasPlaceholder } from "../../protocol/placeholder.ts";
import type { ExpectedApprovers } from "../../wire/approvals.ts";
import type { ThreadView } from "../messages.ts";

/** Some decoders, such as Go's, take `Amount` for `amount`. */
function foldCase(key: string): string {
  return key.toUpperCase().toLowerCase();
}

export function namesInterrupt(rule: ApprovalRule, lock: Lock): boolean {
  return lockedTools(lock).some((tool) => namesTool(rule, tool)) || rule.reason === lock.interrupt.reason;
}

/** Whether a rule is about this one of an interrupt's calls. A rule for its reason is about them all. */
export function namesCall(rule: ApprovalRule, lock: Lock, { name }: DecidedCall): boolean {
  return namesTool(rule, name) || rule.reason === lock.interrupt.reason;
}

/** Whether the agent or the configuration says what the interrupt is about, so that the relay need not guess. */
function isKnown(lock: Lock, rules: ApprovalRule[]): boolean {
  return (lock.tool && !lock.inferred) || rules.some(({ reason }) => reason === lock.interrupt.reason);
}

/** An interrupt that could be about anything must satisfy every rule, whatever the relay takes it to be about. */
export function rulesFor(lock: Lock, rules: ApprovalRule[]): ApprovalRule[] {
  return isKnown(lock, rules) ? rules.filter((rule) => namesInterrupt(rule, lock)) : rules;
}

/**
 * Whether an interrupt that names no call could be about a waiting one that needs approvers. A rule for its reason
 * says which rights it takes, but must not be a way round other people. A call that was refused counts only if the
 * answer `holdsYes`, since the agent may be asking about it once more.
 */
export function mayConcernApprovers(
  lock: Lock,
  rules: ApprovalRule[],
  { conversation, ledger }: ThreadView,
  holdsYes = false,
): boolean {
  const withApprovers = rules.filter((rule) => rule.approvers && rule.reason !== lock.interrupt.reason);
  if (withApprovers.length === 0 || lockedTools(lock).length > 0) return false;
  const accountedFor = [
    ...ledger.cutOff,
    ...ledger.pendingCalls,
    ...ledger.locks.flatMap(lockedCallIds),
    ...(holdsYes ? [] : refusedCallIds(ledger)),
  ];
  return conversation.unansweredCalls.some(
    (call) =>
      !accountedFor.includes(call.id) && withApprovers.some((rule) => namesTool(rule, call.function.name)),
  );
}

/** Whether a rule's `unless` goes unasked, only because the relay had to guess the interrupt's call. */
export function skipsUnless(lock: Lock, rules: ApprovalRule[]): boolean {
  return !isKnown(lock, rules) && rules.some((rule) => rule.unless && namesInterrupt(rule, lock));
}

/**
 * Of the rules for an interrupt, those that no `unless` lifts. `calls` is undefined if the answer leaves their
 * arguments in doubt. No rule is lifted for a call that the relay only guessed, since it might be the wrong one.
 * With no `caller`, an `unless` that is a function is not asked, and lifts nothing.
 */
export function bindingRules(
  lock: Lock,
  rules: ApprovalRule[],
  calls: (DecidedCall | undefined)[] | undefined,
  caller: Caller | undefined,
): { binding: ApprovalRule[]; hookFailed: boolean } {
  if (!calls || !isKnown(lock, rules)) return { binding: rules, hookFailed: false };
  let hookFailed = false;
  const passes = ({ unless }: ApprovalRule, call: DecidedCall | undefined): boolean => {
    const args = call?.arguments;
    if (!unless || !call || !isObject(args)) return false;
    if (hasPlaceholder(JSON.stringify(args)) || hasRepeatedKey(call.text, foldCase)) return false;
    if (typeof unless !== "function") return schemaViolation(unless, args) === undefined;
    if (!caller) return false;
    const result = ask(() => unless(structuredClone(args), caller));
    hookFailed ||= typeof result !== "boolean";
    return result === true;
  };
  const isLifted = (rule: ApprovalRule): boolean => {
    const own = calls.filter((call) => !call || namesCall(rule, lock, call));
    return own.length > 0 && own.every((call) => passes(rule, call));
  };
  const binding = rules.filter((rule) => !rule.unless || !isLifted(rule));
  return { binding, hookFailed };
}

/** Who must agree after the owner, if the call is approved as it stands. It is shown, and decides nothing. */
export function expectedApprovers(
  lock: Lock,
  rules: ApprovalRule[],
  conversation: Conversation,
): ExpectedApprovers[] {
  const applying = rulesFor(lock, rules);
  if (lock.suppressed || !applying.some(({ approvers }) => approvers)) return [];
  const { binding } = bindingRules(lock, applying, decidedCalls(lock, {}, conversation), undefined);
  return binding.flatMap(({ approvers, unless }) =>
    approvers
      ? {
          count: approvers.count,
          scopes: approvers.scopes,
          ...(typeof unless === "function" && { mayBeExempt: true }),
        }
      : [],
  );
}

/** What one of a rule's functions returns, or undefined if it throws. */
export function ask(hook: () => unknown): unknown {
  try {
    const result = hook();
    // An async function's promise counts as no answer, and its failure must not go unhandled.
    if (result instanceof Promise) result.catch(() => {});
    return result;
  } catch {
    return undefined;
  }
}

export interface Rights {
  scopes: string[];
  maxAuthAgeSeconds?: number | undefined;
}

export interface RightsCheck {
  caller: Caller;
  limits: Limits;
  now: number;
}

/** Why the caller lacks some of these rights, if so. `details` go into the refusal. */
export function missingRights(
  needed: Rights[],
  { caller, limits, now }: RightsCheck,
  details: Record<string, string>,
): RelayError | undefined {
  const scopes = missingScopes(caller, [...new Set(needed.flatMap((rights) => rights.scopes))]);
  if (scopes.length > 0) {
    return new RelayError(
      "forbidden",
      `Approving needs the scope ${scopes.join(", ")}. Anyone may deny or cancel.`,
      { details: { ...details, scopes } },
    );
  }
  const maxAge = Math.min(...needed.flatMap((rights) => rights.maxAuthAgeSeconds ?? []));
  // A login in the future, as from a claim in milliseconds, would count as fresh for ever.
  const authTime = (caller.authTime ?? 0) > now / 1000 + limits.clockSkewSeconds ? undefined : caller.authTime;
  if (maxAge === Number.POSITIVE_INFINITY || (authTime !== undefined && now / 1000 - authTime <= maxAge))
    return undefined;
  const message =
    authTime === undefined
      ? "Approving needs a recent login, but the token has no login time in past seconds, so logging in again will not help. Have the identity provider add auth_time, or map it with identify()."
      : `Approving needs a login within the last ${maxAge} seconds. Log in again, then repeat the request.`;
  return new RelayError("step_up_required", message, {
    details: { ...details, maxAuthAgeSeconds: maxAge, retryable: authTime !== undefined },
    headers: { "WWW-Authenticate": `Bearer error="insufficient_user_authentication", max_age="${maxAge}"` },
  });
}
