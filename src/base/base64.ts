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
