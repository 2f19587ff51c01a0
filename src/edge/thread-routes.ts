import { parseRunInput } from "../admission/input.ts";
import { readJson } from "./body.ts";
import type { Exchange } from "./exchange.ts";

export async function postRun(exchange: Exchange): Promise<Response> {
  const { request, runtime } = exchange;
  // First, so that nobody makes the relay read a body for an agent that they may not use.
  exchange.agent();
  const input = parseRunInput(await readJson(request, runtime.config.limits));
  const action = {
    action: "run",
    cursor: cursorOf(exchange),
    traceparent: request.headers.get("traceparent"),
  } as const;
  return exchange.askThread(await exchange.address(input.threadId), action, JSON.stringify(input));
}

export async function getEvents(exchange: Exchange): Promise<Response> {
  const address = await exchange.address();
  return exchange.askThread(address, {
    action: "events",
    cursor: cursorOf(exchange),
    follow: exchange.flag("follow") ?? false,
  });
}

export async function cancelRun(exchange: Exchange): Promise<Response> {
  return exchange.askThread(await exchange.address(), { action: "cancel", runId: exchange.id("run") });
}

export async function getThread(exchange: Exchange): Promise<Response> {
  return exchange.askThread(await exchange.address(), { action: "read" });
}

export async function eraseThread(exchange: Exchange): Promise<Response> {
  return exchange.askThread(await exchange.address(), { action: "erase" });
}

/** The header wins: EventSource keeps its first URL and sends the newer cursor beside it. */
function cursorOf({ request, query }: Exchange): string | null {
  return request.headers.get("Last-Event-ID") || query.get("cursor") || null;
}
