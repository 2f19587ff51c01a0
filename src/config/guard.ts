import { z } from "zod";
import { compileNfa } from "../base/nfa.ts";
import { a2uiSchema, mcpAppsSchema } from "./a2ui.ts";
import { hostList, mediaTypeList } from "./hosts.ts";
import { MI } from "./limits.ts";

/** Where in the agent's output a rule applies. docs/guard.md says what each place covers. */
const PLACES = ["text", "arguments", "approvals", "results", "errors", "data"] as const;
export type Place = (typeof PLACES)[number];

const NOT_APPROVALS = PLACES.filter((place) => place !== "approvals");
const TOOL_OUTPUT: readonly Place[] = ["results", "errors"];

const DEFAULT_PLACES = {
  credentials: PLACES,
  sensitiveKeys: PLACES,
  cards: NOT_APPROVALS,
  ssns: NOT_APPROVALS,
  ibans: TOOL_OUTPUT,
  emails: TOOL_OUTPUT,
  phones: TOOL_OUTPUT,
  privateAddresses: TOOL_OUTPUT,
  paths: TOOL_OUTPUT,
  stackTraces: TOOL_OUTPUT,
  markup: PLACES,
} satisfies Record<string, readonly Place[]>;

export type Family = keyof typeof DEFAULT_PLACES;

/** What a coding agent's tools return on purpose. */
const CODE_FAMILIES: readonly Family[] = ["paths", "stackTraces", "markup"];

const PATTERN_CHARS = 1000;
/** The work per character grows with this, though never with the length of the text. */
const PATTERN_STEPS = 600;
const PATTERNS = 100;
const ALLOWED_LITERALS = 1000;

const places = z.array(z.enum(PLACES));
const placement = z.union([z.boolean(), places]).optional();

const patternSchema = z
  .strictObject({
    name: z
      .string()
      .regex(/^[a-z0-9][a-z0-9-]{0,39}$/, "expected up to 40 lower-case letters, digits and dashes"),
    pattern: z.string().max(PATTERN_CHARS),
    places: places.default([...PLACES]),
  })
  .transform(({ pattern, ...rest }, context) => {
    // A boundary at either end is context, which the machine supports. Elsewhere it is not.
    const [, flags = "", opens, body = "", closes] =
      /^(\(\?[a-z]+\))?(\\b)?((?:\\.|[^\\])*?)(\\b)?$/s.exec(pattern) ?? [];
    try {
      compileNfa(flags + body, undefined, PATTERN_STEPS);
    } catch (error) {
      context.addIssue({
        code: "custom",
        path: ["pattern"],
        message: error instanceof Error ? error.message : "not valid",
      });
    }
    return { ...rest, body: flags + body, startsWord: opens !== undefined, endsWord: closes !== undefined };
  });

const inputSchema = z.strictObject({
  rules: z.array(z.string()).min(1).default(["cards", "credentials"]),
  action: z.enum(["redact", "reject"]).default("redact"),
});

const guardKeys = z.strictObject({
  rules: z
    .strictObject({
      credentials: placement,
      sensitiveKeys: placement,
      cards: placement,
      ssns: placement,
      ibans: placement,
      emails: placement,
      phones: placement,
      privateAddresses: placement,
      paths: placement,
      stackTraces: placement,
      markup: placement,
    } satisfies Record<Family, unknown>)
    .default({}),
  patterns: z.array(patternSchema).max(PATTERNS).default([]),
  allow: z.array(z.string().min(1).max(256)).max(ALLOWED_LITERALS).default([]),
  preset: z.literal("code").optional(),
  links: hostList.optional(),
  media: hostList.default([]),
  mediaTypes: mediaTypeList.optional(),
  mediaBytes: z
    .int()
    .positive()
    .default(4 * MI),
  markupChars: z.int().positive().default(MI),
  a2ui: a2uiSchema.prefault({}),
  mcpApps: mcpAppsSchema.prefault({}),
  input: inputSchema.optional(),
});

export const guardSchema = guardKeys.superRefine(({ input, patterns }, context) => {
  // What users type is shown as text, so markup has no meaning there.
  const families = Object.keys(DEFAULT_PLACES).filter((family) => family !== "markup");
  for (const [index, rule] of input?.rules.entries() ?? []) {
    if (families.includes(rule) || patterns.some(({ name }) => name === rule)) continue;
    const message = `expected one of ${families.join(", ")}, or a name in guard.patterns`;
    context.addIssue({ code: "custom", path: ["input", "rules", index], message });
  }
});

export type GuardConfig = z.output<typeof guardSchema>;

export function appliesAt({ rules, preset }: GuardConfig, family: Family, place: Place): boolean {
  const setting = rules[family];
  if (setting !== undefined) return typeof setting === "boolean" ? setting : setting.includes(place);
  if (preset === "code" && place === "results" && CODE_FAMILIES.includes(family)) return false;
  const defaults: readonly Place[] = DEFAULT_PLACES[family];
  return defaults.includes(place);
}
