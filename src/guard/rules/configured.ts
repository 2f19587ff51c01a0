import { RE2JS } from "re2js";
import type { GuardConfig } from "../../config/guard.ts";
import { foldPattern } from "../redaction/folding.ts";
import type { Rule } from "../redaction/rule.ts";

/** Some of an agent's own `patterns`, and its `allow` list. */
export function configuredRules(patterns: GuardConfig["patterns"], allow: readonly string[]): Rule[] {
  const added = patterns.map(({ name, body, startsWord, endsWord }) => ({
    kind: name,
    body: foldPattern(body),
    ...(startsWord ? { lead: String.raw`\W` } : {}),
    ...(endsWord ? { followedBy: /\W/ } : {}),
  }));
  if (allow.length === 0) return added;
  const body = foldPattern(allow.map((literal) => RE2JS.quote(literal)).join("|"));
  return [...added, { kind: "allowed", exempts: true, lead: "[^A-Za-z0-9]", body, followedBy: /[^A-Za-z0-9]/ }];
}
