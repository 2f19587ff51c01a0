import type { z } from "zod";
import { unavailable } from "../src/base/errors.ts";
import { describeIssues } from "../src/base/issues.ts";
import { tryHook } from "../src/config/hooks.ts";
import type { Limits } from "../src/config/limits.ts";
import { misconfigured } from "../src/config/misconfigured.ts";

/** Runs the operator's code. If it throws or hangs the request is refused, with nothing spent. */
export async function callHook<Value>(
  name: string,
  limits: Limits,
  call: () => Value | Promise<Value>,
): Promise<Value> {
  const outcome = await tryHook(name, limits, call);
  if ("fault" in outcome) throw unavailable(`${outcome.message} Try again.`, outcome.fault);
  return outcome.value;
}

/** Throws `misconfigured` if what a hook returned does not pass its schema. */
export function checkedResult<Value>(name: string, value: unknown, schema: z.ZodType<Value>): Value {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw misconfigured(`${name} returned: ${describeIssues(parsed.error)}`);
  return parsed.data;
}
