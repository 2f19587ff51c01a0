// Holds the documented configuration to the schemas. `npm run typecheck` fails at the last line with what to do.
import type { z } from "zod";
import type { configSchema } from "../../src/config/config.ts";
import type { ItemOf, ObjectOf } from "../../src/config/known-keys.ts";
import type { RelayConfig } from "../../src/index.ts";

type Same<Left, Right> = [Left, Right] extends [Right, Left] ? true : false;
type Or<First, Second> = [First] extends [never] ? Second : First;

/** The deepest differences, as advice. */
type Drift<Documented, Schema, Path extends string> = [Documented | Schema] extends [never]
  ? never
  : Or<
      | Drift<ItemOf<Documented>, ItemOf<Schema>, `${Path}[]`>
      | MemberDrift<ObjectOf<Documented>, ObjectOf<Schema>, Path>,
      Same<Documented, Schema> extends true
        ? never
        : `${Path} has one type in src/config/options and another in its schema, or is optional in only one`
    >;

type MemberDrift<Documented, Schema, Path extends string> = [Documented] extends [never]
  ? never
  : [Schema] extends [never]
    ? never
    : {
        [Key in (keyof Documented | keyof Schema) & string]: Key extends keyof Documented
          ? Key extends keyof Schema
            ? Drift<Documented[Key], Schema[Key], `${Path}.${string extends Key ? "*" : Key}`>
            : `Add ${Path}.${Key} to its schema in src/config, or remove it from src/config/options`
          : `Add ${Path}.${Key} to its type in src/config/options, with a comment and a @default`;
      }[(keyof Documented | keyof Schema) & string];

type Holds<Claim extends true> = Claim;
type Says<Advice, Start extends string> = [Advice] extends [never]
  ? false
  : [Advice] extends [`${Start}${string}`]
    ? true
    : false;
type Deep<Rule> = { agents: Record<string, { rules?: Rule[] | "client" }> };

export type DriftIsFound = [
  Holds<Says<Drift<Deep<{ a?: 1 }>, Deep<{ a?: 1; b?: 1 }>, "">, "Add .agents.*.rules[].b to its type">>,
  Holds<Says<Drift<Deep<{ a?: 1; b?: 1 }>, Deep<{ a?: 1 }>, "">, "Add .agents.*.rules[].b to its schema">>,
  Holds<Says<Drift<Deep<{ a?: 1 }>, Deep<{ a?: 1 | 2 }>, "">, ".agents.*.rules[].a has one type">>,
  Holds<Says<Drift<Deep<{ a?: 1 }>, Deep<{ a: 1 }>, "">, ".agents.*.rules[].a has one type">>,
];

type NothingToDo<Advice extends never> = Advice;

export type KeysAreDocumented = NothingToDo<Drift<RelayConfig, z.input<typeof configSchema>, "config">>;
