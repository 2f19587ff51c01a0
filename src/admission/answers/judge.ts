// Whether the caller may give an answer, whether the relay signs it, and whether approvers must agree. meaning.ts reads
// its payload, and rules.ts says which rules apply.
import type { ResumeEntry } from "@ag-ui/core";
import { type AlertKind, quote, RelayError } from "../../base/errors.ts";
import { isObject, type JsonObject, jsonEqual, member } from "../../base/json.ts";
import { hasRepeatedKey } from "../../base/json-bounds.ts";
import { schemaViolation } from "../../base/json-schema.ts";
import { type Agent, declaredTools, isGated } from "../../config/agent.ts";
import { type ApprovalRule, EVERY_TOOL, namesTool } from "../../config/approvals.ts";
import type { Caller } from "../../config/caller.ts";
import { parseArguments } from "../../protocol/assertion.ts";
import { type DecidedCall, decidedCalls, mayIgnoreEdits } from "../../protocol/decided-calls.ts";
import { type Lock, type LockedCall, lockedCalls, lockedTools } from "../../protocol/ledger.ts";
import { hasPlaceholder } from "../../protocol/placeholder.ts";
import type { StoredAnswer, Verdict } from "../../protocol/stored-answers.ts";
import type { ThreadView } from "../messages.ts";
import {
  decisionsIn,
  type Edit,
  editsIn,
  isBare,
  type Meaning,
  mergedEdits,
  readAnswer,
  restatesArguments,
} from "./meaning.ts";
import {
  ask,
  bindingRules,
  mayConcernApprovers,
  missingRights,
  namesInterrupt,
  rulesFor,
  skipsUnless,
} from "./rules.ts";

type Edits = (JsonObject | undefined)[];

/** A lock's answer, as a run takes it to the agent. */
export interface Answer extends Verdict {
  lock: Lock;
}

/** The same, with what the thread's records keep of how it came about. */
export interface SettledAnswer extends Answer {
  stored: StoredAnswer;
}

export interface Judging extends ThreadView {
  agent: Agent;
  caller: Caller;
  now: number;
}

export interface Judgement {
  verdict: Verdict;
  /** The approvers who must agree before the verdict holds. */
  approvers: NonNullable<ApprovalRule["approvers"]>[];
}

/** Decides what an answer means, and refuses an approval that the caller may not give. */
export function judgeAnswer(lock: Lock, entry: ResumeEntry, judging: Judging): Judgement {
  const { agent, caller, conversation, now } = judging;
  if (entry.status === "cancelled" || lock.suppressed)
    return { verdict: { decision: "cancelled" }, approvers: [] };
  const { payload } = entry;
  const schema = lock.interrupt.responseSchema;
  const violation = schema && schemaViolation(schema, payload);
  if (violation) throw invalidAnswer(lock, `does not pass its responseSchema: ${violation}`);

  const rules = rulesFor(lock, agent.approvals);
  const meaning = meaningUnder(lock, rules, payload);
  const isAsShown = meansCallAsShown(entry);
  if (meaning === "plain no")
    return { verdict: { decision: "denied", payload: withoutEdits(payload) }, approvers: [] };
  // A form's defaults can put an edit in a no. It goes as a cancel, in case the agent would act on that edit.
  if (meaning === "no" && isAsShown && changeIn(lock, payload, rules))
    return { verdict: { decision: "denied", asCancel: true }, approvers: [] };
  if (meaning === "no") return { verdict: judgeOtherNo(lock, payload, rules, judging), approvers: [] };
  if (isAsShown) requireAsShown(lock, payload, meaning, rules);

  const requireRights = (needed: ApprovalRule[]): void => {
    const refusal = missingRights(
      needed,
      { caller, limits: agent.limits, now },
      { interruptId: lock.interrupt.id },
    );
    if (refusal) throw refusal;
  };
  requireRights(rules.filter(({ unless }) => !unless));
  const verdict = judgeApproval(lock, payload, meaning, rules, agent);
  const calls = decidedCalls(lock, verdict, conversation);
  const possible = mayIgnoreEdits(lock, verdict) ? [...calls, ...decidedCalls(lock, {}, conversation)] : calls;
  // An answer that is not understood may hold an edit that is not understood either.
  const { binding, hookFailed } = bindingRules(lock, rules, verdict.isUnclear ? undefined : possible, caller);
  requireRights(binding);
  const holdsYes = meaning === "yes" || readAnswer(payload).holdsYes;
  if (mayConcernApprovers(lock, agent.approvals, judging, holdsYes)) throw nothingToShow(lock, "");
  const withApprovers = binding.filter((rule) => rule.approvers);
  if (withApprovers.length > 0) requireShowable(lock, verdict, possible, withApprovers);
  if (hookFailed) verdict.alerts = [...(verdict.alerts ?? []), "unless_failed"];
  if (withApprovers.length > 0 && skipsUnless(lock, rules))
    verdict.alerts = [...(verdict.alerts ?? []), "unless_skipped"];
  return { verdict, approvers: withApprovers.flatMap(({ approvers }) => approvers ?? []) };
}

