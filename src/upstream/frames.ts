import { EventType } from "@ag-ui/core";
import { createParser, type EventSourceParser } from "eventsource-parser";
import { RunFailure } from "../base/errors.ts";
import { member, parseJson } from "../base/json.ts";
import { brokenJsonBound } from "../base/json-bounds.ts";
import { STEP_CHARS } from "../base/steps.ts";
import { type Limits, overLimit } from "../config/limits.ts";
import { BROKEN_EVENT } from "../protocol/assertion.ts";
import type { Backlog } from "./backlog.ts";
import { invalidUpstream, type Repairs } from "./repairs.ts";
import { type EchoedFiles, Skimmer, type SkimRules } from "./skimmer.ts";

/** The parser counts a line that is still arriving, such as an `id:` after the data, along with the data. */
const LINE_ROOM = 1024;

const UTF8 = { fatal: false, ignoreBOM: true };
const encoder = new TextEncoder();

export interface FrameSettings {
  limits: Limits;
  backlog: Backlog;
  skimRules: SkimRules;
  /** The size of the thread, which a MESSAGES_SNAPSHOT may repeat on top of `eventChars`. */
  threadChars(): number;
  /** The stored files that a snapshot may repeat too. */
  fileIds?: (() => string[]) | undefined;
}

/** Cuts an agent's bytes into SSE frames and parses each as JSON, within the run's limits. */
export class FrameReader {
  /** Whether the frame that was parsed last takes more than a step to guard. */
  isLatestLarge = false;
  readonly #backlog: Backlog;
  readonly #limits: Limits;
  readonly #repairs: Repairs;
  readonly #onValue: (value: unknown, chars: number) => void;
  readonly #threadChars: () => number;
  readonly #skimRules: SkimRules;
  readonly #files: EchoedFiles | undefined;
  #skimmer: Skimmer;
  #decoder = new TextDecoder("utf-8", UTF8);
  readonly #parser: EventSourceParser;
  /** Of the answer so far, without what the skimmer's rules name. */
  #bytes = 0;
  /** What the frame that is arriving may hold, worked out once it passes `eventChars`. */
  #snapshotRoom: number | undefined;
  /** The first character of the line that is still arriving. */
  #lineStart = "";
  #lastId: string | undefined = "0";
  /** The id that the first frame after a rejoin must have. */
  #expectedId: number | undefined;
  #closing = false;
  #sawOddFraming = false;

