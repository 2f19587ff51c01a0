import { Inbox } from "../../../../src/client/approvals/index.ts";
import { RelayAgent, RelayClientError, type RelayOptions } from "../../../../src/client/index.ts";
import type { Place } from "../place.ts";
import type { Network } from "./network.ts";
import { type Persona, tokenFor } from "./personas.ts";
import { WireLog } from "./wire-log.ts";

export interface Link {
  agent: RelayAgent;
  log: WireLog;
}

/** An app needs only `url`, `threadId` and `token`. The rest serves the network switch and the inspector. */
export function connect(url: string, { threadId, persona }: Place, network: Network): Link {
  const log = new WireLog();
  const agent = new RelayAgent({
    url,
    threadId,
    token: login(persona),
    fetch: async (target, init) => log.tap(target, init, await network.fetch(target, init)),
    maxAttempts: Number.POSITIVE_INFINITY,
  });
  return { agent, log };
}

export function connectInbox(agentUrl: string, persona: Persona, network: Network): Inbox {
  const url = new URL(agentUrl).origin;
  return new Inbox({ url, token: login(persona), fetch: (target, init) => network.fetch(target, init) });
}

function login(persona: Persona): RelayOptions["token"] {
  let token: string | undefined;
  return async ({ expired }) => {
    if (expired || !token) token = await tokenFor(persona);
    return token;
  };
}

export function describeError(error: unknown): string {
  if (error instanceof RelayClientError) return `${error.message} (${error.code})`;
  return error instanceof Error ? error.message : String(error);
}
