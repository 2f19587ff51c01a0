import { z } from "zod";
import { describeIssues } from "../base/issues.ts";
import { parseJson } from "../base/json.ts";
import { agentService } from "./agent.ts";
import { editionSchema } from "./editions.ts";
import { httpUrl, jsonObject, jurisdiction } from "./fields.ts";
import { Misconfiguration, misconfigured } from "./misconfigured.ts";
import type { RelayConfig } from "./options/relay.ts";

/** Dashboards and `wrangler.toml` leave unused variables blank, and secrets often end in a newline. */
function tidy(value: unknown): unknown {
  return typeof value === "string" ? value.trim() || undefined : value;
}

function decoded(value: unknown): unknown {
  return typeof value === "string" ? parseJson(value) : value;
}

const required = z.preprocess(tidy, z.string("set this variable"));
const optional = z.preprocess(tidy, z.string().optional());
const url = z.preprocess(tidy, httpUrl.optional());
const options = z.preprocess((given) => decoded(tidy(given) ?? {}), jsonObject);
/** One object, or a list of them. */
const list = z.preprocess((given) => [decoded(tidy(given) ?? [])].flat(), z.array(jsonObject));

const variablesSchema = z
  .object({
    EDITION: z.preprocess((given) => tidy(given) && Number(given), editionSchema.optional()),
    AGENT_URL: url,
    AGENT: agentService.optional(),
    AGENT_NAME: optional,
    AGENT_AUTHORIZATION: optional,
    AGENT_OPTIONS: options,
    AUTH_ISSUER: required,
    AUTH_AUDIENCE: optional,
    AUTH_JWKS_URL: url,
    AUTH_SECRET: optional,
    AUTH_TENANT_CLAIM: optional,
    AUTH_OPTIONS: options,
    RELAY_SIGNING_KEY: required,
    ALLOWED_ORIGINS: optional,
    JURISDICTION: z.preprocess(tidy, jurisdiction.optional()),
    LIMITS: options,
    OPERATOR_AUTH: list,
    WEBHOOKS: list,
    TELEMETRY: options,
  })
  .refine((env) => env.AGENT_URL ?? env.AGENT, {
    path: ["AGENT_URL"],
    error: "set it, or bind a service as AGENT",
  })
  .refine(
    (env) =>
      env.AUTH_AUDIENCE ??
      env.AUTH_OPTIONS.require ??
      env.AUTH_OPTIONS.audience ??
      env.AUTH_OPTIONS.authorizedParties,
    {
      path: ["AUTH_AUDIENCE"],
      error: "set this variable",
    },
  )
  .refine((env) => env.AUTH_JWKS_URL ?? env.AUTH_SECRET ?? env.AUTH_OPTIONS.jwks, {
    path: ["AUTH_JWKS_URL"],
    error: "set it, or AUTH_SECRET",
  });

/** What the ready-made Worker reads. Every relay also obeys `PLAIN_TEXT`. */
export function variableNames(): string[] {
  return [...Object.keys(variablesSchema.shape), "PLAIN_TEXT"];
}

/** The configuration of the ready-made Worker: one identity provider and one agent. */
export function configFromVariables(given: object): RelayConfig {
  const parsed = variablesSchema.safeParse(given);
  const listed: unknown = Reflect.get(given, "ALLOWED_ORIGINS");
  const origins = typeof listed === "string" ? (listed.match(/[^\s,]+/g) ?? undefined) : undefined;
  if (!parsed.success) throw new Misconfiguration(misconfigured(describeIssues(parsed.error)), origins);
  const env = parsed.data;
  const authorization = env.AGENT_AUTHORIZATION && { Authorization: env.AGENT_AUTHORIZATION };
  const headers = authorization ? { headers: { ...Object(env.AGENT_OPTIONS.headers), ...authorization } } : {};
  return {
    edition: env.EDITION,
    auth: [
      {
        issuer: env.AUTH_ISSUER,
        audience: env.AUTH_AUDIENCE,
        jwksUrl: env.AUTH_JWKS_URL,
        secret: env.AUTH_SECRET,
        tenantClaim: env.AUTH_TENANT_CLAIM,
        ...env.AUTH_OPTIONS,
      },
      ...env.OPERATOR_AUTH.map((entry) => ({
        issuer: env.AUTH_ISSUER,
        actsFor: String(env.AUTH_OPTIONS.id ?? env.AUTH_OPTIONS.issuer ?? env.AUTH_ISSUER),
        ...entry,
      })),
    ],
    signingKey: env.RELAY_SIGNING_KEY,
    origins,
    agents: {
      [env.AGENT_NAME ?? "default"]: {
        url: env.AGENT_URL,
        service: env.AGENT,
        ...env.AGENT_OPTIONS,
        ...headers,
      },
    },
    jurisdiction: env.JURISDICTION,
    limits: env.LIMITS,
    ...(Object.keys(env.TELEMETRY).length > 0 && { telemetry: { url: "", ...env.TELEMETRY } }),
    webhooks: env.WEBHOOKS.map((webhook) => ({ url: "", secret: "", ...webhook })),
  };
}
