/** Some agents number their calls anew in each turn. A transcript needs every call to have its own id. */
export class CallIds {
  readonly #hasCall: (id: string) => boolean;
  /** This run's calls that have no result yet, by the agent's id. */
  readonly #unanswered = new Map<string, string>();

  constructor(hasCall: (id: string) => boolean) {
    this.#hasCall = hasCall;
  }

  start(given: string): string {
    const id = this.#unanswered.get(given) ?? numbered(given, this.#uses(given) + 1);
    this.#unanswered.set(given, id);
    return id;
  }

  /** The call may be an earlier run's, if an interrupt came between it and its result. */
  latest(given: string): string {
    return this.#unanswered.get(given) ?? numbered(given, this.#uses(given));
  }

  answer(given: string): string {
    const id = this.latest(given);
    this.#unanswered.delete(given);
    return id;
  }

  #uses(given: string): number {
    let uses = 0;
    while (this.#hasCall(numbered(given, uses + 1))) uses++;
    return uses;
  }
}

function numbered(given: string, use: number): string {
  return use > 1 ? `${given}~${use}` : given;
}
