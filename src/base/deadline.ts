/** Settles as `work` does, or rejects with `late()` once `ms` have passed. */
export function withDeadline<T>(work: T | Promise<T>, ms: number, late: () => Error): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(late()), ms);
    Promise.resolve(work)
      .finally(() => clearTimeout(timer))
      .then(resolve, reject);
  });
}

/** Resolves as `work` does, or to undefined if it fails or takes longer than `ms`. */
export function resultWithin<T>(work: T | Promise<T>, ms: number): Promise<T | undefined> {
  return withDeadline(work, ms, () => new Error("late")).catch(() => undefined);
}
