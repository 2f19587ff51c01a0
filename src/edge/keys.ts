import {
  createLocalJWKSet,
  createRemoteJWKSet,
  errors,
  type JWTPayload,
  type JWTVerifyGetKey,
  type JWTVerifyOptions,
  jwtVerify,
} from "jose";
import { unavailable } from "../base/errors.ts";
import type { AuthEntry } from "../config/auth.ts";
import { citeLimit, type Limits } from "../config/limits.ts";

const keySets = new WeakMap<AuthEntry, JWTVerifyGetKey>();

/** Verifies with whichever of the entry's keys fits. During a rotation there are several. */
export async function verifyToken(token: string, entry: AuthEntry, limits: Limits): Promise<JWTPayload> {
  const options: JWTVerifyOptions = {
    issuer: entry.issuer,
    audience: entry.audience,
    algorithms: entry.algorithms,
    requiredClaims: ["exp"],
    clockTolerance: limits.clockSkewSeconds,
  };
  if (entry.secret)
    return verifyWithAny(
      token,
      entry.secret.map((secret) => new TextEncoder().encode(secret)),
      options,
    );
  try {
    return (await jwtVerify(token, keySetOf(entry, limits), options)).payload;
  } catch (error) {
    if (error instanceof errors.JWKSMultipleMatchingKeys) return verifyWithAny(token, error, options);
    throw error;
  }
}

async function verifyWithAny(
  token: string,
  keys: Iterable<Uint8Array> | AsyncIterable<CryptoKey>,
  options: JWTVerifyOptions,
): Promise<JWTPayload> {
  for await (const key of keys) {
    try {
      return (await jwtVerify(token, key, options)).payload;
    } catch (error) {
      if (!(error instanceof errors.JWSSignatureVerificationFailed)) throw error;
    }
  }
  throw new errors.JWSSignatureVerificationFailed();
}

function keySetOf(entry: AuthEntry, limits: Limits): JWTVerifyGetKey {
  let keySet = keySets.get(entry);
  if (!keySet) {
    keySet = entry.jwksUrl
      ? remoteKeySet(entry.jwksUrl, limits)
      : createLocalJWKSet(entry.jwks ?? { keys: [] });
    keySets.set(entry, keySet);
  }
  return keySet;
}

function remoteKeySet(url: string, limits: Limits): JWTVerifyGetKey {
  const remote = createRemoteJWKSet(new URL(url), {
    timeoutDuration: limits.jwksTimeoutMs,
    cacheMaxAge: limits.jwksCacheMs,
    cooldownDuration: limits.jwksCooldownMs,
  });
  return async (header, token) => {
    try {
      return await remote(header, token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys)
        throw error;
      const when = error instanceof errors.JWKSTimeout ? ` within ${citeLimit(limits, "jwksTimeoutMs")}` : "";
      // A 401 would log users out over a fault that is not theirs.
      throw unavailable(`The identity provider's keys could not be fetched from jwksUrl${when}. Try again.`);
    }
  };
}
