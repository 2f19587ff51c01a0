// A token gets the first `auth` entry that accepts it, so a broad entry can take every token from a later one.
import { jsonEqual, member } from "../base/json.ts";
import type { AuthEntry } from "./auth.ts";

export const UNSHADOW = "Give each its own audience, or put the one that asks for more first";

/** Whether `earlier` accepts every token that `later` would. What an `identify` hook accepts cannot be known. */
export function shadows(earlier: AuthEntry, later: AuthEntry): boolean {
  return !earlier.identify && !later.identify && shadowsButForHooks(earlier, later);
}

export function shadowsButForHooks(earlier: AuthEntry, later: AuthEntry): boolean {
  return (
    earlier.issuer === later.issuer &&
    earlier.header?.toLowerCase() === later.header?.toLowerCase() &&
    earlier.cookie === later.cookie &&
    covers(keysOf(earlier), keysOf(later)) &&
    covers(earlier.algorithms, later.algorithms) &&
    covers(earlier.audience, later.audience) &&
    covers(earlier.authorizedParties, later.authorizedParties) &&
    covers(typeOf(earlier), typeOf(later)) &&
    covers(earlier.tenantClaim, later.tenantClaim) &&
    Object.entries(earlier.require).every(([claim, value]) => member(later.require, claim) === value)
  );
}

/** Each is one accepted value, a list of them, or `undefined` for any. */
function covers(broad: unknown, narrow: unknown): boolean {
  if (broad === undefined) return true;
  return [narrow].flat().every((value) => [broad].flat().some((other) => jsonEqual(value, other)));
}

function keysOf({ jwksUrl, jwks, secret }: AuthEntry): unknown {
  return jwksUrl ? new URL(jwksUrl).href : (jwks?.keys ?? secret);
}

/** RFC 7515 lets `typ` differ in case, and leave its prefix out. */
function typeOf({ typ }: AuthEntry): string | undefined {
  return typ?.toLowerCase().replace(/^application\//, "");
}
