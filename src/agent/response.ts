import type { Run } from "./runs.ts";

const encoder = new TextEncoder();
const FRAME_END = /(\n\n|\n\r\n|\r\r|\r\r\n)$/;

export const comment = (): Uint8Array => encoder.encode(":\n\n");

/** The official encoder gives strings, and Node's servers let them through. */
export function toBytes(chunk: Uint8Array | string): Uint8Array {
  return typeof chunk === "string" ? encoder.encode(chunk) : chunk;
}

/** Passes a response on, ends the run with it, and adds an SSE comment to each silence between two frames. */
export function serveResponse(
  response: Response,
  run: Run,
  heartbeatSeconds: number | null,
  stop: () => void,
): Response {
  if (!response.body) {
    run.end();
    return response;
  }
  const reader = response.body.getReader();
  const beatMs = heartbeatSeconds !== null && takesComments(response.headers) ? heartbeatSeconds * 1000 : null;
  let timer: ReturnType<typeof setInterval> | undefined;
  let lastBytes = "\n\n";
  let isCancelled = false;
  const stopBeating = (): void => (timer === undefined ? undefined : clearInterval(timer));

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    if (beatMs !== null && FRAME_END.test(lastBytes))
      timer = setInterval(() => controller.enqueue(comment()), beatMs);
    try {
      // A lazy stream runs the agent's tools inside this read.
      const { done, value } = await run.enter(() => reader.read());
      if (isCancelled) return;
      if (done) {
        run.end();
        return controller.close();
      }
      const bytes = toBytes(value);
      lastBytes = (lastBytes + String.fromCharCode(...bytes.subarray(-3))).slice(-3);
      controller.enqueue(bytes);
    } catch (error) {
      run.end();
      throw error;
    } finally {
      stopBeating();
    }
  }

  function cancel(reason: unknown): Promise<void> {
    isCancelled = true;
    stopBeating();
    stop();
    return reader.cancel(reason);
  }

  return withBody(response, new ReadableStream({ pull, cancel }, { highWaterMark: 0 }));
}

/**
 * The answer with another body. An event stream gains the headers that tell compression middleware and nginx not to
 * buffer it, since Cloudflare may ask for compression whatever the relay sends.
 */
export function withBody(answer: Response, body: ReadableStream<Uint8Array>): Response {
  const response = new Response(body, answer);
  const { headers } = response;
  if (!isPlainEventStream(headers)) return response;
  if (!/\bno-transform\b/i.test(headers.get("Cache-Control") ?? ""))
    headers.append("Cache-Control", "no-transform");
  if (!headers.has("X-Accel-Buffering")) headers.set("X-Accel-Buffering", "no");
  return response;
}

/** Extra bytes would corrupt a compressed body, or one whose length is declared. */
function takesComments(headers: Headers): boolean {
  return isPlainEventStream(headers) && !headers.has("Content-Length");
}

export function isPlainEventStream(headers: Headers): boolean {
  return (
    /^text\/event-stream/i.test(headers.get("Content-Type") ?? "") &&
    (headers.get("Content-Encoding") ?? "identity") === "identity"
  );
}
