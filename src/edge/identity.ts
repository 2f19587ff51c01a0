import type { JWTPayload } from "jose";
import { z } from "zod";
import { withDeadline } from "../base/deadline.ts";
import { RelayError } from "../base/errors.ts";
import { describeIssues } from "../base/issues.ts";
import { member } from "../base/json.ts";
import type { AuthEntry, Identity } from "../config/auth.ts";
import type { Caller } from "../config/caller.ts";
import { citeLimit, type Limits } from "../config/limits.ts";

const identifier = z.union(
  [z.string().min(1).max(1024), z.int().transform(String)],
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
): RelayError {
  return new RelayError(code, message, { headers: { "WWW-Authenticate": 'Bearer error="invalid_token"' } });
}

/** Reads who a verified token speaks for. */
export async function callerOf(claims: JWTPayload, entry: AuthEntry, limits: Limits): Promise<Caller> {
  for (const [claim, value] of Object.entries(entry.require)) {
    const actual = member(claims, claim);
    if (![actual].flat().includes(value))
      throw unauthenticated(`The token's "${claim}" claim is not the required value.`);
  }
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
  return { ...parsed.data, issuer: entry.id, expiresAt: claims.exp ?? 0, claims };
}

async function identify(claims: JWTPayload, entry: AuthEntry, limits: Limits): Promise<Identity> {
  if (!entry.identify) return {};
  const late = unauthenticated(`The relay's identify() took longer than ${citeLimit(limits, "hookMs")}.`);
  try {
    const identity = await withDeadline(entry.identify(claims), limits.hookMs, () => late);
    if (identity && typeof identity === "object") return identity;
  } catch (error) {
    if (error === late) throw late;
  }
  throw unauthenticated("The relay's identify() did not accept this token.");
}
