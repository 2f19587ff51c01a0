import { RE2JS } from "re2js";
import type { GuardConfig, Place } from "../../config/guard.ts";
import { foldPattern } from "../redaction/folding.ts";
import type { Rule } from "../redaction/rule.ts";

/** An agent's own `patterns` for a place, and its `allow` list. */
export function configuredRules({ patterns, allow }: GuardConfig, place: Place): Rule[] {
  const added = patterns
    .filter(({ places }) => places.includes(place))
    .map(({ name, body, startsWord, endsWord }) => ({
      kind: name,
      body: foldPattern(body),
      ...(startsWord ? { lead: String.raw`\W` } : {}),
      ...(endsWord ? { followedBy: /\W/ } : {}),
    }));
  if (allow.length === 0) return added;
  const body = foldPattern(allow.map((literal) => RE2JS.quote(literal)).join("|"));
  return [...added, { kind: "allowed", exempts: true, lead: "[^A-Za-z0-9]", body, followedBy: /[^A-Za-z0-9]/ }];
}
