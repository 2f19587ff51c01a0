import { compileNfa, type NfaNode } from "../../base/nfa.ts";
import { Dfa, type DfaState } from "./dfa.ts";
import type { Rule } from "./rule.ts";

const compiledBodies = new WeakMap<Rule, NfaNode<Rule>[]>();

function bodyOf(rule: Rule): NfaNode<Rule>[] {
  const nodes = compiledBodies.get(rule) ?? compileNfa(rule.body, rule);
  compiledBodies.set(rule, nodes);
  return nodes;
}

const compiledLeads = new Map<string, NfaNode<string>[]>();

function leadOf(lead: string): NfaNode<string>[] {
  const nodes = compiledLeads.get(lead) ?? compileNfa(lead, lead);
  compiledLeads.set(lead, nodes);
  return nodes;
}

/** Where the text so far stands among the leads. It remembers the bodies that may begin next. */
export type Context = DfaState<string, DfaState<Rule>>;

/** Rules compiled into two automata: one finds where matches may begin, the other follows them. */
export class RuleSet {
  readonly bodies = new Dfa<Rule>();
  readonly #rules: readonly Rule[];
  #leads: Dfa<string, DfaState<Rule>> | undefined;
  #start: Context | undefined;

  constructor(rules: readonly Rule[]) {
    this.#rules = rules;
  }

  /** Compiled on first use, so that a run with no state to guard calls its agent sooner. */
  get leads(): Dfa<string, DfaState<Rule>> {
    if (this.#leads) return this.#leads;
    const leads = this.#rules.flatMap(({ lead, unless }) => [lead ?? [], unless ?? []].flat());
    this.#leads = new Dfa([...new Set(leads)].flatMap(leadOf));
    return this.#leads;
  }

  /** Text begins as a line does. */
  get start(): Context {
    this.#start ??= this.leads.step(this.leads.stateOf([]), 10);
    return this.#start;
  }

  /** The bodies that may begin at the character after `context`. */
  opening(context: Context): DfaState<Rule> {
    if (context.note) return context.note;
    const met = new Set<string | undefined>(context.accepts);
    context.note = this.bodies.stateOf(
      this.#rules.filter(({ lead, unless }) => (!lead || met.has(lead)) && !met.has(unless)).flatMap(bodyOf),
    );
    return context.note;
  }
}
