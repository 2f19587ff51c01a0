import type { Agent } from "../config/agent.ts";
import type { Config } from "../config/config.ts";
import { appliesAt, type Family, type GuardConfig, type Place } from "../config/guard.ts";
import type { Rule } from "./redaction/rule.ts";
import { RuleSet } from "./redaction/rule-set.ts";
import { SENSITIVE_KIND } from "./redaction/sensitive-keys.ts";
import { SPACED_ROW_RULES } from "./rules/columns.ts";
import { configuredRules } from "./rules/configured.ts";
import { EMAIL_RULES, PHONE_RULES } from "./rules/contact.ts";
import { CONTEXTUAL_RULES } from "./rules/contextual.ts";
import { CREDENTIAL_RULES } from "./rules/credentials.ts";
import { CARD_RULES, IBAN_RULES, SSN_RULES } from "./rules/financial.ts";
import { PATH_RULES, PRIVATE_ADDRESS_RULES, STACK_TRACE_RULES } from "./rules/infrastructure.ts";
import { LONG_NUMBER_RULES } from "./rules/long-numbers.ts";
import { headerSecrets, ownSecretRules } from "./rules/own-secrets.ts";
import { SIGNATURE_RULES, sparingSignedUrls } from "./rules/signed-urls.ts";
import { FILED_CARD_RULES, TYPED_CARD_RULES } from "./rules/typed-cards.ts";

type NamedRules = [name: string, rules: readonly Rule[]];

export const RULES_BY_FAMILY: [Family, readonly Rule[]][] = [
  ["credentials", [...CREDENTIAL_RULES, ...CONTEXTUAL_RULES, ...SIGNATURE_RULES]],
  ["cards", [...CARD_RULES, ...LONG_NUMBER_RULES]],
  ["ssns", SSN_RULES],
  ["ibans", IBAN_RULES],
  ["emails", EMAIL_RULES],
  ["phones", [...PHONE_RULES, ...LONG_NUMBER_RULES]],
  ["privateAddresses", PRIVATE_ADDRESS_RULES],
  ["paths", PATH_RULES],
  ["stackTraces", STACK_TRACE_RULES],
];

/** Automata get faster as they are used, so places and runs with the same rules share them. */
const REMEMBERED_RULE_SETS = 12;
const ruleSets = new Map<string, RuleSet>();

export function rulesAt({ guard }: Agent, place: Place, secrets: readonly string[]): RuleSet {
  const families = RULES_BY_FAMILY.filter(([family]) => appliesAt(guard, family, place));
  const patterns = guard.patterns.filter(({ places }) => places.includes(place));
  return ruleSetOf(guard, families, patterns, secrets);
}

/** The rules that `guard.input` names. */
export function inputRules(guard: GuardConfig, names: readonly string[], source: "text" | "file"): RuleSet {
  const families: NamedRules[] = RULES_BY_FAMILY.filter(([family]) => names.includes(family));
  if (names.includes("cards"))
    families.push([
      `cards in a ${source}`,
      [...SPACED_ROW_RULES, ...(source === "file" ? FILED_CARD_RULES : TYPED_CARD_RULES)],
    ]);
  const patterns = guard.patterns.filter(({ name }) => names.includes(name));
  return ruleSetOf(guard, families, patterns, []);
}

/** Which of these rules, as the configuration names them, hides that kind of value. */
export function ruleOfKind(kind: string, names: readonly string[]): string {
  if (names.includes(kind)) return kind;
  if (kind === SENSITIVE_KIND) return "sensitiveKeys";
  const hides = ([family, rules]: NamedRules): boolean =>
    names.includes(family) && rules.some((rule) => rule.kind === kind);
  return RULES_BY_FAMILY.find(hides)?.[0] ?? kind;
}

function ruleSetOf(
  guard: GuardConfig,
  families: NamedRules[],
  patterns: GuardConfig["patterns"],
  secrets: readonly string[],
): RuleSet {
  const configured = configuredRules(patterns, guard.allow);
  const hosts = [...(guard.links ?? []), ...guard.media];
  const key = JSON.stringify([families.map(([family]) => family), configured, secrets, hosts]);
  const rules =
    ruleSets.get(key) ??
    new RuleSet([
      ...secrets.flatMap(ownSecretRules),
      ...new Set(families.flatMap(([, own]) => sparingSignedUrls(own, hosts))),
      ...configured,
    ]);
  ruleSets.delete(key);
  ruleSets.set(key, rules);
  for (const stale of [...ruleSets.keys()].slice(0, -REMEMBERED_RULE_SETS)) ruleSets.delete(stale);
  return rules;
}

/** The relay's own secrets, for a run whose agent is called with `headers`. No setting reveals these. */
export function ownSecrets({ auth, signingKey, agents }: Config, headers: Record<string, string>): string[] {
  const fixedHeaders = [...agents.values()].flatMap((agent) =>
    typeof agent.headers === "function" ? [] : [agent.headers],
  );
  return [
    ...new Set([
      ...auth.flatMap((entry) => entry.secret ?? []),
      ...signingKey.flatMap((key) => key.d ?? []),
      ...[...fixedHeaders, headers].flatMap(headerSecrets),
    ]),
  ];
}
