import { type DataWrite, JSON_BOUNDS } from "../../protocol/a2ui/operations.ts";
import { refuse } from "../../protocol/a2ui/refusal.ts";
import type { Budget } from "./budget.ts";
import { HOLE, innerUse, type Use } from "./uses.ts";

export const CONTAINER = Symbol("a list or an object");

export type Task = () => void;

/** One path of a data model: what it holds, what it has held, and who depends on it. */
export interface DataNode {
  readonly parent: DataNode | undefined;
  readonly key: string;
  readonly depth: number;
  children?: Map<string, DataNode>;
  /** As a renderer would print it. */
  value?: string | typeof CONTAINER;
  /** Renderers differ in which updates they apply, so any value held before may still be on a screen. */
  held?: Set<string>;
  heldPlain?: boolean;
  uses?: Set<Use>;
  readers?: Set<Task>;
  /** The children that have ever existed, and the templates that repeat over them. */
  items?: Set<DataNode>;
  templates?: Set<(item: DataNode) => void>;
  isInput?: boolean;
  leadsToInput?: boolean;
}

interface Observer {
  judge(text: string, use: Use, typed: boolean): void;
  isPlain(text: string): boolean;
  schedule(task: Task): void;
}

/** A surface's data model, which has each new value judged for the uses that its path is bound to. */
export class DataMirror {
  readonly root: DataNode = { parent: undefined, key: "", depth: 0 };
  /** Rises whenever a template gains a row. */
  rowsAdded = 0;
  readonly #budget: Budget;
  readonly #observer: Observer;

  constructor(budget: Budget, observer: Observer) {
    this.#budget = budget;
    this.#observer = observer;
  }

  at(start: DataNode, path: readonly string[]): DataNode {
    return path.reduce((parent, key) => this.#child(parent, key), start);
  }

  write({ path, value }: DataWrite): void {
    let node = this.root;
    for (const key of path) {
      this.#set(node, CONTAINER);
      // An index past the end leaves gaps, which a template draws as rows without data.
      if (/^[1-9]\d*$/.test(key) && node.children?.get(String(Number(key) - 1))?.value === undefined) {
        this.#set(this.#child(node, "-"), "");
      }
      node = this.#child(node, key);
    }
    // So does removing an item.
    this.#replace(node, value ?? null);
  }

  /** Notes a value that a renderer may write to a path by itself. */
  hold(node: DataNode, text: string): void {
    // One plain value stands for all, so a table that is filled again and again takes no more room.
    if (this.#observer.isPlain(text)) {
      this.#budget.spend(text.length);
      if (node.heldPlain) return;
      this.#budget.assign(node, "heldPlain", true);
    }
    node.held ??= new Set();
    if (!this.#budget.add(node.held, text)) return;
    for (const use of this.#usesAt(node)) this.#judge(node, text, use);
  }

  /** Has every value at or under a node judged for a use, from the first to those yet to come. */
  bind(node: DataNode, use: Use): void {
    node.uses ??= new Set();
    if (this.#budget.add(node.uses, use)) this.#judgeTree(node, use);
  }

  /** Runs the task again when the value at a node changes or becomes writable. */
  watch(node: DataNode, task: Task): void {
    node.readers ??= new Set();
    this.#budget.add(node.readers, task);
  }

  /** Calls back for each item of a list, now and later. */
  repeat(list: DataNode, onItem: (item: DataNode) => void): void {
    list.templates ??= new Set();
    this.#budget.add(list.templates, onItem);
    for (const item of list.items ?? []) this.#observer.schedule(() => onItem(item));
    if (isTyped(list)) this.#list(this.#child(list, "0"));
  }

  /** The user can write here, and the relay will not see it. */
  markInput(node: DataNode): void {
    if (node.isInput) return;
    this.#budget.assign(node, "isInput", true);
    for (let step: DataNode | undefined = node; step && !step.leadsToInput; step = step.parent) {
      this.#budget.assign(step, "leadsToInput", true);
      this.#list(step);
      this.#wake(step);
    }
    for (const use of this.#usesAt(node)) this.#judgeTree(node, use);
    this.#taint(node);
  }

  #taint(node: DataNode): void {
    this.#budget.spend();
    this.#wake(node);
    for (const use of node.uses ?? []) this.#judgeTree(node, use);
    if (node.templates?.size) this.#list(this.#child(node, "0"));
    for (const child of node.children?.values() ?? []) this.#taint(child);
  }

  #child(parent: DataNode, key: string): DataNode {
    if (parent.depth >= JSON_BOUNDS.jsonDepth) refuse("too_large");
    parent.children ??= new Map();
    return this.#budget.obtain(parent.children, key, () => ({ parent, key, depth: parent.depth + 1 }));
  }

  #replace(node: DataNode, value: unknown): void {
    this.#budget.spend();
    if (value === undefined && node.value === undefined) return;
    const isContainer = typeof value === "object" && value !== null;
    const members = new Map<string, unknown>(isContainer ? Object.entries(value) : []);
    if (isContainer) this.#set(node, CONTAINER);
    else this.#set(node, value === undefined ? undefined : String(value ?? ""));
    for (const item of node.items ?? []) if (!members.has(item.key)) this.#replace(item, undefined);
    for (const [key, member] of members) this.#replace(this.#child(node, key), member);
  }

  #set(node: DataNode, value: DataNode["value"]): void {
    if (node.value === value) return;
    if (node.value === undefined && node.parent?.templates?.size) this.rowsAdded++;
    this.#budget.assign(node, "value", value);
    if (typeof value === "string" && value !== "") this.hold(node, value);
    this.#list(node);
    this.#wake(node);
  }

  #list(item: DataNode): void {
    const list = item.parent;
    if (!list) return;
    list.items ??= new Set();
    if (!this.#budget.add(list.items, item)) return;
    for (const onItem of list.templates ?? []) this.#observer.schedule(() => onItem(item));
    if (this.#usesAt(item).has("textPart")) this.#observer.judge(item.key, "textPart", false);
  }

  #wake(node: DataNode): void {
    for (const reader of node.readers ?? []) this.#observer.schedule(reader);
  }

  #usesAt(node: DataNode): Set<Use> {
    this.#budget.spend();
    const uses = new Set(node.uses);
    if (node.parent) for (const outer of this.#usesAt(node.parent)) uses.add(innerUse(outer, node.key));
    return uses;
  }

  #judgeTree(node: DataNode, use: Use): void {
    this.#budget.spend(node.depth);
    if (isTyped(node)) this.#judge(node, "", use);
    for (const text of node.held ?? []) this.#judge(node, text, use);
    for (const item of node.items ?? []) {
      const inner = innerUse(use, item.key);
      // An object is printed with its keys.
      if (inner === "textPart") this.#observer.judge(item.key, inner, false);
      this.#judgeTree(item, inner);
    }
  }

  #judge(node: DataNode, text: string, use: Use): void {
    const typed = isTyped(node);
    this.#observer.judge(typed ? HOLE + text + HOLE : text, use, typed);
  }
}

/** Whether an input writes to this node or to one that contains it. */
export function isTyped(node: DataNode): boolean {
  return node.isInput === true || (node.parent !== undefined && isTyped(node.parent));
}
