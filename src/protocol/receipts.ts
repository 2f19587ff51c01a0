// The format of receipts and of a chain's head. docs/receipts.md specifies it.
import { z } from "zod";
import { decisionSchema } from "../wire/approvals.ts";

export const RECEIPT_TYPE = "relay-receipt+jwt";
export const HEAD_TYPE = "relay-receipt-head+jwt";

/** Whose chain it is. */
const chain = { iss: z.string(), idp: z.string(), tenant: z.string().optional() };

export const receiptSchema = z.object({
  ...chain,
  seq: z.int().positive(),
  /** The SHA-256 of the previous receipt's compact JWS. Null in the first. */
  prev: z.string().nullable(),
  jti: z.string(),
  /** When it was decided, and not when it was signed. */
  iat: z.number(),
  role: z.enum(["owner", "operator", "approver", "relay"]),
  /** Who decided. Absent if the relay did, at an expiry or an erasure. */
  sub: z.string().optional(),
  scopes: z.array(z.string()).optional(),
  auth_time: z.number().optional(),
  /** For whom: the thread's owner. */
  requester: z.string(),
  /** What `sub` said, and how the interrupt stood afterwards. */
  decision: decisionSchema.exclude(["pending"]),
  outcome: decisionSchema,
  agent: z.string(),
  thread: z.string(),
  interrupt: z.string(),
  /** The id of the request, if approvers were asked. */
  approval: z.string().optional(),
  tool: z.string().optional(),
  arguments_sha256: z.string().optional(),
  /** Of the call as the agent made it, if the owner edited it and the agent could ignore that. */
  original_sha256: z.string().optional(),
  record: z.record(z.string(), z.unknown()).optional(),
});

export type Receipt = z.output<typeof receiptSchema>;

/** A receipt as a thread writes it, before the tenant gives it a place in the chain. */
export type UnchainedReceipt = Omit<Receipt, keyof typeof chain | "seq" | "prev">;

export const headSchema = z.object({
  ...chain,
  iat: z.number(),
  /** The oldest receipt that is still kept, or `seq + 1` if none is. */
  first: z.int().positive(),
  /** The latest receipt, and its hash. 0 and null before the first. */
  seq: z.int().min(0),
  hash: z.string().nullable(),
  /** Every public key that has signed one of the tenant's receipts or heads. */
  keys: z.array(z.object({ kty: z.string(), crv: z.string(), x: z.string(), y: z.string(), kid: z.string() })),
});

export type Head = z.output<typeof headSchema>;
