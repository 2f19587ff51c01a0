import { createParser } from "eventsource-parser";

const MAX_ENTRIES = 500;

export interface WireEntry {
  key: number;
  label: string;
  cursor: string | undefined;
  detail: unknown;
}

/** Reads the streams as they pass, for the inspector: the client keeps cursors to itself. */
export class WireLog {
  #entries: WireEntry[] = [];
  #notify: (() => void) | undefined;

  /** Newest first. */
  readonly entries = (): WireEntry[] => this.#entries;

  readonly subscribe = (notify: () => void): (() => void) => {
    this.#notify = notify;
    return () => {
      this.#notify = undefined;
    };
  };

  tap(url: string, init: RequestInit, response: Response): Response {
    if (!response.body || !response.headers.get("Content-Type")?.includes("text/event-stream")) return response;
    const cursor = new Headers(init.headers).get("Last-Event-ID") ?? new URL(url).searchParams.get("cursor");
    this.#add(cursor ? "resumed from" : "stream opened", cursor ?? undefined, `${init.method} ${url}`);
    const decoder = new TextDecoder();
    const parser = createParser({
      onEvent: ({ id, data }) => {
        const event = JSON.parse(data);
        this.#add(String(event.type), id, event);
      },
    });
    const reader = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        parser.feed(decoder.decode(chunk, { stream: true }));
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body.pipeThrough(reader), response);
  }

  #add(label: string, cursor: string | undefined, detail: unknown): void {
    const key = (this.#entries[0]?.key ?? 0) + 1;
    this.#entries = [{ key, label, cursor, detail }, ...this.#entries].slice(0, MAX_ENTRIES);
    this.#notify?.();
  }
}
