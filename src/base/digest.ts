import { base64url } from "jose";
import { canonicalJson } from "./json.ts";

export async function sha256(data: string | Uint8Array<ArrayBuffer>): Promise<Uint8Array> {
  const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
  return new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
}

/** SHA-256 in unpadded base64url. */
export async function digest(data: string | Uint8Array<ArrayBuffer>): Promise<string> {
  return base64url.encode(await sha256(data));
}

export function digestJson(value: unknown): Promise<string> {
  return digest(canonicalJson(value));
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function randomHex(bytes: number): string {
  return toHex(crypto.getRandomValues(new Uint8Array(bytes)));
}
