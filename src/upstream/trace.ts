import { randomHex } from "../base/digest.ts";
import type { Telemetry } from "../config/telemetry.ts";

/** A request's W3C Trace Context headers. An edge on older code sends no `tracestate`. */
export interface TraceHeaders {
  traceparent: string | null;
  tracestate?: string | null;
}

export interface Trace {
  traceId: string;
  flags: string;
  /** The client's span. */
  parentId?: string | undefined;
  state?: string | undefined;
  /** The relay's own span for the run, if that is to be exported. */
  spanId?: string | undefined;
}

const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:$|-)/;
/** What the standard asks everyone to pass on. A longer one is dropped whole. */
const TRACESTATE = /^[\t -~]{1,512}$/;
const SAMPLED = 1;

export function traceHeadersOf({ headers }: Request): TraceHeaders {
  return { traceparent: headers.get("traceparent"), tracestate: headers.get("tracestate") };
}

/** Joins the client's trace and keeps its choice of sampling, or begins one if it sent none that is valid. */
export function continueTrace({ traceparent, tracestate }: TraceHeaders, telemetry?: Telemetry): Trace {
  const [, traceId, parentId, flags] = TRACEPARENT.exec(traceparent ?? "") ?? [];
  const trace =
    traceId && flags
      ? { traceId, parentId, flags, state: TRACESTATE.exec(tracestate ?? "")?.[0] }
      : { traceId: randomHex(16), flags: Math.random() < (telemetry?.sampleRatio ?? 1) ? "01" : "00" };
  const isExported = telemetry && Number.parseInt(trace.flags, 16) & SAMPLED;
  return isExported ? { ...trace, spanId: randomHex(8) } : trace;
}

/** With no span of its own the relay passes the client's on, since the agent's would otherwise hang from nothing. */
export function traceparentOf({ traceId, spanId, parentId, flags }: Trace): string {
  return `00-${traceId}-${spanId ?? parentId ?? randomHex(8)}-${flags}`;
}
