import { type Event, EventType } from "@ag-ui/core";
import { isMergeable, joinPieces } from "./delta-pieces.ts";
import { type DeltaEvent, deltaTarget } from "./events.ts";

/** Events on their way to one write of the log, each serialised once, with adjacent deltas of an item merged. */
export class Batch {
  /** Whether text and reasoning may be sent ahead of the row, by `takeAhead`. */
  isEager = false;
  #lines: string[] = [];
  #growing: DeltaEvent | undefined;
  #chars = 0;
  /** The lengths of the pieces of `#growing` that are events of their own by now, and what has come since. */
  #pieces: number[] = [];
  #rest: string | undefined;
  /** Pieces that have yet to be taken. Undefined once the batch holds an event that must be stored first. */
  #ahead: string[] | undefined = [];

  /** Roughly how much has gathered; zero only when nothing has. */
  get chars(): number {
    return this.#chars;
  }

  add(event: Event): void {
    if (!isMergeable(event)) {
      const line = JSON.stringify(event);
      this.addLine({ line, chars: line.length });
      return;
    }
    if (this.#growing && continues(this.#growing, event)) this.#growing.delta += event.delta;
    else {
      this.#seal();
      this.#growing = { ...event };
    }
    if (!this.isEager || event.type === EventType.TOOL_CALL_ARGS) this.#ahead = undefined;
    if (this.isEager) this.#rest = (this.#rest ?? "") + event.delta;
    this.#chars += event.delta.length + 1;
  }

  /** Adds an event that is serialised already, in a line that stands for `chars` characters of JSON. */
  addLine({ line, chars }: { line: string; chars: number }): void {
    this.#seal();
    this.#ahead = undefined;
    this.#lines.push(line);
    this.#chars += chars;
  }

  /**
   * The events since the last call, up to `most`, if the batch holds nothing but text and reasoning deltas. They stay in the batch,
   * and its row will give back these very events.
   */
  takeAhead(most: number): string[] | undefined {
    if (!this.#ahead || this.#ahead.length >= most) return undefined;
    this.#cut();
    return this.#ahead.splice(0);
  }

  /** Empties the batch and returns one line per event, or per delta that was sent ahead in pieces. */
  take(): string[] {
    this.#seal();
    const lines = this.#lines;
    this.#lines = [];
    this.#ahead = [];
    this.#chars = 0;
    return lines;
  }

  #cut(): void {
    if (this.#rest === undefined) return;
    this.#ahead?.push(JSON.stringify({ ...this.#growing, delta: this.#rest }));
    this.#pieces.push(this.#rest.length);
    this.#rest = undefined;
  }

  #seal(): void {
    if (!this.#growing) return;
    this.#cut();
    const line = joinPieces(JSON.stringify(this.#growing), this.#pieces.splice(0));
    this.#lines.push(line);
    this.#chars += line.length - this.#growing.delta.length;
    this.#growing = undefined;
  }
}

/** Whether two deltas in a row are of one item and say the same about it, and so are merged. */
export function continues(earlier: DeltaEvent, later: DeltaEvent): boolean {
  return (
    earlier.type === later.type &&
    deltaTarget(earlier) === deltaTarget(later) &&
    earlier.subagentRunId === later.subagentRunId &&
    // As text, since one may be from the log, where a number such as 1e999 has become null.
    (earlier.metadata === later.metadata || JSON.stringify(earlier.metadata) === JSON.stringify(later.metadata))
  );
}
