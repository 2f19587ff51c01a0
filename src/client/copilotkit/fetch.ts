import type { Attempt } from "../attempt.ts";
import type { RelayOptions } from "../options.ts";
import { withRetries } from "../retry.ts";
import type { ConnectionStatus } from "../status.ts";
import { onAbort } from "../waiting.ts";
import { type RuntimeRequest, readRequest } from "./request.ts";
import { ResumedStream } from "./stream.ts";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

interface Reading {
  hangUp: AbortController;
  state?: ConnectionStatus["state"];
}

/** A `fetch` for one of CopilotKit's agents, whose responses last however often the network fails. */
export function reconnectingFetch(options: RelayOptions & { fetch: Fetch }): Fetch {
  /** The streams that are being read, by the id of the run that each posted. */
  const readings = new Map<string | undefined, Reading>();
  let latest: Reading | undefined;

  function optionsFor(init: RequestInit): RelayOptions {
    const headers = new Headers(init.headers);
    headers.append("Prefer", "refusals-in-chat");
    return { ...options, headers, credentials: init.credentials };
  }

  function stream(url: string, init: RequestInit, request: RuntimeRequest): Promise<Response> {
    const hangUp = new AbortController();
    const encoder = new TextEncoder();
    let output: ReadableStreamDefaultController<Uint8Array>;
    const body = new ReadableStream<Uint8Array>({
      start: (controller) => {
        output = controller;
      },
      cancel: () => hangUp.abort(),
    });
    const response = new Response(body, { headers: { "Content-Type": "text/event-stream" } });
    const resumed = new ResumedStream(url, String(init.body), request, (events) => {
      for (const event of events) output.enqueue(encoder.encode(`data: ${JSON.stringify(event)}\n\n`));
    });
    const reading: Reading = { hangUp };
    const report = (status: ConnectionStatus): void => {
      reading.state = status.state;
      // CopilotKit reads only its latest stream. An earlier one may still be winding down.
      if (latest === reading) options.onStatus?.(status);
    };

    async function read(respond: (response: Response) => void): Promise<void> {
      const onOpen = (): void => {
        respond(response);
        report({ state: "open" });
      };
      const unlink = onAbort(init.signal, () => hangUp.abort());
      readings.set(request.input.runId, reading);
      latest = reading;
      report({ state: "connecting" });
      try {
        const onRetry = (error: unknown): void => report({ state: "reconnecting", error });
        await withRetries(optionsFor(init), (attempt) => resumed.read(attempt, onOpen), hangUp.signal, onRetry);
        output.close();
        report({ state: "idle" });
      } catch (error) {
        output.error(error);
        report(hangUp.signal.aborted ? { state: "idle" } : { state: "failed", error });
        throw error;
      } finally {
        unlink();
        readings.delete(request.input.runId);
      }
    }
    return new Promise((resolve, reject) => read(resolve).catch(reject));
  }

  /** Frees a chat that is waiting for the network at once, and stops its run when the relay can be reached. */
  function stop(url: string, init: RequestInit, runId: string): Promise<Response> {
    const reading = readings.get(runId);
    const giveUpReading = (): void => reading?.hangUp.abort();
    if (reading?.state === "reconnecting") giveUpReading();
    const post = (attempt: Attempt): Promise<Response> => attempt.request("POST", url, String(init.body));
    return withRetries(optionsFor(init), post, undefined, giveUpReading);
  }

  return (url, init) => {
    const request = readRequest(url, init);
    const { action, input } = request;
    if (action === "run" || action === "connect") return stream(url, init, request);
    // A stop that names no run is not repeated, since it could reach a later one.
    return action === "stop" && input.runId ? stop(url, init, input.runId) : options.fetch(url, init);
  };
}
