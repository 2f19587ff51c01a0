/**
 * Runs work one piece at a time. Starting a run and erasing wait for hooks and for the Owner, and no other such
 * decision may be made meanwhile. Reads take no turn.
 */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();

  take<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const result = this.#last.then(work);
    this.#last = result.then(
      () => {},
      () => {},
    );
    return result;
  }
}
