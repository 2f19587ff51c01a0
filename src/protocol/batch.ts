import type { Event } from "@ag-ui/core";
import { type DeltaEvent, deltaTarget, isDelta } from "./events.ts";

/** Events on their way to one log row, each serialised once, with adjacent deltas of an item merged. */
export class Batch {
  #lines: string[] = [];
  #growing: DeltaEvent | undefined;
  #chars = 0;

  /** Roughly how much has gathered; zero only when nothing has. */
  get chars(): number {
    return this.#chars;
  }

  add(event: Event): void {
    if (!isDelta(event) || event.metadata || event.rawEvent !== undefined) {
      this.#seal();
      this.#push(event);
      return;
    }
    if (this.#growing && continues(this.#growing, event)) this.#growing.delta += event.delta;
    else {
      this.#seal();
      this.#growing = { ...event };
    }
    this.#chars += event.delta.length + 1;
  }

  /** Adds an event that is serialised already, in a line that stands for `chars` characters of JSON. */
  addLine({ line, chars }: { line: string; chars: number }): void {
    this.#seal();
    this.#lines.push(line);
    this.#chars += chars;
  }

  /** Empties the batch and returns one line of JSON per event. */
  take(): string[] {
    this.#seal();
    const lines = this.#lines;
    this.#lines = [];
    this.#chars = 0;
    return lines;
  }

  #seal(): void {
    if (!this.#growing) return;
    this.#chars -= this.#growing.delta.length;
    this.#push(this.#growing);
    this.#growing = undefined;
  }

  #push(event: Event): void {
    const line = JSON.stringify(event);
    this.#lines.push(line);
    this.#chars += line.length;
  }
}

/** Whether two deltas in a row are of one item, and so are merged. */
export function continues(earlier: DeltaEvent, later: DeltaEvent): boolean {
  return (
    earlier.type === later.type &&
    deltaTarget(earlier) === deltaTarget(later) &&
    earlier.subagentRunId === later.subagentRunId
  );
}
