import type { A2uiLimits } from "../../config/a2ui.ts";
import { refuse } from "../../protocol/a2ui/refusal.ts";

const STEPS_EARNED_PER_CHAR = 4;
const CHARS_READ_PER_STEP = 16;

/**
 * Meters a run's judging, and takes back what a refused message changed. Input earns steps in
 * proportion to its size, so the total stays linear however templates and updates multiply.
 */
export class Budget {
  readonly #reserve: number;
  #steps: number;
  #entries: number;
  #undo: (() => void)[] = [];

  constructor(limits: A2uiLimits) {
    this.#reserve = limits.steps;
    this.#steps = limits.steps;
    this.#entries = limits.mirrorEntries;
  }

  get entriesLeft(): number {
    return this.#entries;
  }

  /** Takes back the entries of a mirror that was dropped. */
  refund(entries: number): void {
    this.#entries += entries;
  }

  /** Unused steps add up only as far as the reserve, so that a long thread cannot afford one very slow message. */
  earn(chars: number): void {
    this.#steps = Math.min(this.#steps, this.#reserve) + chars * STEPS_EARNED_PER_CHAR;
  }

  /** Pays for one step, and for reading `chars` characters in it. */
  spend(chars = 0): void {
    const cost = 1 + chars / CHARS_READ_PER_STEP;
    if (cost > this.#steps) refuse("too_complex", "steps");
    this.#steps -= cost;
  }

  /** Returns whether the item is new. */
  add<Item>(set: Set<Item>, item: Item): boolean {
    this.spend();
    if (set.has(item)) return false;
    this.#retain(() => set.delete(item));
    set.add(item);
    return true;
  }

  obtain<Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value): Value {
    this.spend();
    const known = map.get(key);
    if (known !== undefined) return known;
    this.#retain(() => map.delete(key));
    const value = create();
    map.set(key, value);
    return value;
  }

  assign<Holder, Key extends keyof Holder>(holder: Holder, key: Key, value: Holder[Key]): void {
    const before = holder[key];
    if (before === value) return;
    this.#undo.push(() => {
      holder[key] = before;
    });
    holder[key] = value;
  }

  commit(): void {
    this.#undo = [];
  }

  rollBack(): void {
    for (const undo of this.#undo.reverse()) undo();
    this.#undo = [];
  }

  #retain(release: () => void): void {
    if (this.#entries === 0) refuse("too_large", "mirrorEntries");
    this.#entries--;
    this.#undo.push(() => {
      this.#entries++;
      release();
    });
  }
}
