// Cloudflare never shows a secret again, so a deploy is checked with the best value at hand for each.
import { existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";
import { z } from "zod";
import { member, parseJson } from "../../base/json.ts";
import { variableNames } from "../../config/variables.ts";
import { quietly } from "../../testing/wrangler.ts";
import { signingKey, webhookSecret } from "../keys.ts";
import { type Finding, ok, warn } from "../report.ts";
import type { Target } from "./target.ts";

type Values = Record<string, string>;

export interface Secrets {
  /** From `--secrets-file`. */
  real: Values;
  /** From `.dev.vars` or `.env`. */
  local: Values;
  /** Made up. */
  standIns: Values;
  /** Names that are left unset, since nothing could stand in for a whole part of the configuration. */
  unseen: string[];
}

const PIECE_CHARS = 8;
const SIGNING_KEY = "RELAY_SIGNING_KEY";
/** Those of the ready-made Worker's variables that hold credentials. */
export const SECRET_VARIABLES = [SIGNING_KEY, "AUTH_SECRET", "AGENT_AUTHORIZATION", "WEBHOOKS", "TELEMETRY"];
/** Those of its variables for which any text, or any URL, will do. */
const FREE_TEXT = /^(RELAY_SIGNING_KEY|AGENT_(URL|AUTHORIZATION)|AUTH_(?!OPTIONS)\w+|ALLOWED_ORIGINS)$/;

export function findSecrets(target: Target, file: string | undefined): Secrets {
  const secrets: Secrets = { real: file ? readSecrets(file) : {}, local: {}, standIns: {}, unseen: [] };
  const local = localValues(target);
  if (target.isLocal) return { ...secrets, local };
  for (const name of new Set([
    SIGNING_KEY,
    ...(target.settings.secrets?.required ?? guessNames(target, local)),
  ])) {
    if (name in secrets.real || name in target.settings.vars) continue;
    const value = local[name];
    if (value) secrets.local[name] = value;
    else if (variableNames().includes(name) && !FREE_TEXT.test(name)) secrets.unseen.push(name);
    else secrets.standIns[name] = name === SIGNING_KEY ? signingKey() : standIn(name);
  }
  return secrets;
}

export function valuesOf({ real, local, standIns }: Secrets): Values {
  return { ...standIns, ...local, ...real };
}

/** New values for the stand-ins that turn out to be used where only one form will do. */
export function fittingStandIns({ standIns }: Secrets, given: unknown): Values {
  const signingKeys = [member(given, "signingKey")].flat();
  const webhookSecrets = [member(given, "webhooks")].flat().flatMap((webhook) => member(webhook, "secret"));
  const fitting: Values = {};
  for (const name of Object.keys(standIns)) {
    if (signingKeys.includes(standIn(name))) fitting[name] = signingKey();
    if (webhookSecrets.includes(standIn(name))) fitting[name] = webhookSecret();
  }
  return fitting;
}

/** Whether the text holds a secret, or a piece of one as JSON.parse's errors do. */
export function quotesSecret(text: string, { real, local }: Secrets): boolean {
  const starts = (value: string): number[] => [...Array(Math.max(1, value.length - PIECE_CHARS + 1)).keys()];
  return Object.values({ ...local, ...real }).some(
    (value) => value !== "" && starts(value).some((at) => text.includes(value.slice(at, at + PIECE_CHARS))),
  );
}

export function describeSecrets({ real, local, standIns, unseen }: Secrets): Finding[] {
  const sources: [Values, string][] = [
    [real, "Checked with their real values"],
    [local, "Taken to be set on Cloudflare, and checked with their local values"],
    [standIns, "Taken to be set on Cloudflare, and checked with stand-ins"],
  ];
  const findings = sources
    .filter(([values]) => Object.keys(values).length > 0)
    .map(([values, how]) => ok("Secrets", `${how}: ${Object.keys(values).join(", ")}.`));
  if (unseen.length === 0) return findings;
  return [...findings, warn("Secrets", `Checked as if unset: ${unseen.join(", ")}.`, "Give --secrets-file.")];
}

/** It passes as a URL, an origin, a header's value and an HMAC secret. */
function standIn(name: string): string {
  return `https://${name.toLowerCase().replace(/\W/g, "-")}.stand-in.agui-relay.invalid`;
}

/** Without `secrets.required`, the local names that are no plain variable are the best evidence. */
function guessNames({ settings, topLevel }: Target, local: Values): string[] {
  const hasPublicKeys =
    "AUTH_JWKS_URL" in { ...topLevel.vars, ...settings.vars } || hasInlineKeys(settings.vars.AUTH_OPTIONS);
  return Object.keys(local).filter((name) => {
    if (!local[name] || name in topLevel.vars) return false;
    // `init` writes one for local tokens, which must not hide an AUTH_JWKS_URL that was left blank.
    if (name === "AUTH_SECRET") return !hasPublicKeys;
    return SECRET_VARIABLES.includes(name) || !variableNames().includes(name);
  });
}

function hasInlineKeys(options: unknown): boolean {
  return member(typeof options === "string" ? parseJson(options) : options, "jwks") !== undefined;
}

function localValues({ tools, file, env, settings }: Target): Values {
  const bindings = quietly(() =>
    tools.wrangler().unstable_getVarsForDev(file, undefined, {}, env || undefined, true, settings.secrets),
  );
  return Object.fromEntries(Object.entries(bindings).map(([name, { value }]) => [name, String(value)]));
}

/** JSON or `NAME=value` lines, as for `wrangler deploy --secrets-file`. No message may quote the file. */
function readSecrets(file: string): Values {
  if (!existsSync(file)) throw new Error(`There is no file ${file}.`);
  const text = readFileSync(file, "utf8").replace(/\r\n?/g, "\n").trim();
  const given = /^[{[]/.test(text) ? parseJson(text) : { ...parseEnv(text) };
  const entries = Object.entries(z.record(z.string(), z.string().nullable()).safeParse(given).data ?? {});
  if (entries.length === 0)
    throw new Error(`${file} must hold NAME=value lines, or a JSON object whose values are strings.`);
  return Object.fromEntries(entries.flatMap(([name, value]) => (value === null ? [] : [[name, value]])));
}
