import { existsSync } from "node:fs";
import { SignJWT } from "jose";
import { readVariables } from "./variables.ts";

interface TokenFlags {
  user: string;
  scope: string;
  audience?: string;
  tenant?: string;
}

/** A token that the relay accepts under `wrangler dev`, by the secret that `init` wrote. */
export function localToken({ user, scope, audience, tenant }: TokenFlags): Promise<string> {
  for (const [flag, value] of Object.entries({ user, audience, tenant }))
    if (value === "") throw new Error(`--${flag} must not be empty.`);
  if (!existsSync(".dev.vars")) throw new Error("There is no .dev.vars here. Run agui-relay init first.");
  const { AUTH_SECRET, AUTH_ISSUER, AUTH_AUDIENCE, AUTH_TENANT_CLAIM } = readVariables(".dev.vars");
  if (!AUTH_SECRET || !AUTH_ISSUER || !AUTH_AUDIENCE) {
    throw new Error(
      ".dev.vars needs AUTH_SECRET, AUTH_ISSUER and AUTH_AUDIENCE to make a token. agui-relay init prints them.",
    );
  }
  if (tenant && !AUTH_TENANT_CLAIM) throw new Error("--tenant needs AUTH_TENANT_CLAIM in .dev.vars.");
  const ofTenant = AUTH_TENANT_CLAIM ? { [AUTH_TENANT_CLAIM]: tenant ?? "local-tenant" } : {};
  return new SignJWT({ ...ofTenant, scope, auth_time: Math.floor(Date.now() / 1000) })
    .setProtectedHeader({ alg: "HS256" })
    .setIssuer(AUTH_ISSUER)
    .setAudience(audience ?? AUTH_AUDIENCE)
    .setSubject(user)
    .setExpirationTime("1h")
    .sign(new TextEncoder().encode(AUTH_SECRET));
}
