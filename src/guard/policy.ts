import type { Agent } from "../config/agent.ts";
import type { Config } from "../config/config.ts";
import { RuleSet } from "./redaction/rule-set.ts";
import { CONTEXTUAL_RULES } from "./rules/contextual.ts";
import { CREDENTIAL_RULES } from "./rules/credentials.ts";
import { headerSecrets, ownSecretRules } from "./rules/own-secrets.ts";

/** Automata get faster as they are used, so runs with the same secrets share them. */
const REMEMBERED_RULE_SETS = 8;
const ruleSets = new Map<string, RuleSet>();

/** The rules for one run, whose agent is called with `headers`. */
export function rulesFor(config: Config, headers: Record<string, string>): RuleSet {
  const secrets = [...new Set([...configuredSecrets(config), ...headerSecrets(headers)])];
  const key = JSON.stringify(secrets);
  const rules =
    ruleSets.get(key) ??
    new RuleSet([...secrets.flatMap(ownSecretRules), ...CREDENTIAL_RULES, ...CONTEXTUAL_RULES]);
  ruleSets.delete(key);
  ruleSets.set(key, rules);
  for (const stale of [...ruleSets.keys()].slice(0, -REMEMBERED_RULE_SETS)) ruleSets.delete(stale);
  return rules;
}

function configuredSecrets({ auth, signingKey, agents }: Config): string[] {
  const fixedHeaders = ({ headers }: Agent): string[] =>
    typeof headers === "function" ? [] : headerSecrets(headers);
  return [
    ...auth.flatMap((entry) => entry.secret ?? []),
    ...signingKey.flatMap((key) => key.d ?? []),
    ...[...agents.values()].flatMap(fixedHeaders),
  ];
}
