import type { ToolMessage, UserMessage } from "@ag-ui/core";
import { z } from "zod";
import { describeIssues } from "../base/issues.ts";
import { parseJson } from "../base/json.ts";
import { type Agent, agentSchema } from "./agent.ts";
import type { AuditRecord } from "./audit-record.ts";
import { type AuthEntry, authEntrySchema, completeAuthEntry, entriesForUsers, mayNameTenant } from "./auth.ts";
import type { Caller } from "./caller.ts";
import { EDITION_DEFAULTS, editionSchema } from "./editions.ts";
import type { RelayEvent } from "./events.ts";
import { hook, jurisdiction, name, origin } from "./fields.ts";
import { DEFAULT_LIMITS, type Limits, limitsSchema, MI, overrideLimits } from "./limits.ts";
import { misconfigured } from "./misconfigured.ts";
import type { Quotas } from "./quotas.ts";
import { shadows, UNSHADOW } from "./shadowing.ts";
import { telemetrySchema } from "./telemetry.ts";
import { unsetVariables } from "./unset.ts";
import { webhooksSchema } from "./webhooks.ts";

export interface RunRequest {
  agent: string;
  threadId: string;
  runId: string;
  /** The run's new user messages and frontend results, and an edited message, as `guard.input` left them. */
  messages: (UserMessage | ToolMessage)[];
  /** Set for CopilotKit's suggestions, which call the agent but make no run on the thread. */
  suggestion?: true;
}

/** `false` or a message refuses the run. */
export type Verdict = boolean | string | undefined;

const signingJwk = z.object(
  {
    kty: z.literal("EC"),
    crv: z.literal("P-256"),
    x: name,
    y: name,
    d: name.optional(),
    kid: name.optional(),
  },
  "expected a private ES256 JWK as JSON, or a list of them",
);

const signingKeys = z.preprocess(
  (given: string | object | (string | object)[]) =>
    [given].flat().flatMap((key) => (typeof key === "string" ? parseJson(key) : key)),
  z
    .tuple([signingJwk], signingJwk)
    .refine(([first]) => first.d, "the first key signs, so it needs its private part"),
);

const agentKey = z.string().regex(/^[\w-]{1,64}$/, "an agent's key takes up to 64 letters, digits, _ and -");

/** options/ documents each key, and test/types holds the two together. */
export const configSchema = z.strictObject({
  edition: editionSchema.default(1),
  auth: z.array(authEntrySchema).min(1),
  signingKey: signingKeys,
  issuer: name.default("agui-relay"),
  origins: z.array(origin).default([]),
  agents: z.record(agentKey, agentSchema).refine((agents) => Object.keys(agents).length > 0, "give an agent"),
  limits: limitsSchema.optional(),
  plainText: z.boolean().default(false),
  strictApprovals: z.boolean().optional(),
  jurisdiction: jurisdiction.optional(),
  beforeRun: hook<(caller: Caller, run: RunRequest) => Verdict | Promise<Verdict>>().optional(),
  quotas: hook<(caller: Caller) => Quotas | undefined | Promise<Quotas | undefined>>().optional(),
  /** Lets audit records hold error messages, which may quote users. Default `false`. */
  auditErrorMessages: z.boolean().default(false),
  onAudit: hook<(record: AuditRecord) => unknown>().optional(),
  /** Exports a trace of each run. */
  telemetry: telemetrySchema.optional(),
  /** Receivers of events, as Standard Webhooks. */
  webhooks: webhooksSchema.default([]),
  /** Gets every event at least once. If it throws or hangs, it is called again later. */
  onEvent: hook<(event: RelayEvent) => unknown>().optional(),
});

export interface Config extends Omit<z.output<typeof configSchema>, "auth" | "agents" | "limits"> {
  auth: AuthEntry[];
  agents: ReadonlyMap<string, Agent>;
  limits: Limits;
}

/** `PLAIN_TEXT` is the value of that variable, which every relay obeys so that it needs no code change. */
export function parseConfig(given: unknown, PLAIN_TEXT?: unknown): Config {
  const unset = unsetVariables(given);
  if (unset.length > 0) throw misconfigured(unset.join("; "));
  const parsed = configSchema.safeParse(given);
  if (!parsed.success) throw misconfigured(describeIssues(parsed.error));
  const forced = z.stringbool().safeParse(String(PLAIN_TEXT ?? "").trim() || "false");
  if (!forced.success) throw misconfigured("PLAIN_TEXT: expected true or false");
  const defaults = EDITION_DEFAULTS[parsed.data.edition];
  const limits = overrideLimits({ ...DEFAULT_LIMITS, ...defaults.limits }, parsed.data.limits);
  const agents = new Map<string, Agent>();
  for (const [key, agent] of Object.entries(parsed.data.agents)) {
    const plainText = forced.data || parsed.data.plainText || agent.plainText;
    const strictApprovals = agent.strictApprovals ?? parsed.data.strictApprovals ?? defaults.strictApprovals;
    const { store = defaults.storeAttachments, maxBytes = (store ? 25 : 4) * MI } = agent.attachments;
    agents.set(key, {
      ...agent,
      key,
      attachments: { ...agent.attachments, store, maxBytes },
      plainText,
      strictApprovals,
      whileRunning: agent.whileRunning ?? defaults.whileRunning,
      nameThreads: agent.nameThreads ?? defaults.nameThreads,
      copilotkit: {
        a2ui: agent.copilotkit.a2ui ?? defaults.drawsA2ui,
        refusalsInChat: agent.copilotkit.refusalsInChat ?? defaults.refusalsInChat,
      },
      limits: overrideLimits(limits, agent.limits),
    });
  }
  const auth = parsed.data.auth.map((entry, index) => completeAuthEntry(entry, `auth.${index}`, defaults));
  requireReachableOperators(auth);
  requireMatchingTenants(auth);
  return { ...parsed.data, auth, agents, limits };
}

function requireReachableOperators(auth: AuthEntry[]): void {
  for (const [index, entry] of auth.entries()) {
    const { actsFor } = entry;
    if (actsFor !== undefined && !auth.some((users) => users.id === actsFor && users.actsFor === undefined))
      throw misconfigured(
        `auth.${index}.actsFor: give the id of an entry for users, which by default is its issuer`,
      );
    // The other way round is worse, since every user would be an operator. Two entries for users may overlap.
    const first = auth
      .slice(0, index)
      .findIndex((earlier) => (actsFor ?? earlier.actsFor) && shadows(earlier, entry));
    if (first !== -1)
      throw misconfigured(
        `auth.${index}: auth.${first} comes first and accepts all of its tokens. ${UNSHADOW}`,
      );
  }
}

/** An operator acts in the tenant that its own token names, so both sides must have tenants, or neither. */
function requireMatchingTenants(auth: AuthEntry[]): void {
  for (const [index, entry] of auth.entries()) {
    if (entry.actsFor === undefined) continue;
    const users = entriesForUsers(auth).filter(({ id }) => id === entry.actsFor);
    const key = `auth.${index}.tenantClaim`;
    if (!mayNameTenant(entry) && users.every(({ tenantClaim }) => tenantClaim))
      throw misconfigured(
        `${key}: give it, or identify, since the users that this entry acts for have tenants`,
      );
    if (entry.tenantClaim && !users.some(mayNameTenant))
      throw misconfigured(`${key}: leave it out, since the users that this entry acts for have no tenants`);
  }
}

export function hasSubscriber({ onEvent, webhooks }: Config, type: RelayEvent["type"]): boolean {
  return onEvent !== undefined || webhooks.some(({ events }) => events.includes(type));
}
