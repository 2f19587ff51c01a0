import { compileNfa, type NfaNode } from "../../base/nfa.ts";
import { Dfa, type DfaState } from "./dfa.ts";
import type { Rule } from "./rule.ts";

const compiledBodies = new WeakMap<Rule, NfaNode<Rule>[]>();

function bodyOf(rule: Rule): NfaNode<Rule>[] {
  const nodes = compiledBodies.get(rule) ?? compileNfa(rule.body, rule);
  compiledBodies.set(rule, nodes);
  return nodes;
}

/** Rules compiled into two automata: one finds where matches may begin, the other follows them. */
export class RuleSet {
  readonly leads: Dfa<Rule[]>;
  readonly bodies = new Dfa<Rule>();
  readonly #rules: readonly Rule[];
  readonly #openings = new WeakMap<DfaState<Rule[]>, DfaState<Rule>>();

  constructor(rules: readonly Rule[]) {
    this.#rules = rules;
    const byLead = [...Map.groupBy(rules, (rule) => rule.lead)];
    this.leads = new Dfa(byLead.flatMap(([lead, led]) => (lead === undefined ? [] : compileNfa(lead, led))));
  }

  /** Text begins as a line does. */
  get start(): DfaState<Rule[]> {
    return this.leads.step(this.leads.stateOf([]), 10);
  }

  /** The bodies that may begin at the character after `context`. */
  opening(context: DfaState<Rule[]>): DfaState<Rule> {
    let opening = this.#openings.get(context);
    if (!opening) {
      const led = new Set(context.accepts.flat());
      opening = this.bodies.stateOf(this.#rules.filter((rule) => !rule.lead || led.has(rule)).flatMap(bodyOf));
      this.#openings.set(context, opening);
    }
    return opening;
  }
}
