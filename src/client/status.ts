export interface ConnectionStatus {
  state: "idle" | "connecting" | "open" | "reconnecting" | "failed";
  /** Why it is reconnecting, or has failed. */
  error?: unknown;
}

type Listener = (status: ConnectionStatus) => void;

/** The status of the latest stream that is still open, or else of the last one to end. */
export class Connection {
  status: ConnectionStatus = { state: "idle" };
  readonly #listeners = new Set<Listener>();
  readonly #open = new Map<object, ConnectionStatus>();

  constructor(listener?: Listener) {
    if (listener) this.subscribe(listener);
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Takes one stream's status. A stream that is refused beside a live one changes nothing. */
  report(stream: object, reported: ConnectionStatus): void {
    if (reported.state === "idle" || reported.state === "failed") this.#open.delete(stream);
    else this.#open.set(stream, reported);
    const status = [...this.#open.values()].pop() ?? reported;
    if (status.state === this.status.state && status.error === this.status.error) return;
    this.status = status;
    for (const listener of this.#listeners) listener(status);
  }
}
