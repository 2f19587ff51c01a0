import type { RelayOptions } from "../options.ts";
import { type Fetch, reconnectingFetch } from "./fetch.ts";

export { RelayClientError } from "../error.ts";
export type { ConnectionStatus } from "../status.ts";

/** As in `agui-relay/client`, except that `maxAttempts` defaults to `Infinity`. */
export type ReconnectOptions = Pick<
  RelayOptions,
  "onStatus" | "watchWake" | "maxAttempts" | "minDelayMs" | "maxDelayMs" | "stallMs"
>;

/** What is used of CopilotKit's core, so that this imports nothing of CopilotKit's. */
export interface CopilotKit {
  subscribe(subscriber: { onAgentRunStarted(event: { agent: Agent }): void }): { unsubscribe(): void };
}

interface Agent {
  pendingInterrupts: unknown[];
}

interface RuntimeAgent extends Agent {
  runtimeUrl: string;
  fetch: Fetch;
}

/**
 * Makes the agents at CopilotKit's `runtimeUrl` outlast a broken connection. An answer goes on where it was cut, and
 * a message is sent once the relay can be reached, never twice. Returns the undo.
 *
 * @example
 * const { copilotkit } = useCopilotKit();
 * useEffect(() => reconnectAgents(copilotkit), [copilotkit]);
 */
export function reconnectAgents(copilotkit: CopilotKit, options: ReconnectOptions = {}): () => void {
  const undos = new Map<Agent, () => void>();
  const subscription = copilotkit.subscribe({
    onAgentRunStarted({ agent }) {
      if (!isRuntimeAgent(agent)) return;
      if (!undos.has(agent)) undos.set(agent, wrapFetch(agent, options));
      // CopilotKit sends no message while it holds an interrupt, even one that has expired or whose dialog a failed
      // request has removed. The relay knows which are open, and asks those again.
      agent.pendingInterrupts = [];
    },
  });
  return () => {
    subscription.unsubscribe();
    for (const undo of undos.values()) undo();
  };
}

function isRuntimeAgent(agent: Agent): agent is RuntimeAgent {
  return "runtimeUrl" in agent && "fetch" in agent;
}

/** CopilotKit assigns its own `fetch`, which adds the app's headers, before every run. So this is an accessor. */
function wrapFetch(agent: RuntimeAgent, options: ReconnectOptions): () => void {
  let inner = agent.fetch;
  const outer = reconnectingFetch({
    maxAttempts: Infinity,
    ...options,
    fetch: (url, init) => inner(url, init),
  });
  Object.defineProperty(agent, "fetch", {
    configurable: true,
    get: () => outer,
    set(fetch: Fetch) {
      inner = fetch;
    },
  });
  return () => void Object.defineProperty(agent, "fetch", { value: inner, writable: true });
}
