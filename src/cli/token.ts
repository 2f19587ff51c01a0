import { existsSync } from "node:fs";
import { SignJWT } from "jose";
import { parseClaims } from "./claims.ts";
import { readEnvFile } from "./env-file.ts";

interface TokenFlags {
  user: string;
  scope?: string[];
  claim?: string[];
  /** Another spelling of `claim`. */
  claims?: string[];
  audience?: string;
  tenant?: string;
}

/** A token that the relay accepts under `wrangler dev`, by the secret that `init` wrote. */
export function localToken(flags: TokenFlags): Promise<string> {
  const { user, scope = [], claim = [], claims = [], audience, tenant } = flags;
  const given = parseClaims([...claims, ...claim]);
  for (const [flag, value] of Object.entries({ user, audience, tenant }))
    if (value === "") throw new Error(`--${flag} must not be empty.`);
  if (!existsSync(".dev.vars")) throw new Error("There is no .dev.vars here. Run agui-relay init first.");
  const { AUTH_SECRET, AUTH_ISSUER, AUTH_AUDIENCE, AUTH_TENANT_CLAIM } = readEnvFile(".dev.vars");
  if (!AUTH_SECRET || !AUTH_ISSUER || !AUTH_AUDIENCE) {
    throw new Error(
      ".dev.vars needs AUTH_SECRET, AUTH_ISSUER and AUTH_AUDIENCE to make a token. agui-relay init prints them.",
    );
  }
  if (tenant && !AUTH_TENANT_CLAIM)
    throw new Error(
      "--tenant needs AUTH_TENANT_CLAIM in .dev.vars. Or name the claim, as in --claim org=acme.",
    );
  const ofTenant = AUTH_TENANT_CLAIM ? { [AUTH_TENANT_CLAIM]: tenant ?? "local-tenant" } : {};
  const now = Math.floor(Date.now() / 1000);
  const standard = {
    iss: AUTH_ISSUER,
    aud: audience ?? AUTH_AUDIENCE,
    sub: user,
    exp: now + 3600,
    auth_time: now,
  };
  return new SignJWT({ ...standard, ...ofTenant, scope: scope.join(" "), ...given })
    .setProtectedHeader({ alg: "HS256" })
    .sign(new TextEncoder().encode(AUTH_SECRET));
}
