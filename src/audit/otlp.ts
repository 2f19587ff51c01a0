// Spans in OTLP's JSON encoding, over HTTP. OpenTelemetry's own SDK expects Node or a browser.

import type { Limits } from "../config/limits.ts";
import type { Telemetry } from "../config/telemetry.ts";
import { postOnce } from "./post.ts";

type Value = string | number | { seconds: number } | undefined;

export interface Span {
  traceId: string;
  spanId: string;
  parentId: string | undefined;
  state?: string | undefined;
  name: string;
  kind: keyof typeof SPAN_KINDS;
  /** In milliseconds since the epoch. */
  start: number;
  end: number;
  /** Its `error.type`, if it failed. */
  error: string | undefined;
  /** A number is a whole one. */
  attributes: Record<string, Value>;
}

const SPAN_KINDS = { internal: 1, client: 3 };
const STATUS_ERROR = 2;

/** Sends them once. Resolves to why the collector did not take them, if so. */
export async function exportSpans(
  spans: Span[],
  telemetry: Telemetry,
  limits: Limits,
): Promise<string | undefined> {
  const resource = { attributes: attributesOf({ "service.name": telemetry.serviceName }) };
  const scopeSpans = [{ scope: { name: "agui-relay" }, spans: spans.map(encode) }];
  const body = JSON.stringify({ resourceSpans: [{ resource, scopeSpans }] });
  const headers = new Headers({ "User-Agent": "agui-relay", ...telemetry.headers });
  headers.set("Content-Type", "application/json");
  return (await postOnce(telemetry.url, { headers, body }, limits))?.why;
}

function encode({ traceId, spanId, parentId, state, name, kind, start, end, error, attributes }: Span): object {
  return {
    traceId,
    spanId,
    parentSpanId: parentId,
    traceState: state,
    name: name.toWellFormed(),
    kind: SPAN_KINDS[kind],
    startTimeUnixNano: `${start}000000`,
    endTimeUnixNano: `${Math.max(start, end)}000000`,
    attributes: attributesOf({ ...attributes, "error.type": error }),
    status: error === undefined ? {} : { code: STATUS_ERROR },
  };
}

function attributesOf(values: Record<string, Value>): object[] {
  return Object.entries(values).flatMap(([key, value]): object[] => {
    if (value === undefined) return [];
    if (typeof value === "string") return [{ key, value: { stringValue: value.toWellFormed() } }];
    return [
      { key, value: typeof value === "number" ? { intValue: String(value) } : { doubleValue: value.seconds } },
    ];
  });
}
