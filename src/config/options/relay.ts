// The configuration as its author sees it. test/types holds this folder's keys to the schemas, and
// test/workerd/documented-defaults.test.ts holds each `@default` to the real one.
// These are aliases because an `interface` cannot be passed as a `Record<string, unknown>`, and users' helpers do that.
import type { AuditRecord } from "../audit-record.ts";
import type { Caller } from "../caller.ts";
import type { RunRequest, Verdict } from "../config.ts";
import type { RelayEvent } from "../events.ts";
import type { Quotas } from "../quotas.ts";
import type { AgentConfig } from "./agent.ts";
import type { AuthConfig } from "./auth.ts";
import type { Limits, Overrides } from "./limits.ts";

/**
 * What the function given to `createRelay` returns. `npx agui-relay check` validates it without deploying.
 * @example
 * const relay = createRelay((env: Env) => ({
 *   edition: 2,
 *   auth: [{ issuer: "https://id.example", audience: "chat", jwksUrl: "https://id.example/jwks" }],
 *   signingKey: env.RELAY_SIGNING_KEY,
 *   origins: ["https://app.example"],
 *   agents: { support: { url: "https://agent.example/" } },
 * }));
 */
export type RelayConfig = {
  /**
   * Picks a table of defaults, as a compatibility date does. Use `2`, which is safer, in a new Worker.
   * @default 1
   */
  edition?: 1 | 2 | undefined;
  /** The issuers whose tokens are trusted. A token gets the first entry that accepts it. Required. */
  auth: AuthConfig[];
  /**
   * A private ES256 JWK, as JSON or an object, from `npx agui-relay keygen`. In a list, the first signs and
   * the others are only published. Required.
   */
  signingKey: string | object | (string | object)[];
  /**
   * The agents, by keys of up to 64 letters, digits, `_` and `-`. A key is part of each thread's name, so
   * renaming an agent parts it from its threads. Required.
   */
  agents: Record<string, AgentConfig>;
  /**
   * Exact browser origins, for CORS and for cookie tokens.
   * @default []
   * @example
   * origins: ["https://app.example"]
   */
  origins?: string[] | undefined;
  /**
   * The `iss` of the assertions that the relay sends to agents.
   * @default "agui-relay"
   */
  issuer?: string | undefined;
  /**
   * Sizes, waits and rates.
   * @default each limit's own
   * @example
   * limits: { tokensPerDay: 2_000_000, runsPerMinute: 30 }
   */
  limits?: Overrides<Limits> | undefined;
  /**
   * Turns generative UI, rich results and frontend tools off for every agent.
   * @default false
   */
  plainText?: boolean | undefined;
  /**
   * The default of each agent's `strictApprovals`.
   * @default false, or true in edition 2
   */
  strictApprovals?: boolean | undefined;
  /**
   * Where threads are kept. Set it before first use: the same name is another object in each. Local workerd
   * has none, and is refused.
   * @default none
   */
  jurisdiction?: "eu" | "us" | "fedramp" | "fedramp-high" | undefined;
  /**
   * Return `false` or a message to refuse a new run with 403. A throw is 503. A queued run is asked when its
   * turn comes. If it reads `run.messages` and refuses, it may be asked again without those that a client resent.
   * @default none
   * @example
   * beforeRun: (caller) => caller.claims.plan !== "expired" || "Your plan has expired."
   */
  beforeRun?: ((caller: Caller, run: RunRequest) => Verdict | Promise<Verdict>) | undefined;
  /**
   * The limits of the caller's plan, in place of those in `limits`. When an operator acts for a user, `claims` is empty.
   * @default none
   * @example
   * quotas: (caller) => ({ tenantTokensPerDay: caller.tenant === "acme" ? 20_000_000 : 200_000 })
   */
  quotas?: ((caller: Caller) => Quotas | undefined | Promise<Quotas | undefined>) | undefined;
  /**
   * Lets audit records hold error messages, which may quote users.
   * @default false
   */
  auditErrorMessages?: boolean | undefined;
  /**
   * Gets each audit record.
   * @default none
   */
  onAudit?: ((record: AuditRecord) => unknown) | undefined;
  /**
   * Exports a trace of each run.
   * @default none
   * @example
   * telemetry: { url: "https://collector.example", headers: { "X-Api-Key": env.COLLECTOR_KEY } }
   */
  telemetry?: TelemetryConfig | undefined;
  /**
   * Up to 10 receivers of events, as Standard Webhooks.
   * @default []
   * @example
   * webhooks: [{ url: "https://hooks.example/relay", secret: env.WEBHOOK_SECRET }]
   */
  webhooks?: WebhookConfig[] | undefined;
  /**
   * Gets every event at least once. If it throws or hangs, it is called again later.
   * @default none
   */
  onEvent?: ((event: RelayEvent) => unknown) | undefined;
};

/** Where traces go, over OTLP/HTTP. */
export type TelemetryConfig = {
  /** The collector's endpoint, with or without `/v1/traces`. Required. */
  url: string;
  /**
   * For the collector, such as its API key.
   * @default {}
   */
  headers?: Record<string, string> | undefined;
  /**
   * The spans' `service.name`.
   * @default "agui-relay"
   */
  serviceName?: string | undefined;
  /**
   * The share of runs to trace, of those whose client began no trace.
   * @default 1
   */
  sampleRatio?: number | undefined;
};

/** One receiver of events. */
export type WebhookConfig = {
  /** An https URL, except on loopback. Required. */
  url: string;
  /**
   * From `npx agui-relay keygen --webhook`. With a list of up to four, each delivery is signed with every one,
   * so that receivers can change over at their own pace. Required.
   */
  secret: string | string[];
  /**
   * The types to send.
   * @default all of them
   */
  events?: RelayEvent["type"][] | undefined;
};
