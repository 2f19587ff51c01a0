import { z } from "zod";
import { httpUrl, name } from "./fields.ts";
import { headersSchema } from "./headers.ts";

const TRACES_PATH = "/v1/traces";

/** Vendors give out either the whole address or, as for `OTEL_EXPORTER_OTLP_ENDPOINT`, its base. */
function tracesUrl(given: string): string {
  const url = new URL(given);
  const path = url.pathname.replace(/\/$/, "");
  url.pathname = path.endsWith(TRACES_PATH) ? path : path + TRACES_PATH;
  return url.href;
}

export const telemetrySchema = z.strictObject({
  /** An OTLP/HTTP endpoint, with or without `/v1/traces`. */
  url: httpUrl.transform(tracesUrl),
  /** For the collector, such as its API key. */
  headers: headersSchema.default({}),
  /** Default `"agui-relay"`. */
  serviceName: name.default("agui-relay"),
  /** The share of runs to trace, of those whose client began no trace. Default 1. */
  sampleRatio: z.number().min(0).max(1).default(1),
});

export type Telemetry = z.output<typeof telemetrySchema>;
