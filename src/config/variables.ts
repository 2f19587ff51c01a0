import { z } from "zod";
import { describeIssues } from "../base/issues.ts";
import { parseJson } from "../base/json.ts";
import { agentService } from "./agent.ts";
import { editionSchema } from "./editions.ts";
import { httpUrl, jsonObject, jurisdiction } from "./fields.ts";
import { Misconfiguration, misconfigured } from "./misconfigured.ts";
import type { RelayConfig } from "./options/relay.ts";
import { withRequiredVariables } from "./unset.ts";

/** Dashboards and `wrangler.toml` leave unused variables blank, and secrets often end in a newline. */
function tidy(value: unknown): unknown {
  return typeof value === "string" ? value.trim() || undefined : value;
}

function decoded(value: unknown): unknown {
  return typeof value === "string" ? parseJson(value) : value;
}

const optional = z.preprocess(tidy, z.string().optional());
const url = z.preprocess(tidy, httpUrl.optional());
const options = z.preprocess((given) => decoded(tidy(given) ?? {}), jsonObject);
/** One object, or a list of them. */
const list = z.preprocess((given) => [decoded(tidy(given) ?? [])].flat(), z.array(jsonObject));

const variablesSchema = z.object({
  EDITION: z.preprocess((given) => tidy(given) && Number(given), editionSchema.optional()),
  AGENT_URL: url,
  AGENT: agentService.optional(),
  AGENT_NAME: optional,
  AGENT_AUTHORIZATION: optional,
  AGENT_OPTIONS: options,
  AUTH_ISSUER: optional,
  AUTH_AUDIENCE: optional,
  AUTH_JWKS_URL: url,
  AUTH_SECRET: optional,
  AUTH_TENANT_CLAIM: optional,
  AUTH_OPTIONS: options,
  RELAY_SIGNING_KEY: optional,
  ALLOWED_ORIGINS: optional,
  JURISDICTION: z.preprocess(tidy, jurisdiction.optional()),
  LIMITS: options,
  OPERATOR_AUTH: list,
  WEBHOOKS: list,
  TELEMETRY: options,
});

/** What the ready-made Worker reads. Every relay also obeys `PLAIN_TEXT`. */
export function variableNames(): string[] {
  return [...Object.keys(variablesSchema.shape), "PLAIN_TEXT"];
}

/**
 * The configuration of the ready-made Worker: one identity provider and one agent. Where your own
 * `agents`, `auth` or `signingKey` replaces its, the variables for that key need not be set.
 */
export function configFromVariables(given: object): RelayConfig {
  const parsed = variablesSchema.safeParse(given);
  const listed: unknown = Reflect.get(given, "ALLOWED_ORIGINS");
  const origins = typeof listed === "string" ? (listed.match(/[^\s,]+/g) ?? undefined) : undefined;
  if (!parsed.success) throw new Misconfiguration(misconfigured(describeIssues(parsed.error)), origins);
  const env = parsed.data;
  const authorization = env.AGENT_AUTHORIZATION && { Authorization: env.AGENT_AUTHORIZATION };
  const headers = authorization ? { headers: { ...Object(env.AGENT_OPTIONS.headers), ...authorization } } : {};
  const { AUTH_ISSUER: issuer = "", AUTH_OPTIONS: auth } = env;
  const users = withRequiredVariables(
    {
      issuer,
      audience: env.AUTH_AUDIENCE,
      jwksUrl: env.AUTH_JWKS_URL,
      secret: env.AUTH_SECRET,
      tenantClaim: env.AUTH_TENANT_CLAIM,
      ...auth,
    },
    [
      [env.AUTH_ISSUER, "AUTH_ISSUER: set this variable"],
      [
        env.AUTH_AUDIENCE ?? auth.require ?? auth.audience ?? auth.authorizedParties,
        "AUTH_AUDIENCE: set this variable",
      ],
      [env.AUTH_JWKS_URL ?? env.AUTH_SECRET ?? auth.jwks, "AUTH_JWKS_URL: set it, or AUTH_SECRET"],
    ],
  );
  const actsFor = String(auth.id ?? auth.issuer ?? issuer);
  const agent = withRequiredVariables(
    { url: env.AGENT_URL, service: env.AGENT, ...env.AGENT_OPTIONS, ...headers },
    [[env.AGENT_URL ?? env.AGENT, "AGENT_URL: set it, or bind a service as AGENT"]],
  );
  return {
    edition: env.EDITION,
    auth: [users, ...env.OPERATOR_AUTH.map((entry) => ({ issuer, actsFor, ...entry }))],
    signingKey:
      env.RELAY_SIGNING_KEY ?? withRequiredVariables([], [[undefined, "RELAY_SIGNING_KEY: set this variable"]]),
    origins,
    agents: { [env.AGENT_NAME ?? "default"]: agent },
    jurisdiction: env.JURISDICTION,
    limits: env.LIMITS,
    ...(Object.keys(env.TELEMETRY).length > 0 && { telemetry: { url: "", ...env.TELEMETRY } }),
    webhooks: env.WEBHOOKS.map((webhook) => ({ url: "", secret: "", ...webhook })),
  };
}
