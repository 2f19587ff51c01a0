import type { NfaNode } from "./nfa.ts";

/** Past this many remembered states and transitions, an automaton forgets them all and starts again. */
const CACHE_WEIGHT = 400_000;
const STATE_WEIGHT = 40;

export interface DfaState<Label> {
  readonly nodes: readonly NfaNode<Label>[];
  readonly accepts: readonly Label[];
  readonly ascii: (DfaState<Label> | undefined)[];
  readonly wide: Map<number, DfaState<Label>>;
}

/** A deterministic automaton over many patterns, built only as far as the text leads it. */
export class Dfa<Label> {
  readonly #restarts: readonly NfaNode<Label>[];
  readonly #states = new Map<string, DfaState<Label>>();
  #weight = 0;

  /** `restarts` are tried anew at every character, which makes the search unanchored. */
  constructor(restarts: readonly NfaNode<Label>[] = []) {
    this.#restarts = restarts;
  }

  stateOf(nodes: Iterable<NfaNode<Label>>): DfaState<Label> {
    const sorted = [...new Set(nodes)].sort((left, right) => left.id - right.id);
    const key = sorted.map((node) => node.id).join();
    let state = this.#states.get(key);
    if (!state) {
      const accepts = sorted.filter((node) => !node.reads).map((node) => node.label);
      state = { nodes: sorted, accepts, ascii: new Array(128), wide: new Map() };
      this.#states.set(key, state);
      this.#weight += STATE_WEIGHT + sorted.length;
    }
    return state;
  }

  step(state: DfaState<Label>, rune: number): DfaState<Label> {
    return (rune < 128 ? state.ascii[rune] : state.wide.get(rune)) ?? this.#discover(state, rune);
  }

  #discover(state: DfaState<Label>, rune: number): DfaState<Label> {
    if (++this.#weight > CACHE_WEIGHT) this.#forget();
    const readers = [...state.nodes, ...this.#restarts].filter((node) => node.reads?.(rune));
    const next = this.stateOf(readers.flatMap((node) => node.next));
    if (rune < 128) state.ascii[rune] = next;
    else state.wide.set(rune, next);
    return next;
  }

  #forget(): void {
    for (const state of this.#states.values()) {
      state.ascii.fill(undefined);
      state.wide.clear();
    }
    this.#states.clear();
    this.#weight = 0;
  }
}
