import {
  AgentCapabilitiesSchema,
  InterruptSchema,
  MessageSchema,
  RunAgentInputSchema,
} from "@ag-ui/core/schemas";
import { z } from "zod";
import { STATUS_BY_CODE } from "../base/errors.ts";
import { threadChangeSchema } from "../edge/thread-change.ts";

const text = z.string();
const time = z.iso.datetime();
const count = z.int().min(0);
const run = z.strictObject({
  runId: text,
  status: z.enum(["running", "completed", "interrupted", "cancelled", "failed"]),
});
const listing = { name: text.nullable(), archived: z.boolean(), createdAt: time, updatedAt: time };
const summary = z.strictObject({ agent: text, threadId: text, ...listing });
const copilotThread = z.strictObject({ id: text, agentId: text, ...listing });

/** Every JSON body, by the name it has in the description. The routes parse runs and thread changes with these. */
export const BODIES = {
  RunAgentInput: RunAgentInputSchema,
  Message: MessageSchema,
  Interrupt: InterruptSchema,
  ThreadChange: threadChangeSchema,
  Error: z.strictObject({ error: z.looseObject({ code: z.enum(Object.keys(STATUS_BY_CODE)), message: text }) }),
  Run: run,
  RunAccepted: z.strictObject({ threadId: text, runId: text, cursor: text }),
  Ticket: z.strictObject({ ticket: text, expiresAt: time }),
  Thread: z
    .strictObject({
      threadId: text,
      messages: z.array(MessageSchema),
      state: z.unknown(),
      run,
      interrupts: z.array(InterruptSchema),
      cursor: text,
    })
    .nullable(),
  ThreadSummary: summary,
  ThreadList: z.strictObject({ threads: z.array(summary), nextPage: text.nullable() }),
  ThreadErased: z.strictObject({ threadId: text, erased: z.literal(true) }),
  AgentList: z.strictObject({
    agents: z.array(
      z.strictObject({
        id: text,
        name: text,
        description: text.optional(),
        icon: text.optional(),
        capabilities: AgentCapabilitiesSchema,
      }),
    ),
  }),
  Me: z.strictObject({
    issuer: text,
    tenant: text.nullable(),
    subject: text,
    scopes: z.array(text),
    authTime: z.number().nullable(),
    usage: z.strictObject({ threads: count, runsInProgress: count, runsLastMinute: count, tokensToday: count }),
    limits: z.strictObject({
      runsPerMinute: count,
      concurrentRuns: count,
      threads: count,
      tokensPerDay: count.nullable(),
    }),
  }),
  AllErased: z.strictObject({ erased: count, pending: count }),
  Health: z.strictObject({ status: z.literal("ok") }),
  KeySet: z.strictObject({
    keys: z.array(z.strictObject({ kty: text, crv: text, x: text, y: text, kid: text, alg: text, use: text })),
  }),
  CopilotInfo: z.looseObject({ version: text, agents: z.record(text, z.looseObject({})) }),
  CopilotConnect: z.looseObject({ threadId: text }),
  CopilotStop: z.looseObject({ runId: text.optional() }),
  CopilotStopped: z.strictObject({ stopped: z.boolean() }),
  CopilotAgent: z.looseObject({ agentId: text }),
  CopilotThreadChange: z.strictObject({ agentId: text, ...threadChangeSchema.shape }),
  CopilotThread: copilotThread,
  CopilotThreadList: z.strictObject({ threads: z.array(copilotThread), nextCursor: text.nullable() }),
  CopilotArchived: z.strictObject({ threadId: text, archived: z.boolean() }),
  CopilotDeleted: z.strictObject({ threadId: text, deleted: z.literal(true) }),
};

export type BodyName = keyof typeof BODIES;
