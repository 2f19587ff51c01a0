export type {
  Approval,
  ApprovalPage,
  Decision,
  InterruptDecision,
  Vote,
  VoteAccepted,
} from "../../wire/approvals.ts";
export { RelayClientError } from "../error.ts";
export { Decisions, type RunSettings } from "./decisions.ts";
export { Inbox, type InboxConfig } from "./inbox.ts";
