export interface ConnectionStatus {
  state: "idle" | "connecting" | "open" | "reconnecting" | "failed";
  /** Why it is reconnecting, or has failed. */
  error?: unknown;
}

type Listener = (status: ConnectionStatus) => void;

/** The status of the latest stream. */
export class Connection {
  status: ConnectionStatus = { state: "idle" };
  readonly #listeners = new Set<Listener>();
  #latest: Listener | undefined;

  constructor(listener?: Listener) {
    if (listener) this.subscribe(listener);
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** A new stream's way to report. An older stream that is still winding down is no longer heard. */
  reporter(): Listener {
    const report: Listener = (status) => {
      if (this.#latest !== report || (status.state === this.status.state && !status.error)) return;
      this.status = status;
      for (const listener of this.#listeners) listener(status);
    };
    this.#latest = report;
    return report;
  }
}
