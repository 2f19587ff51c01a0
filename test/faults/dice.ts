import { seededRandom } from "../support/credentials.ts";

/** Every choice that the test makes, from one seed, and a count of what came of them. */
export class Dice {
  /** How often each kind of thing happened. A kind that is here with 0 fails the test. */
  counts = new Map();
  #random;
  #decks = new Map();
  #serial = 0;

  constructor(seed) {
    // Scrambled, since the generator's first values are nearly equal for nearby seeds.
    this.#random = seededRandom(Math.imul(seed, 0x9e3779b1) >>> 0);
  }

  below(bound) {
    return Math.floor(this.#random() * bound);
  }

  chance(probability) {
    return this.#random() < probability;
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  shuffle(items) {
    const rest = [...items];
    return items.map(() => rest.splice(this.below(rest.length), 1)[0]);
  }

  /** Deals from a shuffled deck, so that even a short test meets every option. Repeat one to favour it. */
  deal(subject, options) {
    if (!this.#decks.get(subject)?.length) this.#decks.set(subject, this.shuffle(options));
    this.require(options.map((option) => `${subject}: ${option}`));
    const option = this.#decks.get(subject).pop();
    this.count(`${subject}: ${option}`);
    return option;
  }

  /** Cuts a text at random places. */
  split(text) {
    const pieces = [];
    for (let start = 0; start < text.length; start += pieces.at(-1).length)
      pieces.push(text.slice(start, start + 1 + this.below(24)));
    return pieces;
  }

  id(prefix) {
    return `${prefix}-${++this.#serial}.`;
  }

  require(kinds) {
    for (const kind of kinds) this.count(kind, 0);
  }

  count(kind, times = 1) {
    this.counts.set(kind, (this.counts.get(kind) ?? 0) + times);
  }
}
