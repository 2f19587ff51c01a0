export type { ApprovalClaim, AssertionClaims } from "../protocol/assertion.ts";
export type { ApprovedCall } from "./approvals.ts";
export type { VerifierOptions } from "./assertion.ts";
export type { RelayAgentOptions } from "./options.ts";
export { relayAgent } from "./relay-agent.ts";
export type { ReplayStore } from "./replay.ts";
export { type Caller, caller, NoRunError, type RunSelector, takeApproval } from "./runs.ts";
export { type Assertion, createVerifier, type Verifier } from "./verifier.ts";
