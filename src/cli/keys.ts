import { generateKeyPairSync, randomBytes } from "node:crypto";

/** A private ES256 JWK on one line. */
export function signingKey(): string {
  return JSON.stringify(
    generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" }),
  );
}

export function tokenSecret(): string {
  return randomBytes(32).toString("hex");
}

/** In the form that Standard Webhooks gives. */
export function webhookSecret(): string {
  return `whsec_${randomBytes(32).toString("base64")}`;
}
