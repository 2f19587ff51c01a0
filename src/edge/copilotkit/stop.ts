import { RelayError } from "../../base/errors.ts";
import { isObject, member } from "../../base/json.ts";
import { readJson } from "../body.ts";
import type { Exchange } from "../exchange.ts";
import { requireId } from "./fields.ts";

export async function stop(exchange: Exchange): Promise<Response> {
  const address = await exchange.address();
  const response = await exchange.askThread(address, { action: "cancel", runId: await runToStop(exchange) });
  if (!response.ok) return response;
  return Response.json({ stopped: member(await response.json(), "status") === "cancelled" });
}

/** Null for whichever is live: a client that joined by `connect` sends no body. */
async function runToStop({ request, runtime }: Exchange): Promise<string | null> {
  if (!request.body || request.headers.get("Content-Length") === "0") return null;
  const body = await readJson(request, runtime.config.limits);
  if (!isObject(body)) throw new RelayError("invalid_input", "Send {runId}, or no body.");
  return body.runId === undefined ? null : requireId("runId", body.runId);
}
