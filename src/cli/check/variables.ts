// Mistakes in `vars` that leave a valid configuration, but not the one that was meant.
import { variableNames } from "../../config/variables.ts";
import { type Finding, warn } from "../report.ts";
import { SECRET_VARIABLES, type Secrets, valuesOf } from "./secrets.ts";
import { keyIn, type Target } from "./target.ts";

/** Cloudflare's limit for one variable or secret. Local workerd has none. */
const VALUE_BYTES = 5 * 1024;

export function checkVariables(target: Target, secrets: Secrets): Finding[] {
  const { settings, topLevel, env } = target;
  const present = [...Object.keys(settings.vars), ...Object.keys(valuesOf(secrets)), ...secrets.unseen];
  const findings: Finding[] = [];
  const lost = Object.keys(topLevel.vars).filter(
    (name) => topLevel.vars[name] !== "" && !present.includes(name),
  );
  if (lost.length > 0)
    findings.push(
      warn(
        "Variables",
        `Set at the top level, but not for ${env}: ${lost.join(", ")}.`,
        `An environment inherits no variables. Repeat them in ${keyIn(target, "vars")}, blank if you mean them unset.`,
      ),
    );
  const known = variableNames();
  for (const name of present.filter((each) => !known.includes(each))) {
    const meant = known.find((other) => !present.includes(other) && isSlipFor(name, other));
    if (meant)
      findings.push(warn("Variables", `The relay does not read ${name}.`, `Rename it, if you meant ${meant}.`));
  }
  for (const name of SECRET_VARIABLES.filter((each) => holdsCredential(each, settings.vars[each])))
    findings.push(
      warn(
        "Variables",
        `${name} is in the Wrangler file, where anyone who has the code can read it.`,
        `Remove it from ${keyIn(target, "vars")}, and set a new value with: npx wrangler secret put ${name}${env ? ` --env ${env}` : ""}`,
      ),
    );
  for (const [name, value] of target.isLocal ? [] : Object.entries({ ...settings.vars, ...secrets.real }))
    if (Buffer.byteLength(typeof value === "string" ? value : JSON.stringify(value)) > VALUE_BYTES)
      findings.push(
        warn(
          "Variables",
          `${name} is larger than the 5 KB that Cloudflare allows a variable or a secret.`,
          "Move it into your own Worker's code (docs/configuration.md#your-own-worker).",
        ),
      );
  return findings;
}

function holdsCredential(name: string, value: unknown): boolean {
  return Boolean(value) && (name !== "TELEMETRY" || JSON.stringify(value).includes("headers"));
}

/** Whether they differ by case, or by one letter that is added, lost, changed or moved. */
function isSlipFor(written: string, meant: string): boolean {
  const shortened = (name: string): string[] => [
    name,
    ...[...name].map((_, at) => name.slice(0, at) + name.slice(at + 1)),
  ];
  return shortened(written.toUpperCase()).some((form) => shortened(meant).includes(form));
}
