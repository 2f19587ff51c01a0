import { THREAD_STATUSES } from "../wire/run-status.ts";
import type { BodyName } from "./bodies.ts";

export const PARAMETERS = {
  "Last-Event-ID": { in: "header", type: "string", about: "The cursor to continue from." },
  "Relay-On-Behalf-Of": {
    in: "header",
    type: "string",
    about: "For operators: the user's subject, percent-encoded.",
  },
  Prefer: { in: "header", type: "string", about: "respond-async answers 202 in place of a stream." },
  traceparent: { in: "header", type: "string", about: "Joins the run to a W3C trace." },
  Range: { in: "header", type: "string", about: "One range of bytes." },
  name: { in: "query", type: "string", about: "A file name, to be put in the answer's part." },
  expires: { in: "query", type: "integer", about: "When the URL stops working, in seconds since the epoch." },
  signature: { in: "query", type: "string", about: "The relay's signature of the URL." },
  cursor: { in: "query", type: "string", about: "Where to continue from." },
  follow: { in: "query", type: "boolean", about: "Stay open for later runs." },
  run: { in: "query", type: "string", about: "Confine the stream to this run." },
  protocol: { in: "query", type: "string", values: ["0", "1"], about: "0 gives SSE events as AG-UI 0.x." },
  optional: { in: "query", type: "boolean", about: "Answer null in place of 404, and raise no alert." },
  limit: { in: "query", type: "integer", about: "Entries to a page: 50, up to 200." },
  page: { in: "query", type: "string", about: "The nextPage of an earlier answer." },
  after: { in: "query", type: "integer", about: "Only receipts after the one with this seq." },
  from: { in: "query", type: "string", about: "The first UTC day, as YYYY-MM-DD." },
  to: { in: "query", type: "string", about: "The last UTC day, as YYYY-MM-DD." },
  by: {
    in: "query",
    type: "string",
    about: "Any of user, day, agent and model, with commas. Default: the last three.",
  },
  user: { in: "query", type: "string", about: "Only this subject's usage." },
  archived: { in: "query", type: "boolean", about: "Only archived threads, or only the others." },
  status: {
    in: "query",
    type: "string",
    values: THREAD_STATUSES,
    about: "Only threads whose latest run to have started has this status.",
  },
  includeArchived: { in: "query", type: "boolean", about: "List archived threads too." },
  agentId: { in: "query", type: "string", about: "The agent's key." },
};

export interface Operation {
  summary: string;
  parameters?: (keyof typeof PARAMETERS)[];
  takes?: BodyName | "file";
  /** By status. `events` is a stream of AG-UI events. */
  answers: Record<number, BodyName | "events" | "socket" | "file">;
  access?: "public" | "ticket";
}

const AGENT = "/v1/agents/:agent";
const THREAD = `${AGENT}/threads/:thread`;
const COPILOT = "/copilotkit/agent/:agent";
const COPILOT_THREAD = "/copilotkit/threads/:thread";

const posting = {
  takes: "RunAgentInput",
  parameters: ["Last-Event-ID", "Prefer", "traceparent"],
  answers: { 200: "events", 202: "RunAccepted" },
} satisfies Partial<Operation>;

