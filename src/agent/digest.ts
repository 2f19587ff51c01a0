import { base64url } from "jose";
import { canonicalJson } from "../base/json.ts";

/** SHA-256 in unpadded base64url. By Web Crypto, since the verifier also runs where node:crypto is missing. */
export async function digest(data: string | Uint8Array<ArrayBuffer>): Promise<string> {
  const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
  return base64url.encode(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
}

export function digestJson(value: unknown): Promise<string> {
  return digest(canonicalJson(value));
}
