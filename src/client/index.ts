export type { QueuedRun, RunPage, RunState as RunStatus, RunSummary } from "../wire/runs.ts";
export type { Thread, ThreadPage, ThreadSummary } from "../wire/threads.ts";
export { RelayAgent, type RelayAgentConfig } from "./agent.ts";
export { RelayClientError } from "./error.ts";
export { type RelayFetch, relayFetch } from "./fetch.ts";
export type { RelayOptions } from "./options.ts";
export type { QueuedMessage } from "./sender/message.ts";
export type { Connection, ConnectionStatus } from "./status.ts";
export type { Threads } from "./threads.ts";
