/**
 * Runs work one piece at a time. Starting a run and erasing wait for hooks and for the Owner, and no other such
 * decision may be made meanwhile. A read waits for it only to learn of a run that is not stored yet.
 */
export class Mutex {
  #last: Promise<unknown> = Promise.resolve();

  hold<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const result = this.#last.then(work);
    this.#last = result.then(
      () => {},
      () => {},
    );
    return result;
  }
}
