import { isObject } from "../base/json.ts";
import type { Redactor } from "./redactor.ts";

/** What clients may see of an agent's state. */
export function guardState(state: unknown, hidden: readonly string[], redactor: Redactor): unknown {
  if (!isObject(state) || !hidden.some((key) => Object.hasOwn(state, key))) return redactor.value(state);
  return redactor.value(Object.fromEntries(Object.entries(state).filter(([key]) => !hidden.includes(key))));
}
