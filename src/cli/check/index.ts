import { relative } from "node:path";
import { parseArgs } from "node:util";
import { RelayError } from "../../base/errors.ts";
import { type Config, parseConfig } from "../../config/config.ts";
import { type LoadOptions, loadProject, type Project } from "../../testing/project.ts";
import { signingKeys } from "../../upstream/signing-keys.ts";
import { fail, ok, Report } from "../report.ts";
import { checkBindings, isExplained } from "./bindings.ts";
import { checkDeployment } from "./deployment.ts";
import { checkRisks } from "./risks.ts";
import {
  describeSecrets,
  findSecrets,
  fittingStandIns,
  quotesSecret,
  type Secrets,
  valuesOf,
} from "./secrets.ts";
import { keyIn, readTarget, type Target } from "./target.ts";
import { checkVariables } from "./variables.ts";

const OPTIONS = {
  env: { type: "string", short: "e" },
  config: { type: "string", short: "c" },
  "secrets-file": { type: "string" },
  "base-path": { type: "string" },
  dev: { type: "boolean", default: false },
  strict: { type: "boolean", default: false },
} as const;

/** Prints its findings as it goes, and returns the last line. */
export async function check(args: string[]): Promise<string> {
  const { values } = parseArgs({ args, options: OPTIONS });
  const { config, dev: isLocal, "secrets-file": secretsFile, "base-path": basePath } = values;
  if (isLocal && secretsFile)
    throw new Error("--secrets-file is for a deploy, and --dev reads .dev.vars. Give one.");
  const target = readTarget({ config, env: values.env }, isLocal);
  const secrets = findSecrets(target, secretsFile);
  const report = new Report();
  report.say(heading(target));
  report.add(...checkBindings(target), ...checkVariables(target, secrets));

  const project = await load({ config, env: target.env, basePath, devVars: isLocal }, secrets);
  if (!isLocal) report.add(...describeSecrets(secrets));
  try {
    const valid = await validConfig(project, target);
    report.add(ok("Config", `Valid. Agents: ${[...valid.agents.keys()].join(", ")}.`));
    report.add(...checkDeployment(target, valid, project), ...checkRisks(valid, project.given));
  } catch (error) {
    if (!(error instanceof RelayError)) throw error;
    report.add(fail("Config", describeProblem(error, project, secrets), cureFor(target)));
  }
  if (report.hasFailed || (values.strict && report.hasWarned)) process.exitCode = 1;
  return report.summary;
}

function heading({ file, env, settings, isLocal }: Target): string {
  const where = `${relative(".", file)}${env ? `, environment ${env}` : ""}`;
  const others = env ? [] : (settings.definedEnvironments ?? []);
  const hint = others.length > 0 ? `Check each of its environments with --env: ${others.join(", ")}.\n` : "";
  return `Checking ${where}, as wrangler ${isLocal ? "dev" : "deploy"} would read it.\n${hint}`;
}

/** Only the Worker's own code shows what a secret is for, so a stand-in may need a second try in the right form. */
async function load(options: LoadOptions, secrets: Secrets): Promise<Project> {
  const loadWith = async (vars: Record<string, string>): Promise<Project> => {
    const project = await loadProject({ ...options, vars });
    await project.close();
    return project;
  };
  const first = await loadWith(valuesOf(secrets));
  const fitting = fittingStandIns(secrets, first.given);
  return Object.keys(fitting).length > 0 ? loadWith({ ...valuesOf(secrets), ...fitting }) : first;
}

async function validConfig({ problem, given, vars }: Project, target: Target): Promise<Config> {
  // The Worker looks at its bindings last, and those that it could not have here have been reported already.
  const isKnown = ["THREADS", "OWNERS", "TENANTS"].some(
    (name) => problem?.match(`${name}: bind it|bind it as ${name}`) && isExplained(target, name),
  );
  if (problem && !isKnown) throw new RelayError("misconfigured", problem);
  const config = parseConfig(given, vars.PLAIN_TEXT);
  await signingKeys(config);
  return config;
}

function describeProblem({ message }: RelayError, { thrown }: Project, secrets: Secrets): string {
  const problem = message.replace("The relay's configuration is invalid. ", "");
  // This output often goes to a CI log.
  const isShown = thrown && !thrown.endsWith(message) && !quotesSecret(thrown, secrets);
  return isShown ? `${problem} ${thrown}` : problem;
}

function cureFor(target: Target): string {
  if (target.isLocal) return "Correct the Worker, the Wrangler file or .dev.vars.";
  return `Correct the Worker or ${keyIn(target, "vars")}. If only Cloudflare holds the value, name it in ${keyIn(target, "secrets.required")}, or give --secrets-file.`;
}
