import { createParser } from "eventsource-parser";
import { z } from "zod";
import { parseJson } from "../json.ts";

const MAX_ENTRIES = 500;

const eventSchema = z.looseObject({ type: z.string(), input: z.unknown().optional() });
const droppedSchema = z.object({
  relay: z.object({
    dropped: z.array(z.object({ kind: z.string(), name: z.string().optional(), reason: z.string() })),
  }),
});

export interface WireEntry {
  key: number;
  label: string;
  cursor: string | undefined;
  detail: unknown;
}

export interface Wire {
  entries: WireEntry[];
  cursor: string | undefined;
  drops: { key: string; what: string; reason: string }[];
  /** Of the latest run that this device saw from its start. */
  durationMs: number | undefined;
}

/** Reads the streams as they pass, for the inspector: the client keeps cursors to itself. */
export class WireLog {
  #wire: Wire = { entries: [], cursor: undefined, drops: [], durationMs: undefined };
  #count = 0;
  #startedAt: number | undefined;
  readonly #listeners = new Set<() => void>();

  readonly snapshot = (): Wire => this.#wire;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  tap(url: string, init: RequestInit, response: Response): Response {
    if (!response.body || !response.headers.get("Content-Type")?.includes("text/event-stream")) return response;
    const cursor = new Headers(init.headers).get("Last-Event-ID") ?? new URL(url).searchParams.get("cursor");
    this.#add(cursor ? "resumed from" : "stream opened", cursor ?? undefined, `${init.method} ${url}`);
    const decoder = new TextDecoder();
    const parser = createParser({ onEvent: ({ id, data }) => this.#note(id, data) });
    const reader = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        parser.feed(decoder.decode(chunk, { stream: true }));
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body.pipeThrough(reader), response);
  }

  #note(cursor: string | undefined, data: string): void {
    const event = eventSchema.safeParse(parseJson(data)).data;
    if (!event) return;
    let { drops, durationMs } = this.#wire;
    // A catch-up restates a run's start, but without its input.
    if (event.type === "RUN_STARTED" && event.input) {
      this.#startedAt = performance.now();
      durationMs = undefined;
      const dropped = droppedSchema.safeParse(event.metadata).data?.relay.dropped ?? [];
      drops = drops.concat(
        dropped.map(({ kind, name = "", reason }, index) => ({
          key: `${this.#count}.${index}`,
          what: `${kind} ${name}`,
          reason,
        })),
      );
    }
    if ((event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") && this.#startedAt !== undefined) {
      durationMs = performance.now() - this.#startedAt;
      this.#startedAt = undefined;
    }
    this.#wire = { ...this.#wire, drops, durationMs, cursor: cursor || this.#wire.cursor };
    this.#add(event.type, cursor, event);
  }

  #add(label: string, cursor: string | undefined, detail: unknown): void {
    const entries = [{ key: this.#count++, label, cursor, detail }, ...this.#wire.entries];
    this.#wire = { ...this.#wire, entries: entries.slice(0, MAX_ENTRIES) };
    for (const listener of this.#listeners) listener();
  }
}
