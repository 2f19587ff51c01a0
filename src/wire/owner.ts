import { z } from "zod";
import { capabilities, count, text } from "./fields.ts";

const agentSchema = z.strictObject({
  id: text,
  name: text,
  description: text.optional(),
  icon: text.optional(),
  capabilities,
});
export interface AgentDescription extends z.infer<typeof agentSchema> {}

export const agentListSchema = z.strictObject({ agents: z.array(agentSchema) });

const usageSchema = z.strictObject({
  threads: count,
  runsInProgress: count,
  runsLastMinute: count,
  tokensToday: count,
});
export interface Usage extends z.infer<typeof usageSchema> {}

export const meSchema = z.strictObject({
  issuer: text,
  tenant: text.nullable(),
  subject: text,
  scopes: z.array(text),
  authTime: z.number().nullable(),
  usage: usageSchema,
  limits: z.strictObject({
    runsPerMinute: count,
    concurrentRuns: count,
    threads: count,
    tokensPerDay: count.nullable(),
  }),
});
export interface Me extends z.infer<typeof meSchema> {}

export const allErasedSchema = z.strictObject({ erased: count, pending: count });
export interface AllErased extends z.infer<typeof allErasedSchema> {}
