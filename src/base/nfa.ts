import { RE2JS } from "re2js";

/** One instruction of a program compiled by re2js. The layout is internal to it, hence the pinned version. */
interface Instruction {
  op: number;
  out: number;
  arg: number;
  runes: ArrayLike<number>;
  matchRune(rune: number): boolean;
}

const Op = {
  alt: 1,
  altMatch: 2,
  capture: 3,
  fail: 5,
  match: 6,
  nop: 7,
  rune: 8,
  rune1: 9,
  any: 10,
  anyInLine: 11,
};

/** A point in a pattern that reads one character or, lacking `reads`, accepts. */
export interface NfaNode<Label> {
  id: number;
  label: Label;
  reads: ((rune: number) => boolean) | undefined;
  next: NfaNode<Label>[];
}

let nextId = 0;

/** Returns the nodes at which a match begins. Throws on syntax that a stream cannot decide. */
export function compileNfa<Label>(
  pattern: string,
  label: Label,
  maxSize = Number.POSITIVE_INFINITY,
): NfaNode<Label>[] {
  const program: { inst: Instruction[]; start: number } = RE2JS.compile(pattern).re2().prog;
  if (program.inst.length > maxSize) throw new Error(`the pattern compiles to more than ${maxSize} steps`);
  const nodes = new Map<number, NfaNode<Label>>();
  const unlinked: [NfaNode<Label>, number][] = [];

  const reachable = (from: number): NfaNode<Label>[] => {
    const found: NfaNode<Label>[] = [];
    const visited = new Set([from]);
    for (const index of visited) {
      const instruction = program.inst[index];
      if (!instruction || instruction.op === Op.fail) continue;
      if (instruction.op === Op.alt || instruction.op === Op.altMatch)
        visited.add(instruction.out).add(instruction.arg);
      else if (instruction.op === Op.capture || instruction.op === Op.nop) visited.add(instruction.out);
      else {
        let node = nodes.get(index);
        if (!node) {
          node = { id: nextId++, label, reads: readerOf(instruction), next: [] };
          nodes.set(index, node);
          if (node.reads) unlinked.push([node, instruction.out]);
        }
        found.push(node);
      }
    }
    return found;
  };

  const starts = reachable(program.start);
  for (const [node, out] of unlinked) node.next = reachable(out);
  if (starts.some((node) => !node.reads)) throw new Error("the pattern matches empty text");
  return starts;
}

function readerOf(instruction: Instruction): NfaNode<unknown>["reads"] {
  switch (instruction.op) {
    case Op.match:
      return undefined;
    case Op.rune:
      return (rune) => instruction.matchRune(rune);
    case Op.rune1:
      return (rune) => rune === instruction.runes[0];
    case Op.any:
      return () => true;
    case Op.anyInLine:
      return (rune) => rune !== 10;
    default:
      throw new Error("anchors, word boundaries and lookarounds are not supported");
  }
}
