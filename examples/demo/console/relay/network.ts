/** A cable that can be pulled: requests in flight break, and new ones fail. */
export class Network {
  #cable = new AbortController();

  fetch(url: string, init: RequestInit): Promise<Response> {
    const signals = init.signal ? [init.signal, this.#cable.signal] : [this.#cable.signal];
    return fetch(url, { ...init, signal: AbortSignal.any(signals) });
  }

  cut(): void {
    this.#cable.abort(new TypeError("The network is cut."));
  }

  restore(): void {
    this.#cable = new AbortController();
    // The client stops backing off when it hears this.
    dispatchEvent(new Event("online"));
  }
}
