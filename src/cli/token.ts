import { existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";
import { SignJWT } from "jose";

/** A token that the relay accepts under `wrangler dev`, by the secret that `init` wrote. */
export function localToken(user: string, scope: string): Promise<string> {
  if (!existsSync(".dev.vars")) throw new Error("There is no .dev.vars here. Run agui-relay init first.");
  const { AUTH_SECRET, AUTH_ISSUER, AUTH_AUDIENCE } = parseEnv(
    readFileSync(".dev.vars", "utf8").replace(/^\uFEFF/, ""),
  );
  if (!AUTH_SECRET || !AUTH_ISSUER || !AUTH_AUDIENCE) {
    throw new Error(".dev.vars needs AUTH_SECRET, AUTH_ISSUER and AUTH_AUDIENCE to make a token.");
  }
  return new SignJWT({ scope, auth_time: Math.floor(Date.now() / 1000) })
    .setProtectedHeader({ alg: "HS256" })
    .setIssuer(AUTH_ISSUER)
    .setAudience(AUTH_AUDIENCE)
    .setSubject(user)
    .setExpirationTime("1h")
    .sign(new TextEncoder().encode(AUTH_SECRET));
}