/** The agent writes the form, so a field's default can be an edit that the user never meant. */
function meansCallAsShown({ metadata }: ResumeEntry): boolean {
  return (member(member(metadata, "relay"), "allowEdits") ?? true) !== true;
}

function requireAsShown(lock: Lock, payload: unknown, meaning: Meaning, rules: ApprovalRule[]): void {
  // The interrupt may be an ordinary question that only stands near the call. Its answer signs no call.
  const isQuestion = lock.inferred && meaning === "unclear";
  const change = isQuestion ? editIn(lock, payload) : changeIn(lock, payload, rules);
  if (change) throw invalidAnswer(lock, `is for the call as shown, but ${change} would change that call`);
}

/** Names what in an answer would change a call, whether or not it is an edit in a known form. */
function changeIn(lock: Lock, payload: unknown, rules: ApprovalRule[]): string | undefined {
  const restates = hasUnknownEdit(lock, payload, [], rules);
  return editIn(lock, payload) ?? (restates ? "another value for one of its arguments" : undefined);
}

function editIn(lock: Lock, payload: unknown): string | undefined {
  const edits = editsByCall(lock, payload);
  const changes = lockedCalls(lock).flatMap(
    (call, index) => edits[index]?.filter((edit) => !isUnchanged(call, edit)) ?? [],
  );
  const [edit] = edits.flat().length < editsIn(payload).length ? editsIn(payload) : changes;
  return edit && `its field ${quote(edit.key)}`;
}

/** Approvers must see exactly what they agree to. A question is shown to them only if their rule is about it. */
function requireShowable(
  lock: Lock,
  { isUnclear, payload }: Verdict,
  calls: (DecidedCall | undefined)[],
  rules: ApprovalRule[],
): void {
  const { reason } = lock.interrupt;
  const hasCalls = lockedTools(lock).length > 0;
  const isAboutQuestion = !hasCalls && rules.every((rule) => rule.reason === reason);
  if (isUnclear && (hasCalls || isAboutQuestion)) throw unclearAnswer(lock);
  if (isAboutQuestion && !isBare(payload))
    throw invalidAnswer(
      lock,
      'says more than yes, and its approvers see only the question. Send true or {"approved": true}',
    );
  if (!isAboutQuestion && calls.includes(undefined))
    throw nothingToShow(lock, `, or add an approval rule for the reason ${quote(reason)}`);
  if (calls.some((call) => call && hasRepeatedKey(call.text)))
    throw invalidAnswer(
      lock,
      "approves arguments that give one key twice, which its approvers could misread. Deny it",
    );
}

function nothingToShow({ interrupt: { id } }: Lock, otherCure: string): RelayError {
  return new RelayError(
    "forbidden",
    `The interrupt ${quote(id)} names no call, so it could be about one that needs approvers, and they would have nothing to see. It can be denied or cancelled. Have the agent set toolCallId${otherCure}.`,
    { details: { interruptId: id }, alert: "untied_interrupt" },
  );
}

/**
 * A no in a form that the agent might misread as a yes. Its payload is passed on only if the caller could have approved
 * alone. Otherwise the agent gets a cancel.
 */
