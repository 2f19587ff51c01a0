// TypeScript looks for excess properties in an object literal, but not in one that a function returns.
import type { RelayConfig } from "./options/relay.ts";
import type { Quotas } from "./quotas.ts";

type Callable = (...args: never[]) => unknown;

/** The schemas allow further keys in these, which hold values made elsewhere. */
type OpenKey = "service" | "signingKey" | "jwks" | "context";

/** Of the forms that a setting may take, the list's items and the plain object. */
export type ItemOf<Setting> = Setting extends readonly (infer Item)[] ? Item : never;
export type ObjectOf<Setting> = Exclude<Extract<Setting, object>, Callable | readonly unknown[]>;

/**
 * Stands for "nothing is wrong": a key that every configuration has. With `never` in its place, TypeScript would
 * refuse a configuration whose type is a type parameter.
 */
type Fine = "agents";

/** A complaint about each key in `Given` that `Known` lacks. It descends by `Known`, which is sure to end. */
type Complaints<Given, Known, Path extends string> = Given extends object
  ? unknown extends Given | Known
    ? Fine
    : Given extends readonly unknown[]
      ? ItemComplaints<Given[number], ItemOf<Known>, Path>
      : MemberComplaints<Given, ObjectOf<Known>, Path>
  : Fine;

type ItemComplaints<Given, Known, Path extends string> = [Known] extends [never]
  ? Fine
  : Fine | Complaints<Given, Known, Path>;

type MemberComplaints<Given, Known, Path extends string> = [Known] extends [never]
  ? Fine
  : Spelt<KeyOf<Known>> extends "*"
    ?
        | Fine
        | {
            [Key in KeyOf<Given>]: Complaints<Given[Key], Known[keyof Known], `${Path}${Spelt<Key>}.`>;
          }[KeyOf<Given>]
    :
        | Fine
        | Unknown<Exclude<KeyOf<Given>, keyof Known>, Path>
        | {
            [Key in Exclude<KeyOf<Known>, OpenKey>]: Complaints<
              Given[Key & keyof Given],
              Known[Key],
              `${Path}${Key}.`
            >;
          }[Exclude<KeyOf<Known>, OpenKey>];

type KeyOf<Table> = keyof Table & (string | number);

type Unknown<Key extends string | number, Path extends string> =
  Key extends Spelt<Key> ? `No such key: ${Path}${Key}` : Fine;

/** A key that is computed is written `*`. */
type Spelt<Key extends string | number> = Record<never, never> extends Record<Key, unknown> ? "*" : Key;

/** Of all hooks, only `quotas` is refused for a key too many in its result. */
type PlanComplaints<Given> = Given extends { quotas?: ((...args: never[]) => infer Plan) | undefined }
  ? Complaints<Awaited<Plan>, Quotas, "quotas().">
  : Fine;

/**
 * A sentence for each key, at any depth, that the relay would refuse. `createRelay` demands these as properties, so
 * that the compiler's error quotes them.
 */
export type KeyErrors<Given> = Complaints<Given, RelayConfig, ""> | PlanComplaints<Given>;

/** `RelayConfig`, so that editors show its comments. The other branch only lets TypeScript infer `Given`. */
export type Inferring<Given> = [never] extends [Given] ? RelayConfig : Given;
