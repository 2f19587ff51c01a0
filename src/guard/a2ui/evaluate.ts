import { isObject, type JsonObject } from "../../base/json.ts";
import { refuse } from "../../protocol/a2ui/refusal.ts";
import type { Budget } from "./budget.ts";
import { MAX_EXPRESSION_DEPTH, parseFormatString } from "./format-string.ts";
import { dynamicField } from "./properties.ts";
import { HOLE, innerUse, type Use } from "./uses.ts";

/** The strings that an expression may come to, and whether user input shapes them. */
export interface Outcome {
  texts: string[];
  typed: boolean;
}

export interface Environment {
  budget: Budget;
  read(path: string): Outcome;
  judge(outcome: Outcome, use: Use): void;
  /** Has all that lies under a path judged, for a function that is handed a whole list or object. */
  bind(path: string, use: Use): void;
  checkCatalog(id: unknown): void;
}

const MAX_OUTCOMES = 256;

/** These print nothing of their arguments but digits and truth values. */
const OPAQUE_FUNCTIONS = /^(required|regex|length|numeric|email|and|or|not|formatNumber|@index)$/;
/** These print parts of their arguments, changed in ways that depend on the locale. */
const FORMATTERS = /^(formatDate|formatCurrency|capitalize)$/;

/** Resolves a value as a renderer would, and judges the arguments of the calls in it on the way. */
export function evaluate(value: unknown, environment: Environment, depth = 0): Outcome {
  environment.budget.spend();
  if (depth > MAX_EXPRESSION_DEPTH) refuse("too_complex");
  if (typeof value !== "object" || value === null) return { texts: [String(value ?? "")], typed: false };
  if (isObject(value)) {
    const path = dynamicField(value, "path");
    if (path !== undefined) return environment.read(path);
    const name = dynamicField(value, "call");
    if (name !== undefined) return evaluateCall(name, value, environment, depth + 1);
  }
  const members = Object.entries(value).flat();
  const outcomes = members.map((member) => evaluate(member, environment, depth + 1));
  for (const outcome of outcomes) environment.judge(outcome, "textPart");
  return { texts: [`[${HOLE}]`], typed: anyTyped(outcomes) };
}

function evaluateCall(name: string, call: JsonObject, environment: Environment, depth: number): Outcome {
  environment.checkCatalog(call.catalogId);
  const given = call.args ?? {};
  if (!isObject(given)) refuse("malformed");
  const args = new Map(Object.entries(given).map(([key, arg]) => [key, evaluate(arg, environment, depth)]));
  const typed = anyTyped([...args.values()]);
  // A call that fails in the renderer comes to nothing, so "" is always among the outcomes.
  if (name === "formatString") {
    const templates = args.get("value")?.texts ?? [];
    if (typed) refuse("user_input_url");
    const outcomes = templates.map((template) => interpolate(template, environment, depth));
    return { texts: distinct(["", ...outcomes.flatMap(({ texts }) => texts)]), typed: anyTyped(outcomes) };
  }
  if (name === "pluralize") {
    args.delete("value");
    return { texts: distinct(["", ...[...args.values()].flatMap(({ texts }) => texts)]), typed };
  }
  for (const [key, outcome] of args) {
    const use = argumentUse(name, key);
    environment.judge(outcome, use);
    judgeInside(given[key], use, environment, depth);
  }
  return { texts: [HOLE], typed };
}

function argumentUse(name: string, key: string): Use {
  if (name === "openUrl") return "action";
  if (name === "regex" && key === "pattern") return "pattern";
  if (OPAQUE_FUNCTIONS.test(name)) return "inert";
  return FORMATTERS.test(name) ? "textPart" : innerUse("unknown", key);
}

/** A custom function may load a URL from anywhere in the lists and objects that it is given. */
function judgeInside(value: unknown, use: Use, environment: Environment, depth: number): void {
  if (use !== "unknown" || typeof value !== "object" || value === null) return;
  if (isObject(value)) {
    const path = dynamicField(value, "path");
    if (path !== undefined) environment.bind(path, use);
    if (path !== undefined || dynamicField(value, "call") !== undefined) return;
  }
  for (const [key, member] of Object.entries(value)) {
    environment.judge(evaluate(member, environment, depth + 1), innerUse(use, key));
    judgeInside(member, innerUse(use, key), environment, depth + 1);
  }
}

function interpolate(template: string, environment: Environment, depth: number): Outcome {
  environment.budget.spend(template.length);
  // The unknown part of a template could be any expression.
  if (template.includes(HOLE)) refuse("too_complex");
  let texts = [""];
  let typed = false;
  for (const part of parseFormatString(template)) {
    const outcome = evaluate(part, environment, depth);
    if (texts.length * outcome.texts.length > MAX_OUTCOMES) refuse("too_complex");
    typed ||= outcome.typed;
    texts = texts.flatMap((start) =>
      outcome.texts.map((end) => {
        environment.budget.spend(end.length);
        return start + end;
      }),
    );
  }
  for (const text of texts) environment.budget.spend(text.length);
  return { texts, typed };
}

function distinct(texts: string[]): string[] {
  return texts.length > MAX_OUTCOMES ? refuse("too_complex") : [...new Set(texts)];
}

function anyTyped(outcomes: readonly Outcome[]): boolean {
  return outcomes.some((outcome) => outcome.typed);
}
