import type { NfaNode } from "../../base/nfa.ts";

/**
 * What all automata in the isolate may remember between them, at about 32 bytes a unit. Past it they
 * forget everything and start again.
 */
const CACHE_WEIGHT = 600_000;
const STATE_WEIGHT = 40;

const cache = { weight: 0, holders: new Set<{ forget(): void }>() };

function charge(holder: { forget(): void }, weight: number): void {
  cache.weight += weight;
  if (cache.weight > CACHE_WEIGHT) {
    for (const each of cache.holders) each.forget();
    cache.holders.clear();
    cache.weight = weight;
  }
  cache.holders.add(holder);
}

export interface DfaState<Label, Note = never> {
  /** For the owner of the automaton to fill in. */
  note: Note | undefined;
  readonly nodes: readonly NfaNode<Label>[];
  readonly accepts: readonly Label[];
  /** The patterns still in play, each once. */
  readonly labels: readonly Label[];
  readonly canRead: boolean;
  /** Scratch space, so that a caller can spot a state it has met in this step without searching. */
  metAt: number;
  readonly ascii: (DfaState<Label, Note> | undefined)[];
  readonly wide: Map<number, DfaState<Label, Note>>;
}

/** A deterministic automaton over many patterns, built only as far as the text leads it. */
export class Dfa<Label, Note = never> {
  readonly #restarts: readonly NfaNode<Label>[];
  readonly #states = new Map<string, DfaState<Label, Note>>();

  /** `restarts` are tried anew at every character, which makes the search unanchored. */
  constructor(restarts: readonly NfaNode<Label>[] = []) {
    this.#restarts = restarts;
  }

  stateOf(nodes: Iterable<NfaNode<Label>>): DfaState<Label, Note> {
    const sorted = [...new Set(nodes)].sort((left, right) => left.id - right.id);
    const key = sorted.map((node) => node.id).join();
    let state = this.#states.get(key);
    if (!state) {
      const accepts = sorted.filter((node) => !node.reads).map((node) => node.label);
      const labels = [...new Set(sorted.map((node) => node.label))];
      state = {
        nodes: sorted,
        accepts,
        labels,
        canRead: accepts.length < sorted.length,
        metAt: 0,
        note: undefined,
        ascii: new Array(128),
        wide: new Map(),
      };
      charge(this, STATE_WEIGHT + sorted.length / 2);
      this.#states.set(key, state);
    }
    return state;
  }

  step(state: DfaState<Label, Note>, rune: number): DfaState<Label, Note> {
    return (rune < 128 ? state.ascii[rune] : state.wide.get(rune)) ?? this.#discover(state, rune);
  }

  #discover(state: DfaState<Label, Note>, rune: number): DfaState<Label, Note> {
    charge(this, 1);
    const readers = [...state.nodes, ...this.#restarts].filter((node) => node.reads?.(rune));
    const next = this.stateOf(readers.flatMap((node) => node.next));
    if (rune < 128) state.ascii[rune] = next;
    else state.wide.set(rune, next);
    return next;
  }

  forget(): void {
    for (const state of this.#states.values()) {
      state.ascii.fill(undefined);
      state.wide.clear();
    }
    this.#states.clear();
  }
}
