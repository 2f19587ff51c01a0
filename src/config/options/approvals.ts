import type { JsonObject } from "../../base/json.ts";
import type { Exemption } from "../approvals.ts";

/**
 * What it takes to approve a call. Give `tool` or `reason`.
 * @example
 * { tool: "send_payment", scopes: ["payments:approve"], maxAuthAgeSeconds: 300 }
 */
export type ApprovalRuleConfig = {
  /**
   * Matches an interrupt by its call's tool. `"*"` names every tool.
   * @default none
   */
  tool?: string | undefined;
  /**
   * Matches an interrupt by its `reason`.
   * @default none
   */
  reason?: string | undefined;
  /**
   * What the thread's owner needs to approve.
   * @default []
   */
  scopes?: string[] | undefined;
  /**
   * How recent the owner's login must be. An older one gets 401 `step_up_required`.
   * @default none
   */
  maxAuthAgeSeconds?: number | undefined;
  /**
   * Other people who must say yes after the thread's owner has. Needs the Tenant object.
   * @default none
   * @example
   * approvers: { count: 2, scopes: ["payments:review"] }
   */
  approvers?: ApproversConfig | undefined;
  /**
   * Lifts `scopes`, `maxAuthAgeSeconds` and `approvers` for arguments that pass this JSON Schema or function.
   * The function cannot be async.
   * @default none
   * @example
   * unless: { required: ["amount"], properties: { amount: { type: "number", maximum: 100 } } }
   */
  unless?: Exemption | undefined;
  /**
   * Up to 20 arguments whose values a receipt keeps. Needs the Tenant object.
   * @default []
   */
  record?: string[] | undefined;
  /**
   * Whether an answer may change the call's arguments.
   * @default true
   */
  allowEdits?: boolean | undefined;
  /**
   * `"result"` is for an agent that has no interrupts, and takes the answer as the call's result.
   * @default "resume"
   */
  answerAs?: "resume" | "result" | undefined;
  /**
   * A JSON Schema for your own form of a yes.
   * @default none
   * @example
   * yes: { enum: ["pay now"] }
   */
  yes?: JsonObject | undefined;
  /**
   * A JSON Schema for your own form of a plain no.
   * @default none
   */
  no?: JsonObject | undefined;
  /**
   * Replaces the test for a plain no, for an agent that reads another field. It cannot be async.
   * @default none
   */
  denied?: ((payload: unknown) => boolean) | undefined;
};

/** The other people who must approve a call. */
type ApproversConfig = {
  /** What each of them must have. An empty list lets anyone in the tenant see and decide the call. Required. */
  scopes: string[];
  /**
   * How many must say yes, up to 10.
   * @default 1
   */
  count?: number | undefined;
  /**
   * How recent an approver's login must be.
   * @default none
   */
  maxAuthAgeSeconds?: number | undefined;
  /**
   * How long they have, up to 30 days.
   * @default 86_400_000 (1 day)
   */
  expiresAfterMs?: number | undefined;
  /**
   * What a stock client shows meanwhile.
   * @default "Waiting for approval."
   */
  notice?: string | undefined;
};
