/** A thread's one alarm. Each change is a billed write, so it is set only when it must move. */
export class Alarm {
  readonly #storage: DurableObjectStorage;
  #at: number | undefined;
  #assumedAt: number | undefined;

  /** `assumedAt` is when an idle thread's should ring. Asking storage would make every wake wait. */
  constructor(storage: DurableObjectStorage, assumedAt: number | undefined) {
    this.#storage = storage;
    this.#assumedAt = assumedAt;
  }

  setTo(at: number): void {
    if (at !== (this.#at ?? this.#assumedAt)) this.#set(at);
  }

  /** It goes by no assumption: after a deploy that shortens retention, the stored alarm is later than that. */
  setNoLaterThan(at: number): void {
    if (this.#at === undefined || at < this.#at) this.#set(at);
  }

  /** It has rung, or storage was emptied. */
  forget(): void {
    this.#at = undefined;
    this.#assumedAt = undefined;
  }

  #set(at: number): void {
    this.#at = at;
    this.#storage.setAlarm(at);
  }
}
