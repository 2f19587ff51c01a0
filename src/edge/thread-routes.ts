import type { MemoryClaim } from "../../durable-objects/memory-budget.ts";
import { checkId } from "../admission/input.ts";
import { traceHeadersOf } from "../upstream/trace.ts";
import { parseThreadChange } from "./body.ts";
import type { Exchange } from "./exchange.ts";
import { readRunInput, withBodyClaim } from "./run-body.ts";
import { fileStorer } from "./services/files.ts";
import { cancelRun, listRuns, streamEvents, submitRun } from "./services/runs.ts";
import { ThreadRefusal } from "./services/session.ts";
import { changeThread, eraseThread, importThread, readThread } from "./services/threads.ts";
import { issueTicket } from "./tickets.ts";

const REFUSED_CLOSE_CODE = 4000;

export async function postRun(exchange: Exchange): Promise<Response> {
  const { key } = exchange.agent();
  return withBodyClaim(exchange, (claim) => readAndSubmit(exchange, key, claim));
}

/** It does not await the thread's answer, so that the parsed body is let go while the thread makes room for it. */
async function readAndSubmit(exchange: Exchange, agent: string, claim: MemoryClaim): Promise<Response> {
  const { request, runtime } = exchange;
  return submitRun(
    exchange,
    agent,
    await readRunInput(request, runtime.config.limits, claim, fileStorer(exchange, agent, exchange.cursor())),
    runOptionsOf(exchange),
  );
}

/** What a posted run's headers and query ask for. */
export function runOptionsOf(exchange: Exchange): Parameters<typeof submitRun>[3] {
  const { request } = exchange;
  return {
    cursor: exchange.cursor(),
    ...traceHeadersOf(request),
    respondAsync: /\brespond-async\b/i.test(request.headers.get("Prefer") ?? ""),
  };
}

export async function getEvents(exchange: Exchange): Promise<Response> {
  const overSocket = exchange.request.headers.get("Upgrade")?.toLowerCase() === "websocket";
  const run = exchange.query.get("run");
  try {
    return await streamEvents(exchange, exchange.thread(), {
      cursor: exchange.cursor(),
      follow: exchange.flag("follow") ?? false,
      runId: run === null ? undefined : checkId("?run", run),
      overSocket,
    });
  } catch (error) {
    if (overSocket && error instanceof ThreadRefusal) return refuseOverSocket(error.response);
    throw error;
  }
}

export async function postTicket(exchange: Exchange): Promise<Response> {
  return Response.json(await issueTicket(exchange.caller, exchange.thread(), exchange.runtime.config));
}

export async function getRuns(exchange: Exchange): Promise<Response> {
  return Response.json(await listRuns(exchange, exchange.thread(), exchange.paging()));
}

export async function postCancel(exchange: Exchange): Promise<Response> {
  return Response.json(await cancelRun(exchange, exchange.thread(), exchange.id("run")));
}

export function getThread(exchange: Exchange): Promise<Response> {
  return readThread(exchange, exchange.thread(), { optional: exchange.flag("optional") });
}

export async function putThread(exchange: Exchange): Promise<Response> {
  const thread = exchange.thread();
  const body = await exchange.json();
  return Response.json(await importThread(exchange, thread, body), { status: 201 });
}

export async function patchThread(exchange: Exchange): Promise<Response> {
  const thread = exchange.thread();
  const change = parseThreadChange(await exchange.json());
  return Response.json(await changeThread(exchange, thread, change));
}

export async function deleteThread(exchange: Exchange): Promise<Response> {
  return Response.json(await eraseThread(exchange, exchange.thread()));
}

/** Browsers hide a failed handshake's status and body, so the refusal is sent as a message. */
async function refuseOverSocket(refusal: Response): Promise<Response> {
  const text = await refusal.text();
  const { 0: client, 1: socket } = new WebSocketPair();
  socket.accept();
  socket.send(text);
  socket.close(REFUSED_CLOSE_CODE);
  return new Response(null, { status: 101, webSocket: client });
}
