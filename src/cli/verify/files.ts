// Reads exports, heads and key sets in the forms that people save them in.
import { createReadStream, statSync } from "node:fs";
import { decodeProtectedHeader, type JWK } from "jose";
import { z } from "zod";
import { member, parseJson } from "../../base/json.ts";
import { HEAD_TYPE } from "../../protocol/receipts.ts";
import { describeAnswer, explainNetworkError, isLoopback, readAnswer, withoutQuery } from "../http.ts";

/** A little under the longest string that Node can hold. */
const FILE_MB = 500;
const KEY_SET_BYTES = 1024 * 1024;
const KEY_SET_MS = 15_000;
const COMPACT_JWS = /^[\w-]+\.[\w-]+\.[\w-]+$/;

const pageSchema = z.object({ receipts: z.array(z.string()), head: z.string() });
// It leaves out `d`, so a private key does as well as its public half.
const keySchema = z.object({
  kty: z.literal("EC"),
  crv: z.literal("P-256"),
  x: z.string(),
  y: z.string(),
  kid: z.string().exactOptional(),
});

/** A compact JWS, and where a person can find it. */
export interface LocatedJws {
  jws: string;
  location: string;
}

export interface Page {
  receipts: LocatedJws[];
  head: LocatedJws;
}

export async function readPages(path: string): Promise<Page[]> {
  return pagesIn(await readText(path), nameOf(path));
}

/** The file has a head as `--save-head` writes it, or in quotes, or is an export, whose last head is meant. */
export async function readHead(path: string): Promise<LocatedJws> {
  const text = (await readText(path)).trim();
  const location = `The kept head (${nameOf(path)})`;
  const lastPage = /^[[{]/.test(text) ? pagesIn(text, nameOf(path)).at(-1) : undefined;
  const jws = lastPage?.head.jws ?? unquoted(text);
  if (!COMPACT_JWS.test(jws)) throw new Error(`${nameOf(path)} holds no head. --save-head writes one.`);
  return { jws, location };
}

/** What `--save-head` is about to overwrite. A slip of the shell could name a key or an export, and its only copy. */
export async function readReplacedHead(path: string): Promise<LocatedJws> {
  const jws = statSync(path).isFile() ? unquoted((await readText(path)).trim()) : "";
  if (!isHead(jws))
    throw new Error(`${path} is not a saved head, so --save-head did not overwrite it. Name a new file.`);
  return { jws, location: `The kept head (${path})` };
}

function isHead(jws: string): boolean {
  try {
    return COMPACT_JWS.test(jws) && decodeProtectedHeader(jws).typ === HEAD_TYPE;
  } catch {
    return false;
  }
}

function unquoted(text: string): string {
  return text.replace(/^"(.*)"$/, "$1");
}

export async function readKeys(source: string): Promise<JWK[]> {
  const isUrl = /^https?:\/\//i.test(source);
  const json = isUrl ? await fetchKeySet(source) : parseJson(await readText(source));
  const keys = [member(json, "keys") ?? json].flat().flatMap((key) => keySchema.safeParse(key).data ?? []);
  if (keys.length > 0) return keys;
  const name = isUrl ? withoutQuery(new URL(source)) : nameOf(source);
  throw new Error(`${name} holds no ES256 key. --keys takes the relay's /.well-known/jwks.json.`);
}

async function fetchKeySet(source: string): Promise<unknown> {
  const url = URL.canParse(source) ? new URL(source) : undefined;
  if (!url || url.username || url.password) throw new Error("--keys takes a file, or a URL without a login.");
  if (url.protocol === "http:" && !isLoopback(url))
    throw new Error("Give --keys an https URL: over http, anyone on the way could replace the keys.");
  const failed = (why: string): Error => new Error(`${withoutQuery(url)} gave no keys. ${why}`);
  const answer = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(KEY_SET_MS) })
    .then((response) => readAnswer(response, KEY_SET_BYTES))
    .catch((error) => Promise.reject(failed(explainNetworkError(error).found)));
  if (answer.status === 404)
    throw failed(`HTTP 404. A relay's keys are at ${url.origin}/.well-known/jwks.json.`);
  if (answer.status !== 200) throw failed(describeAnswer(answer));
  return answer.json;
}

function nameOf(path: string): string {
  return path === "-" ? "standard input" : path;
}

async function readText(path: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > FILE_MB * 1e6) throw new Error(`it is larger than ${FILE_MB} MB. Split it between pages.`);
    }
  } catch (error) {
    throw new Error(`${nameOf(path)} cannot be read: ${error instanceof Error ? error.message : error}`);
  }
  const bytes = Buffer.concat(chunks);
  // Windows PowerShell's `>` writes UTF-16. The decoder drops the byte order mark.
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes);
}

function pagesIn(text: string, name: string): Page[] {
  const values = [...jsonTexts(text)].flatMap(parseJson);
  if (values.length === 0) throw new Error(`${name} holds no page of receipts.`);
  return values.map((value, index) => {
    const location = `${name}, page ${index + 1}`;
    const page = pageSchema.safeParse(value).data;
    if (!page) throw new Error(`${location} ${whyNoPage(value)}`);
    return {
      receipts: page.receipts.map((jws, at) => ({ jws, location: `${location}, entry ${at + 1}` })),
      head: { jws: page.head, location: `${location}, head` },
    };
  });
}

function whyNoPage(value: unknown): string {
  const refusal = member(member(value, "error"), "message");
  if (value === undefined) return "is not JSON, or is cut short.";
  if (typeof refusal === "string") return `is an error that the relay answered: ${JSON.stringify(refusal)}`;
  return "is not a page, which has `receipts` and `head`.";
}

/** Splits objects and arrays that follow one another, whether they take a line each, many lines, or share one. */
function* jsonTexts(text: string): Generator<string> {
  let [start, depth, inString] = [0, 0, false];
  for (const { 0: mark, index } of text.matchAll(/\\.|["[\]{}]/g)) {
    if (mark === '"') inString = !inString;
    else if (inString) continue;
    else if (mark === "{" || mark === "[") depth++;
    else if (--depth === 0) {
      // Trimming also drops the byte order mark of a file that was joined to another.
      yield text.slice(start, index + 1).trim();
      start = index + 1;
    }
  }
  if (text.slice(start).trim() !== "") yield text.slice(start);
}
