import { RUN_STATUS_HEADER } from "../wire/run-status.ts";

const PREFLIGHT_SECONDS = 7200;

/** Adds the headers that every answer carries. The body passes through untouched. */
export function finishResponse(response: Response, request: Request, origins: readonly string[]): Response {
  const finished = new Response(response.body, response);
  const { headers } = finished;
  headers.append("Vary", "Origin");
  headers.set("X-Content-Type-Options", "nosniff");
  if (!headers.has("Cache-Control")) headers.set("Cache-Control", "no-store");

  const origin = request.headers.get("Origin");
  if (!origin || !origins.includes(origin)) return finished;
  headers.set("Access-Control-Allow-Origin", origin);
  headers.set("Access-Control-Allow-Credentials", "true");
  headers.set("Access-Control-Expose-Headers", `Retry-After, WWW-Authenticate, ${RUN_STATUS_HEADER}`);
  if (request.method === "OPTIONS") {
    headers.set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE");
    // Any header may be sent, since only the trace's reach the agent.
    headers.set("Access-Control-Allow-Headers", request.headers.get("Access-Control-Request-Headers") ?? "");
    headers.set("Access-Control-Max-Age", String(PREFLIGHT_SECONDS));
  }
  return finished;
}
