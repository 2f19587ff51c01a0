import { z } from "zod";
import { type Body, count, interrupt, text, time } from "./fields.ts";

const COMMENT_CHARS = 2000;

export const decisionSchema = z.enum([
  "pending",
  "approved",
  "denied",
  "cancelled",
  "unclear",
  "withdrawn",
  "expired",
]);
/**
 * How an answered interrupt stands. `pending`: the owner said yes, and approvers have yet to. `withdrawn` and
 * `expired`: a yes that was taken back or ran out before the agent was told. `unclear`: neither a yes nor a no.
 */
export type Decision = z.infer<typeof decisionSchema>;

const vote = {
  /** The approver. */
  subject: text,
  decision: z.enum(["approve", "deny"]),
  /** ISO 8601. */
  at: time,
  comment: text.optional(),
};
const voteSchema = z.strictObject(vote);
/** One approver's yes or no. */
export interface Vote extends Body<typeof vote> {}
export const votes = z.array<z.ZodType<Vote>>(voteSchema);

const call = z.strictObject({ name: text, arguments: text });

const approval = {
  id: text,
  /** The agent's key. */
  agent: text,
  /** The subject of the thread's owner, who asked. */
  requester: text,
  /** The call, with its arguments as JSON text, edits included. Null if there is `tools` or `question` instead. */
  tool: call.nullable(),
  /** The calls, if one answer decides several. */
  tools: z.array(call).optional(),
  /** The calls as the agent made them, if the owner has edited one. An agent that ignores edits would make these. */
  original: z.array(call).optional(),
  /** The interrupt's message, if it is about no call. */
  question: text.optional(),
  /** Send it with a vote. It changes when the owner edits the call. */
  argumentsSha256: text,
  /** Those cast since the last edit. */
  votes,
  /** The yeses that are still missing, and the scopes that each of those approvers must have. */
  needs: z.array(z.strictObject({ count, scopes: z.array(text) })),
  /** ISO 8601. */
  requestedAt: time,
  /** ISO 8601. With too few yeses by then, it ends as a no. */
  expiresAt: time,
};
export const approvalSchema = z.strictObject(approval);
/** A request that waits for approvers. */
export interface Approval extends Body<typeof approval> {}

/** An entry of an interrupt's `metadata.relay.approvers`: who must agree after the owner. */
export interface ExpectedApprovers {
  count: number;
  /** What each of them must have. */
  scopes: string[];
  /** The rule's `unless` is a function, which is asked only once the owner answers. */
  mayBeExempt?: boolean;
}

const approvalPage = {
  /** Oldest first. A page may be short or empty and yet not be the last. */
  approvals: z.array<z.ZodType<Approval>>(approvalSchema),
  /** Pass it as `page` for more. Null on the last page. */
  nextPage: text.nullable(),
};
export const approvalPageSchema = z.strictObject(approvalPage);
/** One page of the requests that the caller could decide. */
export interface ApprovalPage extends Body<typeof approvalPage> {}

const ballot = {
  decision: vote.decision,
  /** As the request had it when it was read. */
  argumentsSha256: text,
  /** Up to 2,000 characters, for the owner and the other approvers. */
  comment: text.max(COMMENT_CHARS).nullish(),
};
export const ballotSchema = z.strictObject(ballot);
/** The body of `POST /v1/approvals/:id`. */
export interface Ballot extends Body<typeof ballot> {}

const voteAccepted = { id: text, decision: decisionSchema, votes };
export const voteAcceptedSchema = z.strictObject(voteAccepted);
/** How a request stands after a vote. */
export interface VoteAccepted extends Body<typeof voteAccepted> {}

const interruptAnswer = {
  status: z.enum(["resolved", "cancelled"]),
  payload: z.unknown().optional(),
  /** So that an entry of `resume` can be sent as it is. It must be the id in the path. */
  interruptId: text.optional(),
  metadata: z
    .strictObject({
      relay: z.strictObject({
        allowEdits: z
          .boolean()
          .describe(
            "False says that the answer is for the call as shown. A yes that would change it is refused.",
          ),
      }),
    })
    .optional(),
};
/**
 * The body of `POST T/interrupts/:id`. It is strict, since `{status: "resolved", approved: false}` would otherwise be
 * an answer with no payload, which is a yes.
 */
export const interruptAnswerSchema = z.strictObject(interruptAnswer);

const answerAccepted = {
  decision: decisionSchema,
  /** The run that tells the agent. Absent while another interrupt, or an approver, is waited for. */
  runId: text.optional(),
};
export const answerAcceptedSchema = z.strictObject(answerAccepted);
/** How an interrupt stands after an answer. */
export interface AnswerAccepted extends Body<typeof answerAccepted> {}

const interruptDecision = {
  interruptId: text,
  decision: decisionSchema,
  toolCallId: text.optional(),
  /** The name of the tool that was asked about. */
  tool: text.optional(),
  /** Whether the owner edited the call, so that the transcript may not have what was decided on. */
  edited: z.literal(true).optional(),
  /** The run that told the agent. Absent until it has started. */
  runId: text.optional(),
  /** Present if approvers were asked. */
  votes: votes.optional(),
  /** Present while the decision is `pending`. */
  approval: z.optional<z.ZodType<Approval>>(approvalSchema),
};
const interruptDecisionSchema = z.strictObject(interruptDecision);
/** What became of an interrupt that has been answered. */
export interface InterruptDecision extends Body<typeof interruptDecision> {}

export const threadInterrupts = {
  /** What waits for the user's answer. */
  interrupts: z.array(interrupt),
  /** The latest 200, oldest first. Absent only during a deploy, from a thread that still runs older code. */
  decisions: z.array<z.ZodType<InterruptDecision>>(interruptDecisionSchema).optional(),
};
export const threadInterruptsSchema = z.strictObject(threadInterrupts);
/** A thread's open interrupts, and what became of the others. */
export interface ThreadInterrupts extends Body<typeof threadInterrupts> {}

const receiptPage = {
  /** Compact JWSs, oldest first. */
  receipts: z.array(text),
  /** A JWS that states the chain's first and last receipt as of now. */
  head: text,
  /** Pass it as `page` for more. Null on the last page. */
  nextPage: text.nullable(),
};
export const receiptPageSchema = z.strictObject(receiptPage);
/** One page of a tenant's receipts. `npx agui-relay verify` checks an export of such pages. */
export interface ReceiptPage extends Body<typeof receiptPage> {}
