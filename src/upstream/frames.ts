import { createParser, type EventSourceParser } from "eventsource-parser";
import { RunFailure } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import { brokenJsonBound } from "../base/json-bounds.ts";
import { type Limits, overLimit } from "../config/limits.ts";
import { invalidUpstream, type Repairs } from "./repairs.ts";

/** The parser counts a line that is still arriving, such as an `id:` after the data, along with the data. */
const LINE_ROOM = 1024;

/** Cuts an agent's bytes into SSE frames and parses each as JSON, within the run's limits. */
export class FrameReader {
  readonly #limits: Limits;
  readonly #repairs: Repairs;
  readonly #onValue: (value: unknown) => void;
  readonly #decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });
  readonly #parser: EventSourceParser;
  #bytes = 0;
  /** The first character of the line that is still arriving. */
  #lineStart = "";
  #closing = false;
  #sawOddFraming = false;

  constructor(limits: Limits, repairs: Repairs, onValue: (value: unknown) => void) {
    this.#limits = limits;
    this.#repairs = repairs;
    this.#onValue = onValue;
    this.#parser = createParser({
      maxBufferSize: limits.eventChars + LINE_ROOM,
      onEvent: ({ data }) => this.#readFrame(data),
      onError: (error) => {
        if (error.type === "max-buffer-size-exceeded")
          throw overLimit("An event from the agent", limits, "eventChars");
      },
    });
  }

  get isInsideFrame(): boolean {
    return this.#lineStart !== "" && this.#lineStart !== ":";
  }

  /** Returns whether the bytes held anything but heartbeats. */
  feed(bytes: Uint8Array): boolean {
    const first = this.#bytes === 0;
    this.#bytes += bytes.length;
    if (this.#bytes > this.#limits.runBytes) throw overLimit("The agent's answer", this.#limits, "runBytes");
    const text = this.#decoder.decode(bytes, { stream: true });
    if (text.includes("\r") || (first && text.startsWith("\uFEFF"))) this.#mendFraming();
    this.#parser.feed(text);
    const lines = this.#lineStart + text;
    this.#lineStart = lines.charAt(Math.max(lines.lastIndexOf("\n"), lines.lastIndexOf("\r")) + 1);
    return /(?:^|[\r\n])[^:\r\n]/.test(lines);
  }

  /** The body has ended. A last frame counts if it is whole, blank line or not. */
  end(): void {
    this.#closing = true;
    this.#parser.feed(`${this.#decoder.decode()}\n\n\n`);
  }

  #readFrame(data: string): void {
    if (data.length > this.#limits.eventChars)
      throw overLimit("An event from the agent", this.#limits, "eventChars");
    const broken = brokenJsonBound(data, this.#limits);
    if (broken) throw overLimit("An event from the agent", this.#limits, broken);
    const value = parseJson(data);
    if (value !== undefined) {
      if (this.#closing) this.#mendFraming();
      this.#onValue(value);
    } else if (data.trim() === "[DONE]") this.#mendFraming();
    else if (data.trim() !== "") {
      throw this.#closing
        ? new RunFailure("upstream_truncated", "The agent's answer stopped in the middle of an event.")
        : invalidUpstream("an event that is not JSON");
    }
  }

  #mendFraming(): void {
    if (!this.#sawOddFraming) this.#repairs.mend("framing");
    this.#sawOddFraming = true;
  }
}
