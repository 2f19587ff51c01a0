import { createParser } from "eventsource-parser";
import { HEARTBEAT, SSE_HEADERS } from "../protocol/framing.ts";

/**
 * Gives the events, as JSON, that are sent in place of one. `hasId` is false inside a catch-up, which ends at
 * the first frame that has an id.
 */
export type Rewrite = (data: string, hasId: boolean) => string[] | Promise<string[]>;

/**
 * Rewrites one of the relay's own streams. A frame's id goes to the last event made of it, so a cursor skips none.
 * `flush` gives the events that `rewrite` still holds when the stream ends.
 */
export function rewriteFrames(response: Response, rewrite: Rewrite, flush?: () => string[]): Response {
  if (!response.body || response.headers.get("Content-Type") !== SSE_HEADERS["Content-Type"]) return response;
  const parsed: ({ id?: string | undefined; data: string } | "heartbeat")[] = [];
  // No buffer limit: `limits` bounds the frames.
  const parser = createParser({
    onComment: () => parsed.push("heartbeat"),
    onEvent: (frame) => parsed.push(frame),
  });
  const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];
  const rewriting = new TransformStream<Uint8Array, Uint8Array>({
    async transform(bytes, controller): Promise<void> {
      parser.feed(decoder.decode(bytes, { stream: true }));
      for (const frame of parsed.splice(0)) {
        const texts =
          frame === "heartbeat" ? [HEARTBEAT] : framed(await rewrite(frame.data, !!frame.id), frame.id);
        for (const text of texts) controller.enqueue(encoder.encode(text));
      }
    },
    flush(controller): void {
      for (const text of framed(flush?.() ?? [], undefined)) controller.enqueue(encoder.encode(text));
    },
  });
  return new Response(response.body.pipeThrough(rewriting), response);
}

function framed(events: readonly string[], id: string | undefined): string[] {
  return events.map(
    (data, index) => `${id && index === events.length - 1 ? `id: ${id}\n` : ""}data: ${data}\n\n`,
  );
}
