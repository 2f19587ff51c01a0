import { z } from "zod";
import { quote } from "../base/errors.ts";
import { isObject, type JsonObject } from "../base/json.ts";
import { schemaViolation } from "../base/json-schema.ts";
import type { Caller } from "./caller.ts";
import { exemptionFault } from "./exemptions.ts";
import { hook, jsonObject, name, names } from "./fields.ts";
import { DAY } from "./limits.ts";

const MAX_APPROVERS = 10;
const MAX_RECORDED_FIELDS = 20;

/** `properties` alone passes every value that lacks them, which would make any answer a yes. */
const answerForm = jsonObject.refine(
  (schema) => [{}, "any other answer"].every((other) => schemaViolation(schema, other) !== undefined),
  'passes {} or any text, so it would match nearly every answer; give it "type" and "required", or "enum"',
);

export type Exemption = JsonObject | ((args: JsonObject, caller: Caller) => boolean);

const exemption = z
  .custom<Exemption>(
    (given) => typeof given === "function" || isObject(given),
    "expected a JSON Schema or a function",
  )
  .superRefine((given, context) => {
    const message = typeof given === "function" ? undefined : exemptionFault(given);
    if (message) context.addIssue({ code: "custom", message });
  });

const approversSchema = z.strictObject({
  /** How many other people must say yes. Default 1. */
  count: z.int().min(1).max(MAX_APPROVERS).default(1),
  /** What each of them must have. An empty list lets anyone in the tenant see and decide the call. */
  scopes: z.array(name, "name the scopes that an approver needs, or give [] for anyone in the tenant"),
  /** How recent an approver's login must be. */
  maxAuthAgeSeconds: z.int().positive().optional(),
  /** How long they have. Default: a day. */
  expiresAfterMs: z
    .int()
    .positive()
    .max(30 * DAY)
    .default(DAY),
  /** What a stock client shows meanwhile. */
  notice: name.max(1000).default("Waiting for approval."),
});

const approvalRuleSchema = z
  .strictObject({
    tool: name.optional(),
    reason: name.optional(),
    scopes: names.default([]),
    maxAuthAgeSeconds: z.int().positive().optional(),
    /** Other people who must say yes after the thread's owner has. */
    approvers: approversSchema.optional(),
    /** Lifts `scopes`, `maxAuthAgeSeconds` and `approvers` for arguments that pass this schema or function. */
    unless: exemption.optional(),
    /** The arguments that a receipt keeps. */
    record: names.max(MAX_RECORDED_FIELDS).default([]),
    allowEdits: z.boolean().default(true),
    answerAs: z.enum(["resume", "result"]).default("resume"),
    yes: answerForm.optional(),
    no: answerForm.optional(),
    denied: hook<(payload: unknown) => boolean>().optional(),
  })
  .refine((rule) => rule.tool ?? rule.reason, { path: ["tool"], error: "give tool or reason" });

/** Beside a rule that is spelt right, a misspelt one with approvers would let the owner's yes pay alone. */
export const approvalRulesSchema = z.array(approvalRuleSchema).superRefine((rules, context) => {
  const loosely = (tool = ""): string => tool.toLowerCase().replace(/[\s_.-]/g, "");
  for (const [index, { tool, approvers }] of rules.entries()) {
    const twin =
      approvers && tool && rules.find((other) => other.tool !== tool && loosely(other.tool) === loosely(tool));
    if (twin)
      context.addIssue({
        code: "custom",
        path: [index, "tool"],
        message: `another rule spells it ${quote(twin.tool ?? "")}`,
      });
  }
});

export type ApprovalRule = z.output<typeof approvalRuleSchema>;

/** As a rule's `tool`, it names them all. */
export const EVERY_TOOL = "*";

export function namesTool(rule: ApprovalRule, tool: string): boolean {
  return rule.tool === tool || rule.tool === EVERY_TOOL;
}
