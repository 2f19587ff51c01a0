import type { ResumeEntry } from "@ag-ui/core";
import { type AlertKind, quote, RelayError } from "../base/errors.ts";
import { isObject, type JsonObject, jsonEqual, member } from "../base/json.ts";
import { schemaViolation } from "../base/json-schema.ts";
import {
  type Agent,
  type ApprovalRule,
  declaredTools,
  EVERY_TOOL,
  isGated,
  namesTool,
} from "../config/agent.ts";
import { type Caller, missingScopes } from "../config/caller.ts";
import { parseArguments } from "../protocol/assertion.ts";
import { type Lock, type LockedCall, lockedCalls, lockedTools } from "../protocol/ledger.ts";
import { hasPlaceholder } from "../protocol/placeholder.ts";
import {
  decisionsIn,
  type Edit,
  editsIn,
  type Meaning,
  mergedEdits,
  readAnswer,
  restatesArguments,
} from "./answers.ts";

type Edits = (JsonObject | undefined)[];

export interface Answer {
  lock: Lock;
  /** `approved` is any answer that the agent may act on. Only one that is also `signed` is vouched for. */
  decision: "approved" | "denied" | "cancelled";
  signed?: boolean;
  isUnclear?: boolean;
  /** Overrides `decision` on whether the agent gets a cancel. A no that it might misread is sent as a cancel. */
  asCancel?: boolean;
  payload?: unknown;
  /** For each of the lock's calls, the arguments that the approval puts in place of its own. */
  edits?: Edits;
  alerts?: AlertKind[];
}

/** Decides what an answer means, and refuses an approval that the caller may not give. */
export function judgeAnswer(lock: Lock, entry: ResumeEntry, agent: Agent, caller: Caller, now: number): Answer {
  if (entry.status === "cancelled" || lock.suppressed) return { lock, decision: "cancelled" };
  const { payload } = entry;
  const schema = lock.interrupt.responseSchema;
  const violation = schema && schemaViolation(schema, payload);
  if (violation) throw invalidAnswer(lock, `does not pass its responseSchema: ${violation}`);

  const rules = rulesFor(lock, agent.approvals);
  const meaning = meaningUnder(lock, rules, payload);
  if (meaning === "plain no") return { lock, decision: "denied", payload: withoutEdits(payload) };
  const refusal = missingRights(lock, rules, agent, caller, now);
  if (meaning === "no") {
    // "no" is truthy, and AG-UI takes a null for no payload, which is a yes.
    if (refusal || payload === null) return { lock, decision: "denied", asCancel: true };
    const kept = withoutEdits(payload);
    editedArguments(lock, kept, rules, agent);
    return { lock, decision: "denied", payload: kept };
  }
  if (refusal) throw refusal;
  const decisions = decisionsIn(payload);
  if (lock.batch && decisions && decisions.length !== lock.batch.length)
    throw invalidAnswer(lock, `must have one decision for each of its ${lock.batch.length} calls`);
  const edits = editedArguments(lock, payload, rules, agent);
  if (!edits) return { lock, decision: "approved", payload, signed: false, isUnclear: true };
  const isPlain = !hasUnknownEdit(lock, payload, edits, rules);
  return { lock, decision: "approved", payload, edits, ...vouch(lock, isPlain ? meaning : "unclear", agent) };
}

/** An answer that says `{amount: 1}`, under any key, does not approve a call whose amount is 5. */
function hasUnknownEdit(lock: Lock, payload: unknown, edits: Edits, rules: ApprovalRule[]): boolean {
  const ownKeys = rules.flatMap(({ yes }) => (isObject(yes?.properties) ? Object.keys(yes.properties) : []));
  const decisions = lock.batch && decisionsIn(payload);
  return lockedCalls(lock).some(({ tool }, index) => {
    const call = tool && { name: tool.name, arguments: edits[index] ?? parseArguments(tool.arguments) };
    return call && restatesArguments(decisions ? decisions[index] : payload, call, ownKeys);
  });
}