  constructor(settings: FrameSettings, repairs: Repairs, onValue: (value: unknown, chars: number) => void) {
    const { limits } = settings;
    this.#backlog = settings.backlog;
    this.#threadChars = settings.threadChars;
    this.#skimRules = settings.skimRules;
    this.#files = settings.fileIds && { ids: settings.fileIds, room: limits.eventChars };
    this.#skimmer = this.#newSkimmer();
    this.#limits = limits;
    this.#repairs = repairs;
    this.#onValue = onValue;
    this.#parser = createParser({
      maxBufferSize: limits.eventChars + limits.transcriptChars + LINE_ROOM,
      onEvent: ({ id, event, data }) => {
        if (this.#expectedId !== undefined && id !== String(this.#expectedId))
          throw invalidUpstream(
            `a replay that does not go on at frame ${this.#expectedId}, as it was asked to`,
          );
        this.#expectedId = undefined;
        this.#lastId = id;
        if (event === BROKEN_EVENT)
          throw new RunFailure("upstream_truncated", "The agent's answer broke off before the run finished.");
        if (data.length > STEP_CHARS) this.#backlog.pause();
        this.#backlog.run(() => this.#readFrame(data));
      },
      onError: (error) => {
        if (error.type === "max-buffer-size-exceeded")
          throw overLimit("An event from the agent", limits, "eventChars");
      },
    });
  }

  get isInsideFrame(): boolean {
    return this.#lineStart !== "" && this.#lineStart !== ":";
  }

  get arrivingChars(): number {
    return this.#skimmer.frameChars;
  }

  /** 0 before the first frame, and undefined if the agent did not number its latest. */
  get lastFrameId(): number | undefined {
    return this.#lastId !== undefined && /^\d{1,15}$/.test(this.#lastId) ? Number(this.#lastId) : undefined;
  }

  /** Forgets a frame that has only partly arrived. The next must be the one after `lastFrameId`. */
  restartAtFrame(): void {
    this.#parser.reset();
    this.#decoder = new TextDecoder("utf-8", UTF8);
    this.#skimmer = this.#newSkimmer();
    this.#lineStart = "";
    this.#snapshotRoom = undefined;
    this.#expectedId = (this.lastFrameId ?? 0) + 1;
  }

  /** Returns whether the bytes held anything but heartbeats. */
  feed(bytes: Uint8Array): boolean {
    const first = this.#bytes === 0;
    const arrived = this.#decoder.decode(bytes, { stream: true });
    const text = this.#skimmer.skim(arrived);
    this.#bytes += text === arrived ? bytes.length : encoder.encode(text).length;
    if (this.#bytes > this.#limits.runBytes) throw overLimit("The agent's answer", this.#limits, "runBytes");
    if (text.includes("\r") || (first && text.startsWith("\uFEFF"))) this.#mendFraming();
    this.#parser.feed(text);
    // Its room depends on the thread, which the frames in the backlog have yet to change.
    if (!this.#backlog.hasWork)
      this.#checkSize(this.#skimmer.frameChars - LINE_ROOM, this.#skimmer.hasMessages);
    const lines = this.#lineStart + text;
    this.#lineStart = lines.endsWith("\n")
      ? ""
      : lines.charAt(Math.max(lines.lastIndexOf("\n"), lines.lastIndexOf("\r")) + 1);
    return /(?:^|[\r\n])[^:\r\n]/.test(lines);
  }

  /** The body has ended. A last frame counts if it is whole, blank line or not. */
  end(): void {
    this.#closing = true;
    this.#parser.feed(this.#skimmer.skim(`${this.#decoder.decode()}\n\n\n`));
  }

  #newSkimmer(): Skimmer {
    // A copy of the thread in the state replaces the one before it, so it does not add up over a run.
    const onSpared = (value: string): void => {
      if (value.length > LINE_ROOM) this.#bytes -= encoder.encode(value).length;
    };
    return new Skimmer(this.#skimRules, onSpared, this.#files);
  }

  #readFrame(data: string): void {
    this.#checkSize(data.length, true);
    this.#snapshotRoom = undefined;
    const broken = brokenJsonBound(data, this.#limits);
    if (broken) throw overLimit("An event from the agent", this.#limits, broken);
    const value = parseJson(data);
    if (member(value, "type") !== EventType.MESSAGES_SNAPSHOT) this.#checkSize(data.length, false);
    if (value !== undefined) {
      if (this.#closing) this.#mendFraming();
      const chars = data.length;
      this.isLatestLarge = chars > STEP_CHARS;
      if (this.isLatestLarge) this.#backlog.pause();
      this.#backlog.run(() => this.#onValue(value, chars));
    } else if (data.trim() === "[DONE]") this.#mendFraming();
    else if (data.trim() !== "") {
      throw this.#closing
        ? new RunFailure("upstream_truncated", "The agent's answer stopped in the middle of an event.")
        : invalidUpstream("an event that is not JSON");
    }
  }

  #checkSize(chars: number, mayBeSnapshot: boolean): void {
    const { eventChars } = this.#limits;
    if (chars <= eventChars) return;
    if (mayBeSnapshot) {
      this.#snapshotRoom ??= eventChars + this.#threadChars();
      if (chars <= this.#snapshotRoom) return;
    }
    throw overLimit("An event from the agent", this.#limits, "eventChars");
  }

  #mendFraming(): void {
    if (!this.#sawOddFraming) this.#repairs.mend("framing");
    this.#sawOddFraming = true;
  }
}
