import type { Coverage } from "./coverage.ts";
import type { DfaState } from "./dfa.ts";
import { fold, isInvisible } from "./folding.ts";
import type { Rule } from "./rule.ts";
import type { Context, RuleSet } from "./rule-set.ts";

const LINE_BREAK = 10;
/** Bounds the work per character, whatever the patterns. Text that would need more counts as held too long. */
const LIVE_CANDIDATES = 256;

let steps = 0;

interface Candidate {
  state: DfaState<Rule>;
  start: number;
  /** Where its last match ended, or its start: it holds back everything from here. */
  decidedTo: number;
  /** What it has read, kept only while a rule that validates is in play. */
  text: string | undefined;
}

/**
 * Finds the union of all matches, one character at a time. Chunk boundaries never reach it, which is
 * why every chunking gives the same result. Each character comes with its place in the raw text, so
 * that a caller may feed it decoded JSON escapes.
 */
export class Matcher {
  readonly #rules: RuleSet;
  readonly #coverage: Coverage;
  readonly #heldChars: number;
  #context: Context;
  #opening: DfaState<Rule>;
  readonly #candidates: Candidate[] = [];
  #end = 0;
  readonly #exempt: { start: number; end: number; rule: Rule; text: string }[] = [];
  #highSurrogate: { unit: number; start: number; end: number } | undefined;

  constructor(rules: RuleSet, coverage: Coverage, heldChars: number) {
    this.#rules = rules;
    this.#coverage = coverage;
    this.#heldChars = heldChars;
    this.#context = rules.start;
    this.#opening = rules.opening(this.#context);
  }

  /** The earliest place that a future match could cover. */
  get undecidedFrom(): number {
    return this.#candidates[0]?.start ?? this.#highSurrogate?.start ?? Number.POSITIVE_INFINITY;
  }

  /** The earliest place from which a match could still be taken back. */
  get exemptFrom(): number {
    return this.#candidates.find(({ state }) => state.labels.some(exempts))?.start ?? Number.POSITIVE_INFINITY;
  }

  read(unit: number, start: number, end: number): void {
    const high = this.#highSurrogate;
    if (high && unit >= 0xdc00 && unit <= 0xdfff) {
      this.#highSurrogate = undefined;
      this.#advance(0x10000 + ((high.unit - 0xd800) << 10) + (unit - 0xdc00), high.start, end);
      return;
    }
    if (high) this.#readLoneSurrogate();
    if (unit >= 0xd800 && unit <= 0xdbff) this.#highSurrogate = { unit, start, end };
    else if (unit < 128) this.#advance(unit, start, end);
    else if (!isInvisible(unit)) this.#advance(fold(unit), start, end);
  }

  /** Reads a character that may lead up to a match but that no match may include, such as JSON's own syntax. */
  pass(unit: number): void {
    this.settle(unit);
    this.#updateContext(unit);
  }

  /** Ends every candidate, as if `next` followed. */
  settle(next = LINE_BREAK): void {
    this.#readLoneSurrogate();
    this.#acceptBefore(next, true);
    this.#keepCandidates(0);
  }

  #readLoneSurrogate(): void {
    const high = this.#highSurrogate;
    this.#highSurrogate = undefined;
    if (high) this.#advance(high.unit, high.start, high.end);
  }

  #advance(rune: number, start: number, end: number): void {
    const candidates = this.#candidates;
    if (this.#rules.bodies.step(this.#opening, rune).nodes.length > 0) {
      candidates.push({ state: this.#opening, start, decidedTo: start, text: "" });
    }
    if (candidates.length > 0) this.#advanceCandidates(rune, end);
    this.#end = end;
    this.#updateContext(rune);
  }

  #advanceCandidates(rune: number, end: number): void {
    const candidates = this.#candidates;
    this.#acceptBefore(rune);
    this.#end = end;
    const step = ++steps;
    let live = 0;
    for (const candidate of candidates) {
      const state = this.#rules.bodies.step(candidate.state, rune);
      candidate.state = state;
      const validating = candidate.text !== undefined && state.labels.some(validates);
      candidate.text = validating ? candidate.text + String.fromCodePoint(rune) : undefined;
      this.#accept(candidate, undefined);
      if (!state.canRead && !state.accepts.some(asksWhatFollows)) continue;
      // An earlier candidate in the same state will cover all that this one could.
      if (!validating && state.metAt === step) continue;
      const overflows = live >= LIVE_CANDIDATES;
      if (overflows || end - candidate.decidedTo > this.#heldChars) {
        const suspect = state.labels.find((rule) => !rule.yields && !rule.exempts);
        if (!suspect) continue;
        this.#cover(candidate, suspect);
      }
      state.metAt = step;
      if (!overflows) candidates[live++] = candidate;
    }
    this.#keepCandidates(live);
  }

  /** Setting `length` would free the array's storage, only for the next character to allocate it again. */
  #keepCandidates(count: number): void {
    while (this.#candidates.length > count) this.#candidates.pop();
  }

  #acceptBefore(next: number, isEnd = false): void {
    for (const candidate of this.#candidates) this.#accept(candidate, next, isEnd);
    for (let exempt = this.#exempt.pop(); exempt; exempt = this.#exempt.pop()) {
      const { start, end, rule, text } = exempt;
      // Most have nothing to take back, and need no validation.
      if (rule.exempts && this.#coverage.kindAfter(start) && rule.validate?.(text) !== false)
        this.#coverage.uncover(start, end, rule.exempts);
    }
  }

  /** With `next`, tries the rules that ask what follows; without it, the rest. */
  #accept(candidate: Candidate, next: number | undefined, isEnd = false): void {
    for (const rule of candidate.state.accepts) {
      const fits = next === undefined ? !rule.followedBy : rule.followedBy?.test(String.fromCodePoint(next));
      if (!fits && !(isEnd && rule.orEnd)) continue;
      const { start, text = "" } = candidate;
      if (rule.exempts) this.#exempt.push({ start, end: this.#end, rule, text });
      else if (rule.validate?.(text) !== false) this.#cover(candidate, rule);
    }
  }

  #cover(candidate: Candidate, { kind, tag }: Rule): void {
    this.#coverage.cover(candidate.start, this.#end, kind, "", tag);
    candidate.decidedTo = this.#end;
  }

  #updateContext(rune: number): void {
    const context = this.#rules.leads.step(this.#context, rune);
    if (context === this.#context) return;
    this.#context = context;
    this.#opening = this.#rules.opening(context);
  }
}

const validates = (rule: Rule): boolean => rule.validate !== undefined;
const asksWhatFollows = (rule: Rule): boolean => rule.followedBy !== undefined;
const exempts = (rule: Rule): boolean => rule.exempts !== undefined;
