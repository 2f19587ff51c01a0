import { canonicalJson } from "./json.ts";

export interface Hash {
  update(data: Uint8Array): Hash;
  digest(encoding: "hex" | "base64" | "base64url"): string;
}

// Workers have this at the relay's compatibility date, and so has Node from 20.16. Unlike an import of
// node:crypto, it asks nothing of a project's bundler or types.
declare const process: {
  getBuiltinModule(id: "node:crypto"): {
    createHash(algorithm: "sha256"): Hash;
    createHmac(algorithm: "sha256", key: string, options: { encoding: "base64" }): Hash;
  };
};

/** A SHA-256 of bytes that arrive in pieces. */
export function newHash(): Hash {
  return process.getBuiltinModule("node:crypto").createHash("sha256");
}

function sha256(text: string): Hash {
  // On workerd, megabytes hash twice as fast if they are encoded first.
  return newHash().update(new TextEncoder().encode(text));
}

/** SHA-256 in unpadded base64url. */
export function digest(text: string): string {
  return sha256(text).digest("base64url");
}

export function digestJson(value: unknown): string {
  return digest(canonicalJson(value));
}

/** SHA-256 in hexadecimal. */
export function hexDigest(text: string): string {
  return sha256(text).digest("hex");
}

/** HMAC-SHA256. The key and the result are base64. */
export function hmac(key: string, text: string): string {
  const mac = process.getBuiltinModule("node:crypto").createHmac("sha256", key, { encoding: "base64" });
  return mac.update(new TextEncoder().encode(text)).digest("base64");
}

/** Not by `Uint8Array.toHex`, which the Node versions that run the CLI lack. */
export function randomHex(bytes: number): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");
}
