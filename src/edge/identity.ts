import type { JWTPayload } from "jose";
import { z } from "zod";
import { type Fault, RelayError } from "../base/errors.ts";
import { describeIssues } from "../base/issues.ts";
import { member } from "../base/json.ts";
import type { AuthEntry, Identity } from "../config/auth.ts";
import type { Caller } from "../config/caller.ts";
import { tryHook } from "../config/hooks.ts";
import type { Limits } from "../config/limits.ts";

export const MAX_SUBJECT_CHARS = 1024;

const identifier = z.union(
  [z.string().min(1).max(MAX_SUBJECT_CHARS), z.int().transform(String)],
  "expected a non-empty string",
);

const identitySchema = z.object({
  subject: identifier,
  tenant: identifier.optional(),
  scopes: z.array(z.string()),
  authTime: z.number().optional(),
});

export function unauthenticated(
  message: string,
  code: "unauthenticated" | "token_expired" = "unauthenticated",
  fault?: Fault,
): RelayError {
  return new RelayError(code, message, {
    headers: { "WWW-Authenticate": 'Bearer error="invalid_token"' },
    fault,
  });
}

/** Reads who a verified token speaks for. */
export async function callerOf(claims: JWTPayload, entry: AuthEntry, limits: Limits): Promise<Caller> {
  for (const [claim, value] of Object.entries(entry.require)) {
    const actual = member(claims, claim);
    if (![actual].flat().includes(value))
      throw unauthenticated(`The token's "${claim}" claim is not the required value.`);
  }
  const { authorizedParties } = entry;
  if (authorizedParties && claims.azp !== undefined && !authorizedParties.some((party) => party === claims.azp))
    throw unauthenticated('The token\'s "azp" claim is not among authorizedParties.');
  const custom = await identify(claims, entry, limits);
  const parsed = identitySchema.safeParse({
    subject: custom.subject ?? claims.sub,
    tenant: custom.tenant ?? (entry.tenantClaim && member(claims, entry.tenantClaim)) ?? undefined,
    scopes:
      custom.scopes ??
      (typeof claims.scope === "string" ? claims.scope.split(" ").filter(Boolean) : (claims.scope ?? [])),
    authTime: custom.authTime ?? claims.auth_time ?? undefined,
  });
  if (!parsed.success)
    throw unauthenticated(`The token names no usable identity. ${describeIssues(parsed.error)}`);
  if (entry.tenantClaim && parsed.data.tenant === undefined) {
    throw unauthenticated(`The token has no "${entry.tenantClaim}" claim to name its tenant.`);
  }
  return {
    ...parsed.data,
    issuer: entry.id,
    expiresAt: claims.exp ?? 0,
    claims,
    ...(entry.actsFor && { actsFor: entry.actsFor }),
  };
}

async function identify(claims: JWTPayload, entry: AuthEntry, limits: Limits): Promise<Identity> {
  if (!entry.identify) return {};
  const { identify } = entry;
  const outcome = await tryHook("identify", limits, () => identify(claims));
  const refused = "The relay's identify() did not accept this token.";
  if ("value" in outcome) {
    if (outcome.value && typeof outcome.value === "object") return outcome.value;
    throw unauthenticated(refused);
  }
  const { fault, message } = outcome;
  if (typeof fault.error === "string") throw unauthenticated(message, "unauthenticated", fault);
  // Throwing is how the hook refuses a token, but nobody throws these on purpose.
  const { thrown } = fault.error;
  const isMistake = [TypeError, ReferenceError, SyntaxError, RangeError].some((type) => thrown instanceof type);
  throw unauthenticated(refused, "unauthenticated", isMistake ? fault : undefined);
}
