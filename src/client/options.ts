import type { RelayClientError } from "./error.ts";
import type { ConnectionStatus } from "./status.ts";

export interface RelayOptions {
  /** Called before every request. `expired` means that the relay refused the last one, so skip any cache. */
  token?(request: { expired: boolean }): string | undefined | Promise<string | undefined>;
  /** Log the user in again and return true, and the refused request is sent once more. */
  onStepUp?(error: RelayClientError): boolean | Promise<boolean>;
  onStatus?(status: ConnectionStatus): void;
  /** Call `wake` when the network or the app returns. Replaces the browser's events; returns the undo. */
  watchWake?(wake: () => void): () => void;
  /** Defaults to `websocket` in React Native, whose `fetch` cannot stream, and to `sse` elsewhere. */
  transport?: "sse" | "websocket";
  headers?: HeadersInit;
  credentials?: RequestCredentials;
  fetch?(url: string, init: RequestInit): Promise<Response>;
  /** Attempts in a row that may bring nothing before the client gives up. Default 12. */
  maxAttempts?: number;
  /** The first backoff. Default 250. */
  minDelayMs?: number;
  /** The longest backoff. Default 15,000. */
  maxDelayMs?: number;
  /** Silence after which a connection counts as cut. Keep it well above the relay's `heartbeatMs`. */
  stallMs?: number;
}

export const DEFAULT_STALL_MS = 45_000;

/** `url` is the agent's: `https://relay.example/v1/agents/default`. */
export interface Endpoint extends RelayOptions {
  url: string;
}

export function threadUrl({ url }: Endpoint, threadId: string): string {
  return `${threadsUrl(url)}/${encodeURIComponent(threadId)}`;
}

export function threadsUrl(agentUrl: string): string {
  return `${agentUrl.replace(/\/$/, "")}/threads`;
}

/** React Native's `URLSearchParams` is incomplete. */
export function query(values: Record<string, string | number | boolean | undefined>): string {
  const pairs = Object.entries(values)
    .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
    .join("&");
  return pairs && `?${pairs}`;
}
