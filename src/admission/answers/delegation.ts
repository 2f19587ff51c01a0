// RFC 8693's `act` claim says that someone else is using a token's identity.
import { isObject } from "../../base/json.ts";
import type { Caller } from "../../config/caller.ts";

export function isDelegated({ claims }: Caller): boolean {
  return claims.act !== undefined && claims.act !== null;
}

/** The subjects that act for the caller, the current one first. */
export function actorsOf({ claims }: Caller): string[] {
  const actors: string[] = [];
  for (let actor = claims.act; isObject(actor); actor = actor.act)
    if (typeof actor.sub === "string") actors.push(actor.sub);
  return actors;
}
