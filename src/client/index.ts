export { RelayAgent, type RelayAgentConfig } from "./agent.ts";
export { RelayClientError } from "./error.ts";
export { type RelayFetch, relayFetch } from "./fetch.ts";
export type { RelayOptions } from "./options.ts";
export type { Connection, ConnectionStatus } from "./status.ts";
export type { RunStatus, Thread, ThreadPage, ThreadSummary, Threads } from "./threads.ts";
