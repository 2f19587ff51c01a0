// Settings that are valid, and sometimes right, but that give up a protection.
import { member } from "../../base/json.ts";
import type { Agent } from "../../config/agent.ts";
import { isAmbient } from "../../config/auth.ts";
import type { Config } from "../../config/config.ts";
import { appliesAt } from "../../config/guard.ts";
import { shadowsButForHooks, UNSHADOW } from "../../config/shadowing.ts";
import { type Finding, ok, warn } from "../report.ts";

/** What was found, and its cure. */
type Risk = [string, string];

/** `given` is the configuration as it was written, which shows what was left to a default. */
export function checkRisks(config: Config, given: unknown): Finding[] {
  const risks = [
    ...authRisks(config),
    ...[...config.agents.values()].flatMap((agent) => [...agentRisks(agent)]),
  ];
  if (config.auditErrorMessages)
    risks.push(["auditErrorMessages lets logs quote users.", "Turn it off once you have found the fault."]);
  return [checkEdition(config, given), ...risks.map(([found, cure]) => warn("Risk", found, cure))];
}

function checkEdition({ edition }: Config, given: unknown): Finding {
  if (member(given, "edition") !== undefined) return ok("Edition", `${edition}.`);
  return warn(
    "Edition",
    "None is named, so the defaults are edition 1's.",
    "Set edition, or the variable EDITION, to 2, or to 1 to stay. docs/upgrading.md says what 2 changes.",
  );
}

function* authRisks({ auth, origins }: Config): Iterable<Risk> {
  for (const [index, entry] of auth.entries()) {
    const path = `auth.${index}`;
    if (!entry.audience && Object.keys(entry.require).length === 0)
      yield [
        `${path} accepts any token of its issuer that has no azp.`,
        "Add audience or require, unless the issuer serves only your app.",
      ];
    if (isAmbient(entry) && origins.length === 0)
      yield [
        `${path} takes its token from a cookie or a header, and with no origins it can only read.`,
        "List your app in origins.",
      ];
    const first = auth.slice(0, index).findIndex((earlier) => shadowsButForHooks(earlier, entry));
    if (first !== -1)
      yield [
        `auth.${first} comes before ${path}, and takes its tokens unless identify tells them apart.`,
        `${UNSHADOW}.`,
      ];
  }
}

function* agentRisks(agent: Agent): Iterable<Risk> {
  const path = `agents.${agent.key}`;
  if (agent.approvals.length > 0 && !agent.strictApprovals)
    yield [
      `${path} has approvals without strictApprovals, so an unclear answer is signed.`,
      "Turn it on, as edition 2 does.",
    ];
  for (const [index, { approvers }] of agent.approvals.entries())
    if (approvers?.scopes.length === 0)
      yield [
        `${path}.approvals.${index} lets anyone in the tenant see and approve the call.`,
        "Give approvers.scopes.",
      ];
  if (agent.tools === "client")
    yield [`${path}.tools lets any user describe tools to the model.`, "List the tools."];
  if (agent.context === "client")
    yield [
      `${path}.context lets any user write into the prompt.`,
      "List what clients may send in clientContext.",
    ];
  if (agent.keepRaw)
    yield [`${path}.keepRaw can show the prompt, and secrets token by token.`, "Use it only to debug."];
  for (const rule of ["credentials", "sensitiveKeys", "markup"] as const)
    if (!appliesAt(agent.guard, rule, "text") && !appliesAt(agent.guard, rule, "results"))
      yield [
        `${path}.guard.rules.${rule} covers neither text nor results.`,
        "Leave out only the places that need it.",
      ];
  if (agent.guard.a2ui.allowCredentialForms)
    yield [
      `${path}.guard.a2ui.allowCredentialForms lets an injected prompt ask for a password.`,
      "Take credentials in your app's own forms.",
    ];
  for (const [name, value] of typeof agent.headers === "function" ? [] : Object.entries(agent.headers))
    if (/\bundefined$/.test(value))
      yield [
        `${path}.headers.${name} ends in "undefined", as if it were made from a variable that is unset.`,
        "Set the variable. If it is a secret, name it in the Wrangler file's secrets.required.",
      ];
}