/** Whether the relay signs an answer that is not a no, and what the operator should hear of it. */
function vouch(lock: Lock, meaning: Meaning, agent: Agent): Pick<Answer, "signed" | "isUnclear" | "alerts"> {
  const { approvals, strictApprovals } = agent;
  const isUnclear = meaning === "unclear";
  const isNamed = lock.withheld || approvals.some((rule) => namesInterrupt(rule, lock));
  if (isUnclear && strictApprovals) {
    if (isNamed) throw unclearAnswer(lock);
    // The answer to an ordinary question, such as a date or a name.
    return { signed: false, isUnclear };
  }
  const isUnruled =
    approvals.length > 0 &&
    (!isNamed || missesToolRules(lock, approvals)) &&
    !approvals.some(({ tool }) => tool === EVERY_TOOL);
  const alerts: AlertKind[] = [];
  if (isUnclear) alerts.push("unclear_answer");
  if (isUnruled) alerts.push("unruled_interrupt");
  return { signed: !(isUnruled && strictApprovals), isUnclear, alerts };
}

/** A framework gives all its interrupts one reason, so a rule for that reason would hide a misspelt tool. */
function missesToolRules(lock: Lock, rules: ApprovalRule[]): boolean {
  if (!lock.inferred || rules.every(({ tool }) => tool === undefined)) return false;
  return !lockedTools(lock).some((tool) => rules.some((rule) => namesTool(rule, tool)));
}

/** A denial needs no rights, so it must not carry arguments. */
function withoutEdits(payload: unknown): unknown {
  return isObject(payload)
    ? Object.fromEntries(Object.entries(payload).filter(([key]) => key !== "editedArgs"))
    : payload;
}

function namesInterrupt(rule: ApprovalRule, lock: Lock): boolean {
  return lockedTools(lock).some((tool) => namesTool(rule, tool)) || rule.reason === lock.interrupt.reason;
}

/** An interrupt that could be about anything must satisfy every rule, whatever the relay takes it to be about. */
function rulesFor(lock: Lock, rules: ApprovalRule[]): ApprovalRule[] {
  const isKnown = (lock.tool && !lock.inferred) || rules.some(({ reason }) => reason === lock.interrupt.reason);
  return isKnown ? rules.filter((rule) => namesInterrupt(rule, lock)) : rules;
}

/** A plain no is one that the agent is known to read as a no, so anyone may send it. */
function meaningUnder(lock: Lock, rules: ApprovalRule[], payload: unknown): Meaning | "plain no" {
  const { meaning, holdsYes } = readAnswer(payload);
  const passes = (schema: JsonObject | undefined): boolean =>
    schema !== undefined && schemaViolation(schema, payload) === undefined;
  const isStandardNo = !holdsYes && (payload === false || member(payload, "approved") === false);
  const isPlainNo = (rule: ApprovalRule): boolean =>
    (rule.denied ? asksHook(rule.denied, payload) : isStandardNo) || (!holdsYes && passes(rule.no));
  const plain = rules.map(isPlainNo);
  if (payload !== null && (rules.length > 0 ? !plain.includes(false) : isStandardNo)) return "plain no";
  if (meaning === "no" || plain.includes(true) || rules.some((rule) => passes(rule.no))) return "no";
  // An answer that counts as a yes for one tool must not approve another.
  const own = lockedTools(lock).length > 0 ? rules.filter((rule) => namesInterrupt(rule, lock)) : rules;
  return own.some((rule) => passes(rule.yes)) ? "yes" : meaning;
}

function asksHook(denied: (payload: unknown) => boolean, payload: unknown): boolean {
  try {
    return denied(payload) === true;
  } catch {
    return false;
  }
}

