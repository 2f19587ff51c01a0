import { type CryptoKey, calculateJwkThumbprint, importJWK, type JWK } from "jose";
import type { Config } from "../config/config.ts";
import { misconfigured } from "../config/misconfigured.ts";

export interface SigningKeys {
  privateKey: CryptoKey | Uint8Array;
  kid: string;
  /** The signing key first, then those kept for rotation. */
  publicKeys: JWK[];
}

// Results are cached but promises are not, since in a Worker one request cannot safely await another's promise.
const imported = new WeakMap<Config, SigningKeys>();

export async function signingKeys(config: Config): Promise<SigningKeys> {
  const keys = imported.get(config) ?? (await importKeys(config.signingKey));
  imported.set(config, keys);
  return keys;
}

async function importKeys([first, ...others]: Config["signingKey"]): Promise<SigningKeys> {
  try {
    const signer = await publicKey(first);
    const publicKeys = [signer, ...(await Promise.all(others.map(publicKey)))];
    return { privateKey: await importJWK(first, "ES256"), kid: signer.kid, publicKeys };
  } catch {
    throw misconfigured("signingKey: not a valid ES256 key");
  }
}

async function publicKey({ kty, crv, x, y, kid }: Config["signingKey"][0]): Promise<JWK & { kid: string }> {
  const key = { kty, crv, x, y };
  await importJWK(key, "ES256");
  return { ...key, kid: kid ?? (await calculateJwkThumbprint(key)), alg: "ES256", use: "sig" };
}
