import { RelayError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import type { Exchange } from "../exchange.ts";
import { cancelRun } from "../services/runs.ts";
import { requireId } from "./fields.ts";

export async function stop(exchange: Exchange): Promise<Response> {
  const { status } = await cancelRun(exchange, exchange.thread(), await runToStop(exchange));
  return Response.json({ stopped: status === "cancelled" });
}

/** Null for whichever is live: a client that joined by `connect` sends no body. */
async function runToStop(exchange: Exchange): Promise<string | null> {
  const { request } = exchange;
  if (!request.body || request.headers.get("Content-Length") === "0") return null;
  const body = await exchange.json();
  if (!isObject(body)) throw new RelayError("invalid_input", "Send {runId}, or no body.");
  return body.runId === undefined ? null : requireId("runId", body.runId);
}
