import { randomHex } from "../base/digest.ts";

export interface Trace {
  traceId: string;
  flags: string;
}

const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-([0-9a-f]{2})(?:$|-)/;

/** Joins the client's W3C trace, or begins one if it sent none that is valid. */
export function continueTrace(traceparent: string | null): Trace {
  const [, traceId, flags] = TRACEPARENT.exec(traceparent ?? "") ?? [];
  return traceId && flags
    ? { traceId, flags: `0${Number.parseInt(flags, 16) & 1}` }
    : { traceId: randomHex(16), flags: "01" };
}

export function childTraceparent({ traceId, flags }: Trace): string {
  return `00-${traceId}-${randomHex(8)}-${flags}`;
}
