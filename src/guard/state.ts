import { isObject } from "../base/json.ts";
import type { Filters } from "./filters.ts";

/** What clients may see of an agent's state. */
export function guardState(state: unknown, filters: Filters): unknown {
  const { hidden } = filters.agent.state;
  const hasHidden = isObject(state) && hidden.some((key) => Object.hasOwn(state, key));
  const visible = hasHidden
    ? Object.fromEntries(Object.entries(state).filter(([key]) => !hidden.includes(key)))
    : state;
  return filters.at("data").values.value(visible);
}
