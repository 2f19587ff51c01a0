import type { JsonObject } from "../../base/json.ts";
import { allowsCatalog } from "../../config/a2ui.ts";
import type { Component, Operation } from "../../protocol/a2ui/operations.ts";
import { pathReadings, pathSegments, type Version } from "../../protocol/a2ui/paths.ts";
import { refuse } from "../../protocol/a2ui/refusal.ts";
import type { Budget } from "./budget.ts";
import { asksForCredential } from "./credentials.ts";
import { CONTAINER, DataMirror, type DataNode, isTyped, type Task } from "./data-mirror.ts";
import { type Environment, evaluate, type Outcome } from "./evaluate.ts";
import { checkExpansion, type Instance } from "./expansion.ts";
import { withoutIdentity } from "./identity.ts";
import { type Properties, readProperties } from "./properties.ts";
import { isPlain, judgeString, type SurfacePolicy } from "./string-rules.ts";
import { HOLE, type Use } from "./uses.ts";

/** All that one component id has been, and everywhere it has been drawn. */
interface Slot {
  definitions: Map<string, Properties>;
  latest?: Properties;
  scopes: Set<DataNode>;
}

/**
 * One surface as clients may hold it. Renderers disagree on what a repeated creation, a deletion or an
 * update in another message does, so the mirror forgets no component and no value. It judges only what
 * an operation touches, and throws a `SurfaceRefusal`, after which the budget must be rolled back.
 */
export class SurfaceMirror {
  readonly #version: Version;
  readonly #policy: SurfacePolicy;
  readonly #budget: Budget;
  readonly #data: DataMirror;
  readonly #slots = new Map<string, Slot>();
  readonly #pending = new Set<Task>();
  readonly #facts = { root: "root", takesTyping: false, asksForCredential: false, reshaped: false };

