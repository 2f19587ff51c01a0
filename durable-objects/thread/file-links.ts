import { encodePieces } from "../../src/base/json-text.ts";
import type { Config } from "../../src/config/config.ts";
import { linkFiles } from "../../src/protocol/files.ts";
import type { FileSource } from "../../src/upstream/body.ts";
import { filePath, nextExpiry } from "../file-urls.ts";
import { fixedLengthStream } from "./fixed-length-stream.ts";
import { revive } from "./parts.ts";
import type { ThreadStore } from "./store.ts";

type Origin = string | undefined;

const PIECE_BYTES = 64 * 1024;
const OPENING_BRACE = 0x7b;

/**
 * Puts a URL in place of each reference to a file, as late as it can, so that the URL is fresh.
 * `origin` is where the request that is being answered reached the relay, if there is one.
 */
export class FileLinks {
  readonly #config: Config;
  readonly #store: () => ThreadStore | undefined;
  /** Streams that share their frames share these too. */
  readonly #linked = new WeakMap<Uint8Array, { key: string; bytes: Uint8Array }>();

  constructor(config: Config, store: () => ThreadStore | undefined) {
    this.#config = config;
    this.#store = store;
  }

  /** Only a path, if the relay has yet to learn where it is served. */
  urlOf({ header }: ThreadStore, file: string, origin: Origin, expires = nextExpiry(this.#config)): string {
    const base = this.#config.agents.get(header.agent)?.attachments.baseUrl ?? origin ?? header.origin ?? "";
    return base.replace(/\/$/, "") + filePath({ thread: header.name, file, expires }, this.#config);
  }

  inText(json: string, origin: Origin): string {
    const store = this.#store();
    return store?.files.wasUsed ? linkFiles(json, (id) => this.urlOf(store, id, origin)) : json;
  }

  inValue<Value>(value: Value, origin: Origin): Value {
    return this.#store()?.files.wasUsed ? revive(this.inText(JSON.stringify(value), origin)) : value;
  }

  /** `bytes` must not begin or end inside a message. */
  inBytes(bytes: Uint8Array, origin: Origin): Uint8Array {
    if (!this.#store()?.files.wasUsed) return bytes;
    const key = `${nextExpiry(this.#config)} ${origin}`;
    const known = this.#linked.get(bytes);
    if (known?.key === key) return known.bytes;
    let hasLinks = false;
    const linked = encodePieces((write) => {
      for (const text of piecesBetweenObjects(bytes)) {
        const piece = this.inText(text, origin);
        hasLinks ||= piece !== text;
        write(piece);
      }
    });
    const result = hasLinks ? linked : bytes;
    this.#linked.set(bytes, { key, bytes: result });
    return result;
  }

  forAgent(store: ThreadStore, origin: Origin): FileSource {
    // A model may be asked again at any time in the run.
    const { runMs, connectMs } = (this.#config.agents.get(store.header.agent) ?? this.#config).limits;
    const expires = nextExpiry(this.#config) + Math.ceil(runMs / 1000);
    return {
      find: (id) => store.files.find(id),
      read: (file) => store.files.read(file),
      absoluteUrl: (id) => URL.parse(this.urlOf(store, id, origin, expires))?.href,
      stream: (pieces, length) => fixedLengthStream(pieces, length, connectMs),
    };
  }
}

/** Decodes a piece at a time, so that a whole transcript is never one string. No reference has a brace in it. */
function* piecesBetweenObjects(bytes: Uint8Array): Generator<string> {
  const decoder = new TextDecoder();
  for (let start = 0; start < bytes.length; ) {
    const brace = bytes.indexOf(OPENING_BRACE, start + PIECE_BYTES);
    const end = brace === -1 ? bytes.length : brace;
    yield decoder.decode(bytes.subarray(start, end));
    start = end;
  }
}
