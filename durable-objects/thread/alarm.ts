/** A thread's one alarm. Each change is a billed write, so it is set only when it must move. */
export class Alarm {
  readonly #storage: DurableObjectStorage;
  #at: number | undefined;

  /** `at` is when it is taken to ring. Asking storage would make every wake wait. */
  constructor(storage: DurableObjectStorage, at: number | undefined) {
    this.#storage = storage;
    this.#at = at;
  }

  setTo(at: number): void {
    if (at === this.#at) return;
    this.#at = at;
    this.#storage.setAlarm(at);
  }

  setNoLaterThan(at: number): void {
    if (this.#at === undefined || at < this.#at) this.setTo(at);
  }

  /** It has rung, or storage was emptied. */
  forget(): void {
    this.#at = undefined;
  }
}
