import { exportJWK, generateKeyPair, SignJWT } from "jose";

export const ISSUER = "https://id.example";
export const AUDIENCE = "chat";

export const now = () => Math.floor(Date.now() / 1000);

export async function keyPair(alg = "ES256", kid = undefined) {
  const { privateKey, publicKey } = await generateKeyPair(alg, { extractable: true });
  const privateJwk = { ...(await exportJWK(privateKey)), kid };
  return { alg, kid, key: privateKey, privateJwk, publicJwk: { ...(await exportJWK(publicKey)), kid } };
}

export function hmac(alg = "HS256") {
  const secret = `${crypto.randomUUID()}${crypto.randomUUID()}`;
  return { alg, secret, key: new TextEncoder().encode(secret) };
}

export function sign({ alg, kid, key }, claims = {}) {
  const payload = { iss: ISSUER, aud: AUDIENCE, sub: crypto.randomUUID(), exp: now() + 600, ...claims };
  return new SignJWT(payload).setProtectedHeader({ alg, kid }).sign(key);
}
