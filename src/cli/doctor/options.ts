import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { headerName } from "../../config/fields.ts";
import { readEnvFile } from "../env-file.ts";
import { isLoopback } from "../http.ts";

const MAX_TIMEOUT_SECONDS = 3600;

const FLAGS = {
  token: { type: "string" },
  "token-header": { type: "string" },
  key: { type: "string" },
  audience: { type: "string" },
  issuer: { type: "string" },
  header: { type: "string", multiple: true },
  prompt: { type: "string", default: "Without using any tool, count from 1 to 40 in words." },
  timeout: { type: "string", default: "120" },
} as const;

interface Options {
  url: URL;
  headers: Record<string, string>;
  prompt: string;
  timeoutMs: number;
}

export interface AgentOptions extends Options {
  /** The relay's `signingKey`. */
  key: string | undefined;
  audience: string | undefined;
  issuer: string | undefined;
}

export interface RelayOptions extends Options {
  token: string;
  tokenHeader: string | undefined;
}

/** Refuses every mistake before anything is called. No message repeats a value, as most can be secret. */
export async function readOptions(args: string[]): Promise<AgentOptions | RelayOptions> {
  const { values, positionals } = parseArgs({ args, options: FLAGS, allowPositionals: true });
  const url = positionals.length === 1 ? URL.parse(positionals[0] ?? "") : null;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Error("doctor takes one http(s) URL: an agent's endpoint, or a relay's address with --token.");
  if (url.username || url.password)
    throw new Error('The URL holds a login. Send it with --header "Authorization: Basic …" instead.');
  const seconds = Number(values.timeout);
  if (!(seconds > 0 && seconds <= MAX_TIMEOUT_SECONDS))
    throw new Error(`--timeout takes seconds, above 0 and up to ${MAX_TIMEOUT_SECONDS}.`);
  if (values.prompt.trim() === "") throw new Error("--prompt must not be empty.");
  const headers = Object.fromEntries((values.header ?? []).map(readHeader));
  const options = { url, headers, prompt: values.prompt, timeoutMs: Math.ceil(seconds * 1000) };

  const { token, "token-header": tokenHeader, key, audience, issuer } = values;
  if (token === undefined) {
    if (tokenHeader !== undefined) throw new Error("--token-header needs --token.");
    return { ...options, key: key === undefined ? undefined : readKey(key), audience, issuer };
  }
  if ((key ?? audience ?? issuer) !== undefined)
    throw new Error("--key, --audience and --issuer are for an agent, and --token is for a relay.");
  if (url.protocol === "http:" && !isLoopback(url))
    throw new Error("Use the relay's https URL: over http, the token would travel in the clear.");
  if (tokenHeader !== undefined && !headerName.safeParse(tokenHeader).success)
    throw new Error("--token-header takes a header's name.");
  return { ...options, token: readToken(token === "-" ? await text(process.stdin) : token), tokenHeader };
}

function readHeader(line: string): [string, string] {
  const [, name = "", value = ""] = /^([^:]*):([\t\x20-\x7e]*)$/.exec(line.trim()) ?? [];
  if (!headerName.safeParse(name.trim()).success)
    throw new Error('--header takes "Name: value", in ASCII on one line.');
  return [name.trim(), value.trim()];
}

function readToken(given: string): string {
  const token = given.trim().replace(/^Bearer\s+/i, "");
  if (!/^(\S+=)?[\w-]+\.[\w-]+\.[\w-]+$/.test(token))
    throw new Error("--token takes a user's JWT, or - to read it from standard input.");
  return token;
}

function readKey(path: string): string {
  const mistake = "--key takes a file: what keygen printed, or a .dev.vars with RELAY_SIGNING_KEY.";
  let content: string;
  try {
    content = readFileSync(path, "utf8").trim();
  } catch {
    throw new Error(`${mistake} That one cannot be read.`);
  }
  const key = /^[[{]/.test(content) ? content : readEnvFile(path).RELAY_SIGNING_KEY;
  if (!key) throw new Error(`${mistake} That one holds no key.`);
  return key;
}
