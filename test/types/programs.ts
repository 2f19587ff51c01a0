// Workers as people write them. `npm run typecheck` compiles this file, and nothing runs it.
import {
  configFromVariables,
  createRelay,
  DEFAULT_LIMITS,
  type Relay,
  type RelayConfig,
} from "../../src/index.ts";

interface Env {
  KEY: string;
  AGENT: Fetcher;
  STAGING: boolean;
}

const url = "https://agent.example/";
const entry = { issuer: "https://id.example", audience: "chat", jwksUrl: "https://id.example/jwks" };
const base = { auth: [entry], signingKey: "", agents: { a: { url } } };
const misspelt = { url, aprovals: [] };

// @ts-expect-error At the top.
createRelay((env: Env) => ({ ...base, signingKey: env.KEY, orgins: [] }));
// @ts-expect-error In an agent.
createRelay((env: Env) => ({ ...base, agents: { a: { service: env.AGENT, aprovals: [] } } }));
// @ts-expect-error In an agent that is named as a key with free content is.
createRelay(() => ({ ...base, agents: { context: { url, aprovals: [] } } }));
// @ts-expect-error Beside a spread, and with no type for `env`.
createRelay((env) => ({ ...configFromVariables(env), orgins: [] }));
// @ts-expect-error In a variable.
createRelay(() => ({ ...base, agents: { a: misspelt } }));
// @ts-expect-error In one item of a list.
createRelay(() => ({ ...base, auth: [entry, { ...entry, tenantclaim: "org" }] }));
// @ts-expect-error In a rule's approvers.
createRelay(() => ({ ...base, agents: { a: { approvals: [{ approvers: { scopes: [], cont: 2 } }] } } }));
// @ts-expect-error As deep as keys go.
createRelay(() => ({ ...base, agents: { a: { guard: { a2ui: { limits: { steps: 1, stps: 1 } } } } } }));
// @ts-expect-error In a setting that has several forms.
createRelay(() => ({ ...base, agents: { a: { tools: [{ name: "", description: "", scope: [] }] } } }));
// @ts-expect-error A limit that an agent cannot have.
createRelay(() => ({ ...base, agents: { a: { limits: { runMs: 1, threads: 1 } } } }));
// @ts-expect-error Beside a hook whose parameters are inferred.
createRelay((_env) => ({ ...base, beforeRun: (caller) => caller.subject, onAudt: () => {} }));
// @ts-expect-error Under a key that is computed.
createRelay((env: Env) => ({ ...base, agents: { [env.KEY]: { url, aprovals: [] } } }));
// @ts-expect-error In one of two results.
createRelay((env: Env) => {
  if (env.STAGING) return { ...base, plaintext: true };
  return { ...base };
});
// @ts-expect-error With a type argument, if the result's type is declared.
createRelay<Env>((): RelayConfig => ({ ...base, agents: { a: { url, aprovals: [] } } }));
// @ts-expect-error In a plan.
createRelay((_env) => ({ ...base, quotas: (caller) => ({ threads: caller.scopes.length, tokenPerDay: 5 }) }));
// @ts-expect-error In one of the plans of an async hook.
createRelay(() => ({
  ...base,
  quotas: async ({ tenant }) => (tenant ? { threads: 1, thread: 1 } : undefined),
}));
// @ts-expect-error A wrong value.
createRelay(() => ({ ...base, edition: 3 }));

export const inferred: Relay<Env> = createRelay((env: Env) => ({
  edition: 2,
  auth: [
    { ...entry, identify: (claims) => ({ subject: claims.sub }), require: { any_claim: true } },
    { issuer: "", jwks: { keys: [{ kty: "EC", vendor: 1 }], vendor: 1 } },
  ],
  signingKey: [env.KEY, { kty: "EC", use: "sig" }],
  origins: undefined,
  agents: {
    first: {
      service: env.AGENT,
      history: "new",
      headers: (caller) => ({ "X-User": caller.subject }),
      context: [{ description: "", value: "", source: "" }],
      serverProps: { any: { key: [1] } },
      tools: [{ name: "", description: "", parameters: { type: "object", properties: {} } }],
      approvals: [{ tool: "pay", answerAs: "result", denied: (payload) => payload === "no" }],
      guard: { rules: { emails: ["text"], paths: false } },
    },
    2: { url, tools: "client", headers: { "X-Key": env.KEY }, serverProps: (caller) => caller.claims },
  },
  limits: { ...DEFAULT_LIMITS, tokensPerDay: env.STAGING ? null : 1 },
  quotas: async ({ tenant }) => (tenant ? { tokensPerDay: null } : env.STAGING ? { threads: 0 } : undefined),
  async beforeRun(caller, run) {
    return caller.subject === run.threadId;
  },
}));

createRelay(configFromVariables);
createRelay<Env>((env) => ({ ...base, signingKey: env.KEY, edition: 2, onAudit: (record) => record.type }));
createRelay((env) => ({ ...configFromVariables(env), beforeRun: (caller) => caller.subject }));
createRelay((env: Env) => (env.STAGING ? base : { ...base, plainText: true }));
createRelay((env: Env) => JSON.parse(env.KEY));
createRelay((env: Env) => ({ ...base, agents: JSON.parse(env.KEY), limits: JSON.parse(env.KEY) }));
createRelay(() => ({ ...base, agents: Object.fromEntries(["a"].map((key) => [key, { url }])) }));
createRelay(() => {
  throw new Error("Not set up.");
});

export const wrapped = <Bindings extends object>(configure: (env: Bindings) => RelayConfig) =>
  createRelay(configure);
export const generic = <Config extends RelayConfig>(config: Config) => createRelay(() => config);
export const genericPart = <Agents extends RelayConfig["agents"]>(agents: Agents) =>
  createRelay(() => ({ ...base, agents }));
export const genericSpread = <Config extends RelayConfig>(config: Config) =>
  createRelay(() => ({ ...config, plainText: true }));
export const forwardedAsIs = (configure: Parameters<typeof createRelay>[0]) => createRelay(configure);
export const forwarded = (configure: Parameters<typeof createRelay<Env>>[0]) => createRelay(configure);
export const records = (config: RelayConfig): (Record<string, unknown> | undefined)[] => [
  config,
  config.auth[0],
  config.agents.a,
  config.limits,
];
