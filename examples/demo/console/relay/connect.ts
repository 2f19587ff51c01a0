import { RelayAgent, RelayClientError } from "../../../../src/client/index.ts";
import type { Place } from "../place.ts";
import type { Network } from "./network.ts";
import { tokenFor } from "./personas.ts";
import { WireLog } from "./wire-log.ts";

export interface Link {
  agent: RelayAgent;
  log: WireLog;
}

/** An app needs only `url`, `threadId` and `token`. The rest serves the network switch and the inspector. */
export function connect(url: string, { threadId, persona }: Place, network: Network): Link {
  const log = new WireLog();
  let token: string | undefined;
  const agent = new RelayAgent({
    url,
    threadId,
    async token({ expired }) {
      if (expired || !token) token = await tokenFor(persona);
      return token;
    },
    fetch: async (target, init) => log.tap(target, init, await network.fetch(target, init)),
    maxAttempts: Number.POSITIVE_INFINITY,
  });
  return { agent, log };
}

export function describeError(error: unknown): string {
  if (error instanceof RelayClientError) return `${error.message} (${error.code})`;
  return error instanceof Error ? error.message : String(error);
}