function judgeOtherNo(lock: Lock, payload: unknown, rules: ApprovalRule[], judging: Judging): Verdict {
  const { agent, caller, conversation, now } = judging;
  const kept = withoutEdits(payload);
  const isUnedited = editsIn(kept).length === 0 && !hasUnknownEdit(lock, kept, [], rules);
  const { binding } = bindingRules(
    lock,
    rules,
    isUnedited ? decidedCalls(lock, {}, conversation) : undefined,
    caller,
  );
  const isEnough =
    !binding.some(({ approvers }) => approvers) &&
    !mayConcernApprovers(lock, agent.approvals, judging) &&
    !missingRights(binding, { caller, limits: agent.limits, now }, {});
  // "no" is truthy, and AG-UI takes a null for no payload, which is a yes.
  if (!isEnough || payload === null) return { decision: "denied", asCancel: true };
  // It throws for an edit that a yes could not have made.
  editedArguments(lock, kept, rules, agent);
  return { decision: "denied", payload: kept };
}

function judgeApproval(
  lock: Lock,
  payload: unknown,
  meaning: Meaning,
  rules: ApprovalRule[],
  agent: Agent,
): Verdict {
  const decisions = decisionsIn(payload);
  if (lock.batch && decisions && decisions.length !== lock.batch.length)
    throw invalidAnswer(lock, `must have one decision for each of its ${lock.batch.length} calls`);
  const edits = editedArguments(lock, payload, rules, agent);
  if (!edits) return { decision: "approved", payload, signed: false, isUnclear: true };
  const isPlain = !hasUnknownEdit(lock, payload, edits, rules);
  return { decision: "approved", payload, edits, ...vouch(lock, isPlain ? meaning : "unclear", agent) };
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
function vouch(lock: Lock, meaning: Meaning, agent: Agent): Pick<Verdict, "signed" | "isUnclear" | "alerts"> {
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

/** A plain no is one that the agent is known to read as a no, so anyone may send it. */
function meaningUnder(lock: Lock, rules: ApprovalRule[], payload: unknown): Meaning | "plain no" {
  const { meaning, holdsYes } = readAnswer(payload);
  const passes = (schema: JsonObject | undefined): boolean =>
    schema !== undefined && schemaViolation(schema, payload) === undefined;
  const isStandardNo = !holdsYes && (payload === false || member(payload, "approved") === false);
  const isPlainNo = (rule: ApprovalRule): boolean =>
    (rule.denied ? ask(() => rule.denied?.(payload)) === true : isStandardNo) || (!holdsYes && passes(rule.no));
  const plain = rules.map(isPlainNo);
  if (payload !== null && (rules.length > 0 ? !plain.includes(false) : isStandardNo)) return "plain no";
  if (meaning === "no" || plain.includes(true) || rules.some((rule) => passes(rule.no))) return "no";
  // An answer that counts as a yes for one tool must not approve another.
  const own = lockedTools(lock).length > 0 ? rules.filter((rule) => namesInterrupt(rule, lock)) : rules;
  return own.some((rule) => passes(rule.yes)) ? "yes" : meaning;
}

function editsByCall(lock: Lock, payload: unknown): Edit[][] {
  const parts = lock.batch ? (decisionsIn(payload) ?? []) : [payload];
  const edits = lockedCalls(lock).map((_, index) => editsIn(parts[index]));
  if (lock.tool && lock.interrupt.metadata?.agent_framework)
    edits[0]?.push(...mergedEdits(payload, parseArguments(lock.tool.arguments)));
  return edits;
}

function isUnchanged({ tool }: LockedCall, edit: Edit): boolean {
  return Boolean(edit.mayBeUnchanged && tool && jsonEqual(edit.arguments, parseArguments(tool.arguments)));
}

/** The new arguments of each call. Undefined if no rule applies and an edit cannot be read, so that it goes unsigned. */
function editedArguments(lock: Lock, payload: unknown, rules: ApprovalRule[], agent: Agent): Edits | undefined {
  const calls = lockedCalls(lock);
  const edits = editsByCall(lock, payload);
  if (edits.flat().length < editsIn(payload).length)
    throw invalidAnswer(lock, "has an edit outside its decisions, so it could be for any of the calls");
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
  call: LockedCall,
  edit: Edit,
  rules: ApprovalRule[],
  agent: Agent,
): JsonObject | undefined {
  const { tool } = call;
  const edited = edit.arguments;
  const key = edit.key === "editedArgs" ? edit.key : `arguments in ${quote(edit.key)}`;
  if (isUnchanged(call, edit)) return undefined;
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
