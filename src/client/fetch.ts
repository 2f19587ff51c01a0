import type { RunAgentInput } from "@ag-ui/core";
import type { RelayOptions } from "./options.ts";
import { Reading } from "./reading.ts";
import { Connection } from "./status.ts";

export interface RelayFetch {
  (url: string, init: RequestInit): Promise<Response>;
  readonly connection: Connection;
}

/** A `fetch` for `HttpAgent`, whose one response lasts for the whole run however often the network fails. */
export function relayFetch(options: RelayOptions = {}): RelayFetch {
  const connection = new Connection(options.onStatus);
  const run = (url: string, init: RequestInit): Promise<Response> =>
    new Promise((resolve, reject) => {
      const body = String(init.body);
      const { threadId, runId }: RunAgentInput = JSON.parse(body);
      const headers = new Headers(options.headers);
      for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
      const endpoint = { credentials: init.credentials, ...options, url, headers };
      const encoder = new TextEncoder();
      let output: ReadableStreamDefaultController<Uint8Array>;
      let isCancelled = false;

      const stream = new ReadableStream<Uint8Array>({
        start: (controller) => {
          output = controller;
        },
        cancel: () => {
          isCancelled = true;
          reading.hangUp();
        },
      });
      const response = new Response(stream, { headers: { "Content-Type": "text/event-stream" } });
      const reading = new Reading(endpoint, { threadId, post: { runId, body } }, (events) => {
        for (const event of events) output.enqueue(encoder.encode(`data: ${JSON.stringify(event)}\n\n`));
        resolve(response);
      });
      reading.read(connection, init.signal).then(
        () => isCancelled || output.close(),
        (error: unknown) => {
          reject(error);
          output.error(error);
        },
      );
    });
  return Object.assign(run, { connection });
}
