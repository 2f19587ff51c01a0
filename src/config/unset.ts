// A variable that is not set matters only if the Worker keeps the part of the configuration that it was to fill.
import { isObject, member } from "../base/json.ts";

const problems = new WeakMap<object, string[]>();

/** Notes against `part` each variable that has no value, with what to do about it. */
export function withRequiredVariables<Part extends object>(
  part: Part,
  variables: [value: unknown, problem: string][],
): Part {
  problems.set(
    part,
    variables.flatMap(([value, problem]) => (value === undefined ? problem : [])),
  );
  return part;
}

/** What is noted against the parts that this configuration still has. */
export function unsetVariables(config: unknown): string[] {
  const agents = member(config, "agents");
  const parts = [member(config, "auth"), isObject(agents) ? Object.values(agents) : []].flat();
  return [...parts, member(config, "signingKey")].flatMap((part) => problems.get(Object(part)) ?? []);
}