  constructor(version: Version, policy: SurfacePolicy, budget: Budget) {
    this.#version = version;
    this.#policy = policy;
    this.#budget = budget;
    this.#data = new DataMirror(budget, {
      judge: (text, use, typed) => this.#judge(text, use, typed),
      isPlain: (text) => isPlain(text, policy),
      schedule: (task) => this.#schedule(task),
    });
  }

  apply(operation: Operation): void {
    const { version, catalogId, root, appearance, components = [], writes = [] } = operation;
    // v0.8 reads paths differently, so one mirror cannot stand for both.
    if ((version === "0.8") !== (this.#version === "0.8")) refuse("malformed");
    const { rowsAdded } = this.#data;
    this.#pending.clear();
    this.#checkCatalog(catalogId);
    if (appearance) this.#admit(readProperties({ type: "", props: { theme: withoutIdentity(appearance) } }));
    if (root !== undefined) this.#budget.assign(this.#facts, "root", root);
    this.#reach(this.#facts.root, this.#data.root);
    for (const write of writes) this.#data.write(write);
    for (const component of components) this.#define(component);
    for (const task of this.#pending) {
      this.#pending.delete(task);
      task();
    }
    if (this.#facts.takesTyping && this.#facts.asksForCredential) refuse("credential_form");
    if (root !== undefined || components.length > 0 || this.#data.rowsAdded > rowsAdded) {
      this.#budget.assign(this.#facts, "reshaped", true);
    }
  }

  /** Call it once a message is applied, which is when a client draws. */
  checkSize(): void {
    if (!this.#facts.reshaped) return;
    const root = { id: this.#facts.root, scope: this.#data.root };
    const { renderedComponents } = this.#policy.settings.limits;
    checkExpansion(root, (parent) => this.#childrenOf(parent), renderedComponents, this.#budget);
    this.#budget.assign(this.#facts, "reshaped", false);
  }

  *#childrenOf({ id, scope }: Instance): Iterable<Instance> {
    const definition = this.#slots.get(id)?.latest;
    for (const child of definition?.children ?? []) yield { id: child, scope };
    for (const { componentId, path } of definition?.templates ?? []) {
      for (const item of this.#locate(path, scope)?.items ?? []) {
        this.#budget.spend();
        if (item.value !== undefined) yield { id: componentId, scope: item };
      }
    }
  }

  #define(component: Component): void {
    if (!this.#policy.settings.components.includes(component.type)) refuse("component");
    this.#checkCatalog(component.props.catalogId);
    const slot = this.#slot(component.id);
    const definition = this.#budget.obtain(slot.definitions, JSON.stringify(component), () => {
      const properties = readProperties(component);
      this.#admit(properties);
      for (const scope of slot.scopes) this.#schedule(() => this.#draw(properties, scope));
      return properties;
    });
    this.#budget.assign(slot, "latest", definition);
  }

  /** Judges what does not depend on where a component is drawn, even if nothing draws it yet. */
  #admit(properties: Properties): void {
    if (properties.takesTyping) this.#budget.assign(this.#facts, "takesTyping", true);
    for (const { text, use } of properties.literals) this.#judge(text, use, false);
    this.#draw(properties, undefined);
  }

  #slot(id: string): Slot {
    return this.#budget.obtain(this.#slots, id, () => ({ definitions: new Map(), scopes: new Set() }));
  }

  #reach(id: string, scope: DataNode): void {
    const slot = this.#slot(id);
    if (!this.#budget.add(slot.scopes, scope)) return;
    for (const definition of slot.definitions.values()) this.#schedule(() => this.#draw(definition, scope));
  }

  #draw(properties: Properties, scope: DataNode | undefined): void {
    for (const { path, use, writes, initial } of properties.bindings) {
      for (const reading of pathReadings(path, this.#version, scope !== this.#data.root)) {
        const node = this.#locate(reading, scope);
        if (!node) continue;
        if (writes) this.#data.markInput(node);
        if (initial) this.#data.hold(node, initial);
        if (use !== "inert") this.#data.bind(node, use);
      }
    }
    for (const { call, use } of properties.calls) this.#follow(call, use, scope);
    if (!scope) return;
    for (const id of [...properties.children, ...properties.possibleChildren]) this.#reach(id, scope);
    for (const { componentId, path } of properties.templates) {
      const list = this.#locate(path, scope);
      if (list) this.#data.repeat(list, (item) => this.#reach(componentId, item));
    }
  }

  /** Judges a call's result now, and again whenever something that it read changes. */
  #follow(call: JsonObject, use: Use, scope: DataNode | undefined): void {
    const task = (): void => {
      if (scope?.parent && scope.value === undefined && !scope.leadsToInput && !isTyped(scope)) {
        this.#data.watch(scope, task);
        return;
      }
      let needsScope = false;
      const environment: Environment = {
        budget: this.#budget,
        checkCatalog: (id) => this.#checkCatalog(id),
        read: (path) => {
          const node = this.#locate(path, scope);
          needsScope ||= !node;
          return node ? this.#read(node, task) : { texts: [""], typed: false };
        },
        bind: (path, boundUse) => {
          const node = this.#locate(path, scope);
          if (node) this.#data.bind(node, boundUse);
        },
        judge: ({ texts, typed }, judgedUse) => {
          if (!needsScope) for (const text of texts) this.#judge(text, judgedUse, typed);
        },
      };
      environment.judge(evaluate(call, environment), use);
    };
    this.#schedule(task);
  }

  #read(node: DataNode, reader: Task): Outcome {
    this.#data.watch(node, reader);
    const typed = node.leadsToInput === true || isTyped(node);
    if (node.value === CONTAINER) {
      this.#data.bind(node, "textPart");
      return { texts: [`[${HOLE}]`], typed };
    }
    const text = node.value ?? "";
    return { texts: [typed ? HOLE + text + HOLE : text], typed };
  }

  #locate(path: string, scope: DataNode | undefined): DataNode | undefined {
    this.#budget.spend(path.length);
    const start = path.startsWith("/") ? this.#data.root : scope;
    return start && this.#data.at(start, pathSegments(path, this.#version));
  }

  #schedule(task: Task): void {
    this.#budget.spend();
    this.#pending.add(task);
  }

  #checkCatalog(id: unknown): void {
    if (id !== undefined && !allowsCatalog(this.#policy.settings, id)) refuse("catalog");
  }

  #judge(text: string, use: Use, typed: boolean): void {
    this.#budget.spend(text.length);
    judgeString(text, use, typed, this.#policy);
    if (use === "text" && !this.#policy.settings.allowCredentialForms && asksForCredential(text)) {
      this.#budget.assign(this.#facts, "asksForCredential", true);
    }
  }
}