/** By method and path, as the router spells them. */
export const OPERATIONS: Record<string, Operation> = {
  [`post ${AGENT}`]: {
    summary: "Start or queue a run, or attach to a known one",
    ...posting,
    parameters: [...posting.parameters, "protocol"],
  },
  [`get ${THREAD}/events`]: {
    summary: "Read a thread's events from a cursor, or catch up",
    parameters: ["Last-Event-ID", "cursor", "follow", "run", "protocol"],
    answers: { 101: "socket", 200: "events" },
    access: "ticket",
  },
  [`post ${THREAD}/tickets`]: { summary: "Get a ticket for the thread's events", answers: { 200: "Ticket" } },
  [`get ${THREAD}/runs`]: {
    summary: "List a thread's runs",
    parameters: ["limit", "page"],
    answers: { 200: "RunList" },
  },
  [`post ${THREAD}/runs/:run/cancel`]: { summary: "Cancel a run", answers: { 200: "Run" } },
  [`get ${THREAD}/interrupts`]: {
    summary: "Read a thread's open interrupts, and what became of the others",
    answers: { 200: "InterruptList" },
  },
  [`post ${THREAD}/interrupts/:interrupt`]: {
    summary: "Answer one interrupt",
    takes: "InterruptAnswer",
    parameters: ["traceparent"],
    answers: { 202: "AnswerAccepted" },
  },
  [`post ${THREAD}/files`]: {
    summary: "Upload a file",
    takes: "file",
    parameters: ["name"],
    answers: { 201: "ThreadFile" },
  },
  [`get ${THREAD}/files/:file`]: { summary: "Get a fresh URL for a file", answers: { 200: "ThreadFile" } },
  [`get ${THREAD}`]: { summary: "Read a thread", parameters: ["optional"], answers: { 200: "Thread" } },
  [`put ${THREAD}`]: {
    summary: "Import a thread, as an operator",
    takes: "ThreadImport",
    answers: { 201: "ThreadSummary" },
  },
  [`patch ${THREAD}`]: {
    summary: "Rename or archive a thread",
    takes: "ThreadChange",
    answers: { 200: "ThreadSummary" },
  },
  [`delete ${THREAD}`]: { summary: "Erase a thread", answers: { 200: "ThreadErased" } },
  [`get ${AGENT}/threads`]: {
    summary: "List the caller's threads",
    parameters: ["limit", "page", "archived", "status"],
    answers: { 200: "ThreadList" },
  },
  "get /v1/agents": { summary: "List the agents that the caller may use", answers: { 200: "AgentList" } },
  "get /v1/me": { summary: "Read the caller's identity and usage", answers: { 200: "Me" } },
  "delete /v1/me": {
    summary: "Erase all the caller's threads",
    answers: { 200: "AllErased", 202: "AllErased" },
  },
  "get /v1/approvals": {
    summary: "List the requests that the caller could decide",
    parameters: ["limit", "page"],
    answers: { 200: "ApprovalList" },
  },
  "get /v1/approvals/:approval": { summary: "Read one request, as an approver", answers: { 200: "Approval" } },
  "post /v1/approvals/:approval": {
    summary: "Approve or deny a request",
    takes: "Ballot",
    answers: { 200: "VoteAccepted" },
  },
  "get /v1/tenant": {
    summary: "Read how far the tenant's erasure has got, as an operator",
    answers: { 200: "Tenant" },
  },
  "delete /v1/tenant": {
    summary: "Erase the threads of all the tenant's users, as an operator",
    answers: { 202: "Tenant" },
  },
  "get /v1/tenant/users": {
    summary: "List the tenant's users, as an operator",
    parameters: ["limit", "page"],
    answers: { 200: "UserList" },
  },
  "get /v1/tenant/usage": {
    summary: "Read the tenant's runs and tokens, as an operator",
    parameters: ["from", "to", "by", "user", "limit", "page"],
    answers: { 200: "UsageList" },
  },
  "get /v1/tenant/receipts": {
    summary: "Export the tenant's receipts, as an operator",
    parameters: ["limit", "page", "after"],
    answers: { 200: "ReceiptList" },
  },
  "get /health": {
    summary: "Check that the relay is up and configured",
    answers: { 200: "Health" },
    access: "public",
  },
  "get /.well-known/jwks.json": {
    summary: "Read the relay's public keys",
    answers: { 200: "KeySet" },
    access: "public",
  },
  "get /v1/files/:key/:file": {
    summary: "Download a file, by a URL that the relay gave out",
    parameters: ["expires", "signature", "Range"],
    answers: { 200: "file", 206: "file" },
    access: "public",
  },
  "post /copilotkit": {
    summary: "CopilotKit: its single endpoint. It answers as the route that is named, with events or JSON",
    takes: "CopilotEnvelope",
    answers: { 200: "events" },
  },
  "get /copilotkit/info": { summary: "CopilotKit: describe the runtime", answers: { 200: "CopilotInfo" } },
  [`post ${COPILOT}/run`]: { summary: "CopilotKit: start a run", ...posting },
  [`post ${COPILOT}/connect`]: {
    summary: "CopilotKit: restore a thread",
    takes: "CopilotConnect",
    answers: { 200: "events" },
  },
  [`post ${COPILOT}/stop/:thread`]: {
    summary: "CopilotKit: stop a run",
    takes: "CopilotStop",
    answers: { 200: "CopilotStopped" },
  },
  [`post ${COPILOT}/suggest`]: {
    summary: "CopilotKit: ask for suggestions",
    takes: "RunAgentInput",
    answers: { 200: "events" },
  },
  "get /copilotkit/threads": {
    summary: "CopilotKit: list threads",
    parameters: ["agentId", "limit", "cursor", "includeArchived"],
    answers: { 200: "CopilotThreadList" },
  },
  [`patch ${COPILOT_THREAD}`]: {
    summary: "CopilotKit: rename or archive a thread",
    takes: "CopilotThreadChange",
    answers: { 200: "CopilotThread" },
  },
  [`post ${COPILOT_THREAD}/archive`]: {
    summary: "CopilotKit: archive a thread",
    takes: "CopilotAgent",
    answers: { 200: "CopilotArchived" },
  },
  [`delete ${COPILOT_THREAD}`]: {
    summary: "CopilotKit: erase a thread",
    takes: "CopilotAgent",
    answers: { 200: "CopilotDeleted" },
  },
};
