import type { RelayOptions } from "./options.ts";

/** Calls `act` when the signal aborts, at once if it has. Returns the undo. */
export function onAbort(signal: AbortSignal | null | undefined, act: () => void): () => void {
  if (signal?.aborted) act();
  signal?.addEventListener("abort", act);
  return () => signal?.removeEventListener("abort", act);
}

/** Calls `wake` when the network or the app returns. Returns the undo. */
export function onWake({ watchWake }: RelayOptions, wake: () => void): () => void {
  if (watchWake) return watchWake(wake);
  const page: Document | undefined = globalThis.document;
  const ifVisible = (): void => {
    if (!page?.hidden) wake();
  };
  globalThis.addEventListener?.("online", wake);
  page?.addEventListener("visibilitychange", ifVisible);
  return () => {
    globalThis.removeEventListener?.("online", wake);
    page?.removeEventListener("visibilitychange", ifVisible);
  };
}

/** Waits `ms`, or until the signal aborts, or, given `wakeable`, until the network or the app returns. */
export async function pause(ms: number, signal?: AbortSignal, wakeable?: RelayOptions): Promise<void> {
  const undo: (() => void)[] = [];
  await new Promise<void>((resolve) => {
    const timer = setTimeout(resolve, ms);
    undo.push(() => clearTimeout(timer), onAbort(signal, resolve));
    if (wakeable) undo.push(onWake(wakeable, resolve));
  });
  for (const step of undo) step();
}
