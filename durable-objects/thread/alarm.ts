/** A thread's one alarm. Each change is a billed write, so it is set only when it must move. */
export class Alarm {
  readonly #storage: DurableObjectStorage;
  #at: number | undefined;

  /** `at` is when it is taken to ring. Asking storage would make every wake wait. */
  constructor(storage: DurableObjectStorage, at: number | undefined) {
    this.#storage = storage;
    this.#at = at;
  }

  ringAt(at: number): void {
    if (at === this.#at) return;
    this.#at = at;
    this.#storage.setAlarm(at);
  }

  ringBy(at: number): void {
    if (this.#at === undefined || at < this.#at) this.ringAt(at);
  }

  /** It has rung, or storage was emptied. */
  forget(): void {
    this.#at = undefined;
  }
}
