import { existsSync } from "node:fs";
import { SignJWT } from "jose";
import { readVariables } from "./variables.ts";

/** A token that the relay accepts under `wrangler dev`, by the secret that `init` wrote. */
export function localToken(user: string, scope: string): Promise<string> {
  if (user === "") throw new Error("--user must not be empty.");
  if (!existsSync(".dev.vars")) throw new Error("There is no .dev.vars here. Run agui-relay init first.");
  const { AUTH_SECRET, AUTH_ISSUER, AUTH_AUDIENCE } = readVariables(".dev.vars");
  if (!AUTH_SECRET || !AUTH_ISSUER || !AUTH_AUDIENCE) {
    throw new Error(
      ".dev.vars needs AUTH_SECRET, AUTH_ISSUER and AUTH_AUDIENCE to make a token. agui-relay init prints them.",
    );
  }
  return new SignJWT({ scope, auth_time: Math.floor(Date.now() / 1000) })
    .setProtectedHeader({ alg: "HS256" })
    .setIssuer(AUTH_ISSUER)
    .setAudience(AUTH_AUDIENCE)
    .setSubject(user)
    .setExpirationTime("1h")
    .sign(new TextEncoder().encode(AUTH_SECRET));
}
