/// <reference lib="esnext.typedarrays" />
import { base64url } from "jose";

/** Without decoding it. Line breaks count as data, so this is never below the truth. */
export function decodedBytes(base64: string): number {
  return Math.floor((base64.replace(/={1,2}$/, "").length * 3) / 4);
}

export function isBase64(text: string): boolean {
  return !/[^A-Za-z0-9+/=\r\n]/.test(text);
}

/** Undefined unless the data is UTF-8 text. */
export function decodeText(base64: string): string | undefined {
  try {
    const bytes = base64url.decode(
      base64
        .replace(/[=\r\n]/g, "")
        .replaceAll("+", "-")
        .replaceAll("/", "_"),
    );
    return bytes.includes(0)
      ? undefined
      : new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes);
  } catch {
    return undefined;
  }
}

export function encodeText(text: string): string {
  const base64 = base64url.encode(text).replaceAll("-", "+").replaceAll("_", "/");
  return base64.padEnd(Math.ceil(base64.length / 4) * 4, "=");
}

/** Undefined if it is not base64. Like `encodeBytes`, it is for the Worker: the Node versions that run the CLI lack these. */
export function decodeBytes(base64: string): Uint8Array | undefined {
  try {
    return Uint8Array.fromBase64(base64);
  } catch {
    return undefined;
  }
}

export function encodeBytes(bytes: Uint8Array): string {
  return bytes.toBase64();
}

/** About the first `bytes` bytes, and no fewer. */
export function decodeHead(base64: string, bytes: number): Uint8Array | undefined {
  const start = base64.slice(0, 2 * bytes).replace(/\s/g, "");
  return decodeBytes(base64.length > 2 * bytes ? start.slice(0, start.length - (start.length % 4)) : start);
}
