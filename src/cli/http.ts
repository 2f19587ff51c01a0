import { member, parseJson } from "../base/json.ts";

const EXCERPT_BYTES = 64 * 1024;
const EXCERPT_CHARS = 500;

/** An answer that is not a stream. */
export interface Answer {
  status: number;
  headers: Headers;
  text: string;
  json: unknown;
  /** From an error in the form that the relay and its kits share. */
  code: string | undefined;
}

/** Reads the start of a body, which may be endless. */
export async function readAnswer(response: Response, maxBytes = EXCERPT_BYTES): Promise<Answer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size >= maxBytes) break;
  }
  const text = Buffer.concat(chunks).toString();
  const json = parseJson(text);
  const code = member(member(json, "error"), "code");
  return {
    status: response.status,
    headers: response.headers,
    text,
    json,
    code: typeof code === "string" ? code : undefined,
  };
}

export function describeAnswer({ status, headers, text, json }: Answer): string {
  const message = member(member(json, "error"), "message");
  const isPage = /html/i.test(headers.get("Content-Type") ?? "");
  const said = typeof message === "string" ? message : isPage ? "an HTML page" : text.trim();
  return `HTTP ${status}${said && `: ${excerpt(said)}`}`;
}

export function excerpt(text: string): string {
  return text.length > EXCERPT_CHARS ? `${text.slice(0, EXCERPT_CHARS)}…` : text;
}

/** Where a redirect leads. The query is left out, as it can hold a credential. */
export function redirectTarget({ status, headers }: Answer, from: URL): string | undefined {
  const location = status >= 300 && status < 400 ? headers.get("Location") : null;
  const target = location === null ? null : URL.parse(location, from.href);
  return target ? withoutQuery(target) : undefined;
}

export function withoutQuery(url: URL): string {
  return url.origin + url.pathname;
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/.test(hostname);
}

/** Node's `fetch` says only "fetch failed", and keeps the reason in `cause`. */
export function explainNetworkError(error: unknown): { found: string; cure: string } {
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  const code = String(Reflect.get(Object(cause), "code") ?? "");
  const found = `The connection failed: ${(cause instanceof Error && cause.message) || code}`;
  if (code === "ECONNREFUSED") return { found, cure: "Start the server, and check the URL's host and port." };
  if (/ENOTFOUND|EAI_AGAIN/.test(code)) return { found, cure: "Check the URL's host name." };
  if (/CERT|SIGNATURE/.test(code))
    return { found, cure: "Serve a certificate from a public authority, with its whole chain." };
  if (/SSL|TLS/.test(code)) return { found, cure: "Check that this port speaks https, and not http." };
  return { found, cure: "Check the URL, the server's log, and the timeouts of any proxy on the way." };
}
