/** Two items match if their keys are equal. An item whose key is undefined matches nothing. */
export type Key<Item> = (item: Item) => string | undefined;

/** Matches what a snapshot restates with what the thread holds, one to one, strongest evidence first. */
export class Pairing<Item> {
  readonly #restated: readonly Item[];
  readonly #stored: readonly Item[];
  readonly #storedOf = new Map<Item, Item>();
  readonly #restatedOf = new Map<Item, Item>();

  constructor(restated: readonly Item[], stored: readonly Item[]) {
    this.#restated = restated;
    this.#stored = stored;
  }

  storedOf(restated: Item): Item | undefined {
    return this.#storedOf.get(restated);
  }

  restatedOf(stored: Item): Item | undefined {
    return this.#restatedOf.get(stored);
  }

  get size(): number {
    return this.#storedOf.size;
  }

  /** What is still unpaired on each side. */
  get rest(): { restated: Item[]; stored: Item[] } {
    return {
      restated: this.#restated.filter((item) => !this.#storedOf.has(item)),
      stored: this.#stored.filter((item) => !this.#restatedOf.has(item)),
    };
  }

  join(restated: Item, stored: Item): void {
    if (this.#storedOf.has(restated) || this.#restatedOf.has(stored)) return;
    this.#storedOf.set(restated, stored);
    this.#restatedOf.set(stored, restated);
  }

  /**
   * Where several items share a key, they are matched from the newest back, since agents leave out old messages
   * more often than new ones.
   */
  by(key: Key<Item>, storedKey: Key<Item> = key): this {
    const rest = this.rest;
    if (rest.restated.length === 0 || rest.stored.length === 0) return this;
    const candidates = Map.groupBy(rest.stored, storedKey);
    candidates.delete(undefined);
    for (const item of rest.restated.toReversed()) {
      const stored = candidates.get(key(item))?.pop();
      if (stored !== undefined) this.join(item, stored);
    }
    return this;
  }

  /** The same, but where the snapshot has more of a key than the thread, its last ones are the new ones. */
  byFirst(key: Key<Item>, storedKey: Key<Item> = key): this {
    const { restated, stored } = this.rest;
    const storedGroups = Map.groupBy(stored, storedKey);
    const groups = [...Map.groupBy(restated, key)];
    const first = new Set(
      groups.flatMap(([shared, items]) => items.slice(0, storedGroups.get(shared)?.length ?? 0)),
    );
    return this.by((item) => (first.has(item) ? key(item) : undefined), storedKey);
  }
}

export function keyOf(...parts: unknown[]): string {
  return JSON.stringify(parts);
}
