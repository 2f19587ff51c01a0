import { InterruptSchema, MessageSchema, RunAgentInputSchema } from "@ag-ui/core/schemas";
import { z } from "zod";
import { STATUS_BY_CODE } from "../base/errors.ts";
import {
  answerAcceptedSchema,
  approvalPageSchema,
  approvalSchema,
  ballotSchema,
  interruptAnswerSchema,
  receiptPageSchema,
  threadInterruptsSchema,
  voteAcceptedSchema,
} from "../wire/approvals.ts";
import { text } from "../wire/fields.ts";
import { threadFileSchema } from "../wire/files.ts";
import { agentListSchema, allErasedSchema, meSchema } from "../wire/owner.ts";
import { runAcceptedSchema, runPageSchema, runStateSchema, runSummarySchema } from "../wire/runs.ts";
import { tenantStateSchema, usagePageSchema, userPageSchema } from "../wire/tenant.ts";
import { threadChangeSchema, threadImportSchema } from "../wire/thread-change.ts";
import {
  threadErasedSchema,
  threadPageSchema,
  threadSchema,
  threadSummarySchema,
  ticketSchema,
} from "../wire/threads.ts";

const copilotThread = threadSummarySchema
  .omit({ agent: true, threadId: true, status: true })
  .extend({ id: text, agentId: text });

/** Every JSON body, by the name it has in the description. The routes parse runs and thread changes with these. */
export const BODIES = {
  RunAgentInput: RunAgentInputSchema,
  Message: MessageSchema,
  Interrupt: InterruptSchema,
  ThreadChange: threadChangeSchema,
  ThreadImport: threadImportSchema.extend({ messages: z.array(MessageSchema).min(1) }),
  Error: z.strictObject({ error: z.looseObject({ code: z.enum(Object.keys(STATUS_BY_CODE)), message: text }) }),
  Run: runStateSchema,
  RunAccepted: runAcceptedSchema,
  RunSummary: runSummarySchema,
  RunList: runPageSchema,
  Ticket: ticketSchema,
  Thread: threadSchema.nullable(),
  ThreadSummary: threadSummarySchema,
  ThreadList: threadPageSchema,
  ThreadFile: threadFileSchema,
  ThreadErased: threadErasedSchema,
  InterruptList: threadInterruptsSchema,
  InterruptAnswer: interruptAnswerSchema,
  AnswerAccepted: answerAcceptedSchema,
  Approval: approvalSchema,
  ApprovalList: approvalPageSchema,
  Ballot: ballotSchema,
  VoteAccepted: voteAcceptedSchema,
  ReceiptList: receiptPageSchema,
  Tenant: tenantStateSchema,
  UserList: userPageSchema,
  UsageList: usagePageSchema,
  AgentList: agentListSchema,
  Me: meSchema,
  AllErased: allErasedSchema,
  Health: z.strictObject({ status: z.literal("ok") }),
  KeySet: z.strictObject({
    keys: z.array(z.strictObject({ kty: text, crv: text, x: text, y: text, kid: text, alg: text, use: text })),
  }),
  CopilotInfo: z.looseObject({ version: text, agents: z.record(text, z.looseObject({})) }),
  CopilotConnect: z.looseObject({ threadId: text, cursor: text.optional() }),
  CopilotEnvelope: z.looseObject({
    method: z.enum(["info", "agent/run", "agent/connect", "agent/stop", "resource/request"]),
    params: z.looseObject({}).optional(),
    body: z.unknown().optional(),
  }),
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
