import type { z } from "zod";
import { withDeadline } from "../base/deadline.ts";
import { RelayError } from "../base/errors.ts";
import { describeIssues } from "../base/issues.ts";
import { parseJson } from "../base/json.ts";
import { brokenJsonBound } from "../base/json-bounds.ts";
import { citeLimit, type Limits } from "../config/limits.ts";
import { type ThreadChange, threadChangeSchema } from "../wire/thread-change.ts";
import { EvictingText } from "./evicting-text.ts";

/** Where a body's text is gathered, and how much may be read in search of `requestBytes` that it keeps. */
interface Overflow {
  text: EvictingText;
  maxBytes: number;
  /** Told how many bytes have arrived. Reading waits for it. */
  makeRoom?(bytes: number): Promise<void> | undefined;
}

/** Reads a JSON body, refusing it as soon as it is known to be too large. */
export async function readJson(
  request: Request,
  limits: Limits,
  overflow: Overflow = { text: new EvictingText(), maxBytes: limits.requestBytes },
): Promise<unknown> {
  if (Number(request.headers.get("Content-Length")) > overflow.maxBytes) throw tooLarge(limits, "requestBytes");
  const text = await withDeadline(
    readText(request, limits, overflow),
    limits.requestMs,
    () => new RelayError("invalid_input", `The body did not arrive within ${citeLimit(limits, "requestMs")}.`),
  );
  const broken = brokenJsonBound(text, limits);
  if (broken === "jsonValues") throw tooLarge(limits, broken);
  if (broken)
    throw new RelayError("invalid_input", `The body is nested deeper than ${citeLimit(limits, broken)}.`);
  const value = parseJson(text);
  if (value === undefined)
    throw new RelayError(
      "invalid_input",
      text === "" ? "The body is empty. Send JSON." : "The body is not valid JSON.",
    );
  return value;
}

async function readText(request: Request, limits: Limits, overflow: Overflow): Promise<string> {
  const { text, maxBytes, makeRoom } = overflow;
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });
  let bytes = 0;
  try {
    for await (const chunk of request.body ?? []) {
      bytes += chunk.length;
      await makeRoom?.(bytes);
      text.push(decoder.decode(chunk, { stream: true }));
      const excess = bytes - limits.requestBytes;
      if (bytes > maxBytes || (excess > 0 && !text.evict(excess))) throw tooLarge(limits, "requestBytes");
    }
    return text.take() + decoder.decode();
  } catch (error) {
    throw error instanceof RelayError
      ? error
      : new RelayError("invalid_input", "The body is cut short or is not UTF-8.");
  }
}

export function parseBody<Body>(what: string, schema: z.ZodType<Body>, body: unknown): Body {
  const parsed = schema.safeParse(body);
  if (!parsed.success)
    throw new RelayError("invalid_input", `The ${what} is not valid. ${describeIssues(parsed.error)}`);
  return parsed.data;
}

export function parseThreadChange(body: unknown): ThreadChange {
  return parseBody("change", threadChangeSchema, body);
}

export function tooLarge(limits: Limits, name: keyof Limits): RelayError {
  return new RelayError(
    "too_large",
    `The body exceeds ${citeLimit(limits, name)}. Send only the new messages, and upload large files.`,
  );
}
