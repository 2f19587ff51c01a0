import { EncryptJWT, type JWTPayload, jwtDecrypt } from "jose";

const SEAL = { alg: "dir", enc: "A256GCM" };
const encoder = new TextEncoder();

/** Each has its own key, so that what was sealed for one cannot be opened as the other. */
type Purpose = "ticket" | "job";

/** Encrypts claims for the holder of the private key whose secret part is `d`. */
export async function seal(claims: JWTPayload, d: string, purpose: Purpose): Promise<string> {
  return new EncryptJWT(claims).setProtectedHeader(SEAL).encrypt(await sealingKey(d, purpose));
}

export async function unseal(sealed: string, d: string, purpose: Purpose): Promise<JWTPayload> {
  const options = { keyManagementAlgorithms: [SEAL.alg], contentEncryptionAlgorithms: [SEAL.enc] };
  return (await jwtDecrypt(sealed, await sealingKey(d, purpose), options)).payload;
}

/** Derived, so that operators have one key to keep, and no key both signs and encrypts. */
async function sealingKey(d: string, purpose: Purpose): Promise<Uint8Array> {
  const secret = await crypto.subtle.importKey("raw", encoder.encode(d), "HKDF", false, ["deriveBits"]);
  const info = encoder.encode(`agui-relay ${purpose} seal`);
  const derivation = { name: "HKDF", hash: "SHA-256", salt: new Uint8Array(), info };
  return new Uint8Array(await crypto.subtle.deriveBits(derivation, secret, 256));
}
