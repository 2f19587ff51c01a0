import type { NfaNode } from "../../base/nfa.ts";

/** Past this many remembered states and transitions, an automaton forgets them all and starts again. */
const CACHE_WEIGHT = 400_000;
const STATE_WEIGHT = 40;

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
  #weight = 0;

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
      this.#states.set(key, state);
      this.#weight += STATE_WEIGHT + sorted.length;
    }
    return state;
  }

  step(state: DfaState<Label, Note>, rune: number): DfaState<Label, Note> {
    return (rune < 128 ? state.ascii[rune] : state.wide.get(rune)) ?? this.#discover(state, rune);
  }

  #discover(state: DfaState<Label, Note>, rune: number): DfaState<Label, Note> {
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
