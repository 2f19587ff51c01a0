import { hexDigest } from "../base/digest.ts";

const ID_DIGITS = 24;
const PREFIX_DIGITS = 16;

/**
 * The ids that the relay makes up during a run. Each is a hash of the run's random seed and a count, so a
 * replay yields the same ids, while an agent that has seen one cannot work out the next.
 */
export class InventedIds {
  readonly #stem: string;
  #count = 0;

  /** Each stage counts by itself, since a replay does not repeat the opening. */
  constructor(seed: string, stage: "opening" | "closing") {
    this.#stem = `${seed} ${stage}`;
  }

  next(kind: "relay" | "approval" | "legacy"): string {
    return `${kind}-${hexDigest(`${this.#stem} ${++this.#count}`).slice(0, ID_DIGITS)}`;
  }
}

/** The start of every id that the relay supplies for an agent's event that came without one. */
export function eventIdPrefix(seed: string): string {
  return `relay-${hexDigest(`${seed} events`).slice(0, PREFIX_DIGITS)}`;
}
