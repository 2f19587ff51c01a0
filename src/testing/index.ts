// agui-relay/testing: runs your own Worker from Node, with a scripted agent and tokens for anyone.

export type { AgentRequest, Responder, ScriptedAgent, SignedApproval } from "./agent.ts";
export { Refusal, type Run } from "./answers.ts";
export type { Login, LoginOptions } from "./issuers.ts";
export type { OperatorOptions } from "./login.ts";
export { type OutboundRequest, type RelayOptions, startRelay, type TestRelay } from "./relay.ts";
export { askApproval, callTool, emit, fail, type Step, say, useTokens } from "./steps.ts";
export type { AnswerOptions, Outcome, SendOptions, TestUser, ThreadOptions } from "./user.ts";
