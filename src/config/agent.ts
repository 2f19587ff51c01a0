import type { Context } from "@ag-ui/core";
import { z } from "zod";
import { isObject, type JsonObject } from "../base/json.ts";
import { approvalRulesSchema, namesTool } from "./approvals.ts";
import type { Caller } from "./caller.ts";
import { hook, httpUrl, jsonObject, name, names } from "./fields.ts";
import { guardSchema } from "./guard.ts";
import { headersSetting } from "./headers.ts";
import { hostList, mediaTypeList } from "./hosts.ts";
import { type Limits, runLimitsSchema } from "./limits.ts";

/** A service binding, or anything else that answers a request. */
export interface AgentService {
  fetch(request: Request): Promise<Response>;
}

export type FromCaller<Value> = (caller: Caller) => Value | Promise<Value>;

/** Where LangGraph keeps its prompt and its copy of the conversation. */
const HIDDEN_STATE_KEYS = ["messages", "tools", "copilotkit", "ag-ui"];

/** These steer the relay or go round the agent's checks, so no allowlist may pass them on. */
const RESERVED_PROPS = ["relay", "command", "a2uiAction", "__proxiedMCPRequest"];

export const contextSchema = z.array(z.object({ description: z.string(), value: z.string() }));

export const agentService = z.custom<AgentService>(
  (value) => isObject(value) && typeof value.fetch === "function",
  "expected a service binding",
);

const toolSchema = z.strictObject({
  name,
  description: z.string(),
  parameters: jsonObject.optional(),
  scopes: names.default([]),
});

const stateSchema = z
  .strictObject({
    writable: names.default([]),
    schema: jsonObject.optional(),
    hidden: names.default(HIDDEN_STATE_KEYS),
  })
  .refine((state) => !state.writable.some((key) => state.hidden.includes(key)), {
    path: ["writable"],
    error: "a key cannot be both writable and hidden",
  });

const attachmentsSchema = z.strictObject({
  types: mediaTypeList.default([]),
  hosts: hostList.default([]),
  maxBytes: z.int().positive().optional(),
  store: z.boolean().optional(),
  deliver: z.enum(["inline", "url"]).default("inline"),
  baseUrl: httpUrl.refine((url) => !/[?#]/.test(url), "expected no query or fragment").optional(),
});

const suggestionsSchema = z.strictObject({
  enabled: z.boolean().default(true),
  instructions: z.string().default(""),
  clientInstructions: z.boolean().default(false),
});

const copilotkitSchema = z.strictObject({
  a2ui: z.boolean().optional(),
  refusalsInChat: z.boolean().optional(),
});

export const whileRunningSchema = z.enum(["reject", "queue", "interrupt"]);

/** What becomes of a message that is sent during a run. */
export type WhileRunning = z.output<typeof whileRunningSchema>;

export const agentSchema = z
  .strictObject({
    url: httpUrl.optional(),
    service: agentService.optional(),
    dialect: z.enum(["ag-ui", "flat"]).default("ag-ui"),
    resumeUrl: httpUrl.optional(),
    name: name.optional(),
    description: z.string().optional(),
    icon: httpUrl.optional(),
    scopes: names.default([]),
    audience: name.optional(),
    headers: headersSetting.default({}),
    tools: z.union([z.array(toolSchema), z.literal("client")]).default([]),
    state: stateSchema.prefault({}),
    context: z.union([contextSchema, z.literal("client"), hook<FromCaller<Context[]>>()]).default([]),
    clientContext: names.default([]),
    forwardedProps: z
      .array(name.refine((key) => !RESERVED_PROPS.includes(key), "this key is reserved"))
      .default([]),
    serverProps: z.union([jsonObject, hook<FromCaller<JsonObject>>()]).default({}),
    attachments: attachmentsSchema.prefault({}),
    suggestions: suggestionsSchema.prefault({}),
    copilotkit: copilotkitSchema.prefault({}),
    untrusted: z.enum(["drop", "reject"]).default("drop"),
    history: z.enum(["full", "new", "prompt"]).default("full"),
    /** For an agent whose own memory keeps no cancelled or failed run: that run's input is sent again. */
    forgetsUnfinishedRuns: z.boolean().default(false),
    /** What becomes of a message that is sent during a run. Default `"reject"`, and `"queue"` in edition 2. */
    whileRunning: whileRunningSchema.optional(),
    nameThreads: z.boolean().optional(),
    delivery: z.enum(["stored", "eager"]).default("stored"),
    approvals: approvalRulesSchema.default([]),
    strictApprovals: z.boolean().optional(),
    guard: guardSchema.prefault({}),
    plainText: z.boolean().default(false),
    keepOriginals: z.boolean().default(true),
    keepRaw: z.boolean().default(false),
    strict: z.boolean().default(false),
    limits: runLimitsSchema.optional(),
  })
  .refine((agent) => agent.url ?? agent.service, { path: ["url"], error: "give url or service" });

export type DeclaredTool = z.output<typeof toolSchema>;

export interface Agent extends Omit<z.output<typeof agentSchema>, "limits"> {
  key: string;
  attachments: z.output<typeof attachmentsSchema> & { store: boolean; maxBytes: number };
  strictApprovals: boolean;
  whileRunning: WhileRunning;
  nameThreads: boolean;
  copilotkit: { a2ui: boolean; refusalsInChat: boolean };
  limits: Limits;
}

export function declaredTools(agent: Agent): DeclaredTool[] {
  return agent.tools === "client" ? [] : agent.tools;
}

export function isGated(agent: Agent, tool: string): boolean {
  return agent.approvals.some((rule) => namesTool(rule, tool));
}
