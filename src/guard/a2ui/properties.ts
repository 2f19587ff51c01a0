import { isObject, type JsonObject } from "../../base/json.ts";
import { OFFICIAL_COMPONENTS } from "../../config/a2ui.ts";
import type { Component } from "../../protocol/a2ui/operations.ts";
import { refuse } from "../../protocol/a2ui/refusal.ts";
import { innerUse, type Use } from "./uses.ts";

/** A component's properties, sorted by what must be done about them. */
export interface Properties {
  literals: { text: string; use: Use }[];
  /** `initial` is v0.8's literal beside a path, which renderers may store there. */
  bindings: { path: string; use: Use; writes: boolean; initial: string | undefined }[];
  calls: { call: JsonObject; use: Use }[];
  children: string[];
  /** Any string of a custom component may name a child. */
  possibleChildren: string[];
  templates: { componentId: string; path: string }[];
  takesTyping: boolean;
}

const TEXT_KEYS = /^(text|label|title|description|altText|placeholder|message)$/;
const CHILD_KEYS = /^(child|children|explicitList|trigger|content|entryPointChild|contentChild)$/;
const PATTERN_KEYS = /^(validationRegexp|svgPath)$/;
const INPUT_KEYS = /^(values?|selections?|selected|checked|query)$/;
const CUSTOM_FIELD_TYPES = /input|field|form|textarea|editor/i;

/** v1.0 writes `@path` and `@call`. Both spellings count in every version, as a render call names none. */
export function dynamicField(value: JsonObject, name: "path" | "call"): string | undefined {
  const [first, ...others] = ["path", "@path", "call", "@call"].filter((key) => typeof value[key] === "string");
  if (others.length > 0) refuse("malformed");
  return first?.endsWith(name) ? String(value[first]) : undefined;
}

export function readProperties({ type, props }: Pick<Component, "type" | "props">): Properties {
  const official = OFFICIAL_COMPONENTS.includes(type);
  const takesTyping = official ? type === "TextField" : CUSTOM_FIELD_TYPES.test(type);
  const found: Properties = {
    literals: [],
    bindings: [],
    calls: [],
    children: [],
    possibleChildren: [],
    templates: [],
    takesTyping,
  };

  function useOf(key: string, holderKey: string, outer: Use): Use {
    if (key === "literalString") return outer;
    if (outer !== "unknown") return innerUse(outer, key);
    if (key === "context" && (holderKey === "event" || holderKey === "action")) return "inert";
    if (PATTERN_KEYS.test(key)) return "pattern";
    if (official && holderKey === "" && isWritable(key)) return "inert";
    // Choosing an option copies its value into the data model, from where a text may show it.
    if (official && holderKey === "options" && key === "value") return "textPart";
    return official && TEXT_KEYS.test(key) ? "text" : innerUse(outer, key);
  }

  function isWritable(key: string): boolean {
    return INPUT_KEYS.test(key) || (takesTyping && key === "text");
  }

  function visit(value: unknown, key: string, use: Use, writes: boolean): void {
    if (typeof value === "string") {
      for (const each of alsoAsLabel(use, key)) found.literals.push({ text: value, use: each });
      if (use !== "unknown") return;
      if (CHILD_KEYS.test(key)) found.children.push(value);
      else if (!official) found.possibleChildren.push(value);
    } else if (Array.isArray(value)) {
      for (const item of value) visit(item, key, innerUse(use, ""), writes);
    } else if (isObject(value)) visitObject(value, key, use, writes);
  }

  function visitObject(value: JsonObject, key: string, use: Use, writes: boolean): void {
    const path = dynamicField(value, "path");
    const { componentId, dataBinding, literalString } = value;
    // A computed child, or one that brings its own base path, would be drawn where the mirror does not look.
    const isChildList = "componentId" in value || "template" in value || "explicitList" in value;
    if (official && use === "unknown" && CHILD_KEYS.test(key) && (!isChildList || "basePath" in value)) {
      refuse("malformed");
    }
    if (dynamicField(value, "call") !== undefined) {
      for (const each of alsoAsLabel(use, key)) found.calls.push({ call: value, use: each });
      return;
    }
    if (typeof componentId === "string" && use === "unknown") {
      for (const list of [path, dataBinding]) {
        if (typeof list === "string") found.templates.push({ componentId, path: list });
      }
    } else if (path !== undefined) {
      const initial = typeof literalString === "string" ? literalString : undefined;
      for (const each of alsoAsLabel(use, key)) found.bindings.push({ path, use: each, writes, initial });
    }
    for (const [inner, member] of Object.entries(value)) {
      if (path !== undefined && (inner === "path" || inner === "@path")) continue;
      const memberUse = useOf(inner, key, use);
      visit(member, inner === "literalString" ? key : inner, memberUse, use === "unknown" && isWritable(inner));
    }
  }

  function alsoAsLabel(use: Use, key: string): Use[] {
    if (!takesTyping || !TEXT_KEYS.test(key)) return [use];
    if (use === "text") return ["fieldLabel"];
    return use === "unknown" ? [use, "fieldLabel"] : [use];
  }

  for (const [key, value] of Object.entries(props)) {
    if (key !== "catalogId") visit(value, key, useOf(key, "", "unknown"), isWritable(key));
  }
  return found;
}