function missingRights(
  lock: Lock,
  rules: ApprovalRule[],
  agent: Agent,
  caller: Caller,
  now: number,
): RelayError | undefined {
  const interruptId = lock.interrupt.id;
  const scopes = missingScopes(caller, [...new Set(rules.flatMap((rule) => rule.scopes))]);
  if (scopes.length > 0) {
    return new RelayError(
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
    return undefined;
  const message =
    authTime === undefined
      ? "Approving needs a recent login, but the token has no login time in past seconds, so logging in again will not help. Have the identity provider add auth_time, or map it with identify()."
      : `Approving needs a login within the last ${maxAge} seconds. Log in again, then repeat the request.`;
  return new RelayError("step_up_required", message, {
    details: { interruptId, maxAuthAgeSeconds: maxAge, retryable: authTime !== undefined },
    headers: { "WWW-Authenticate": `Bearer error="insufficient_user_authentication", max_age="${maxAge}"` },
  });
}

/** Returns nothing if an edit cannot be signed, though no rule stands in its way. */
function editedArguments(lock: Lock, payload: unknown, rules: ApprovalRule[], agent: Agent): Edits | undefined {
  const calls = lockedCalls(lock);
  const parts = lock.batch ? (decisionsIn(payload) ?? []) : [payload];
  const edits = calls.map((_, index) => editsIn(parts[index]));
  if (edits.flat().length < editsIn(payload).length)
    throw invalidAnswer(lock, "has an edit outside its decisions, so it could be for any of the calls");
  if (lock.tool && lock.interrupt.metadata?.agent_framework)
    edits[0]?.push(...mergedEdits(payload, parseArguments(lock.tool.arguments)));
  const isOpaque = ({ tool }: LockedCall, edit: Edit): boolean =>
    tool !== undefined &&
    edit.key !== "editedArgs" &&
    (!isObject(edit.arguments) || (edit.tool ?? tool.name) !== tool.name);
  const isFree =
    rules.length === 0 && !edits.flat().some(({ tool }) => typeof tool === "string" && isGated(agent, tool));
  if (isFree && calls.some((call, index) => edits[index]?.some((edit) => isOpaque(call, edit))))
    return undefined;
  return calls.map((call, index) => {
    const [first, ...others] = (edits[index] ?? [])
      .map((edit) => checkEdit(lock, call, edit, rules, agent))
      .filter((edited) => edited !== undefined);
    if (call.tool && others.some((other) => !jsonEqual(other, first)))
      throw invalidAnswer(lock, "edits one call in two ways");
    return first;
  });
}

/** Returns the new arguments, or nothing if they are the call's own. */
function checkEdit(
  lock: Lock,
  { tool }: LockedCall,
  edit: Edit,
  rules: ApprovalRule[],
  agent: Agent,
): JsonObject | undefined {
  const edited = edit.arguments;
  const key = edit.key === "editedArgs" ? edit.key : `arguments in ${quote(edit.key)}`;
  if (edit.mayBeUnchanged && tool && jsonEqual(edited, parseArguments(tool.arguments))) return undefined;
  // The rights were checked for this tool alone.
  if (tool && (edit.tool ?? tool.name) !== tool.name)
    throw invalidAnswer(lock, "edits the call into another tool's");
  if (rules.some((rule) => !rule.allowEdits))
    throw invalidAnswer(lock, `has ${key}, which its approval rule forbids`);
  if (!isObject(edited)) {
    // With no call in question, only AG-UI's own key is sure to mean arguments.
    if (!tool && key !== "editedArgs") return undefined;
    throw invalidAnswer(lock, `has ${key} that are not an object`);
  }
  if (hasPlaceholder(JSON.stringify(edited)))
    throw invalidAnswer(lock, `has ${key} with a redaction placeholder in them`);
  const parameters = declaredTools(agent).find(({ name }) => name === tool?.name)?.parameters;
  const violation = parameters && schemaViolation(parameters, edited);
  if (violation) throw invalidAnswer(lock, `has ${key} that do not pass the tool's parameters: ${violation}`);
  return edited;
}

function unclearAnswer(lock: Lock): RelayError {
  const problem = `is neither a yes nor a no. Approve with true, "yes", {"approved": true} or {"decisions": [{"type": "approve"}]}; refuse with false, {"approved": false} or the status "cancelled". An approval rule's yes and no can add other forms`;
  return invalidAnswer(lock, problem, "unclear_answer");
}

function invalidAnswer({ interrupt }: Lock, problem: string, alert: AlertKind = "schema_failure"): RelayError {
  return new RelayError("invalid_resume", `The answer to ${quote(interrupt.id)} ${problem}.`, {
    details: { interruptId: interrupt.id },
    alert,
  });
}
