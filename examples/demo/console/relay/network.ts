import { fetchWithProgress } from "../../../../src/client/sender/index.ts";

let cable = new AbortController();

/** A cable that can be pulled: requests in flight break, and new ones fail. */
export function overCable(url: string, init: RequestInit): Promise<Response> {
  return fetchWithProgress(url, {
    ...init,
    signal: AbortSignal.any([init.signal ?? cable.signal, cable.signal]),
  });
}

export function cutNetwork(): void {
  cable.abort(new TypeError("The network is cut."));
}

export function restoreNetwork(): void {
  cable = new AbortController();
  wake();
}

/** Resolves once the relay answers again. */
export async function restartRelay(): Promise<void> {
  await fetch("/restart", { method: "POST" });
  wake();
}

/** The client stops backing off when it hears this. */
function wake(): void {
  dispatchEvent(new Event("online"));
}
