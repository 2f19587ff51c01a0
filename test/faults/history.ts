import { formatCursor, parseCursor } from "../../src/protocol/cursor.ts";
import { officialFold } from "../support/client.ts";
import { CLIENT_ACCEPTS, mustFinish } from "./promises.ts";

export const isTerminal = ({ type }) => type === "RUN_FINISHED" || type === "RUN_ERROR";
export const positionOf = (cursor) => parseCursor(cursor).position;
export const eventsOf = (frames) => frames.map(({ event }) => event);

/** What the official client holds after some events, which it is given one run at a time. */
export async function fold(events, holds = { messages: [], state: {} }) {
  const end = events.findIndex(isTerminal) + 1 || events.length;
  if (end === 0) return holds;
  const folding = officialFold(events.slice(0, end), structuredClone(holds));
  return fold(
    events.slice(end),
    await mustFinish(CLIENT_ACCEPTS, "The official client refused a run", folding),
  );
}

/** One life's frames as they were first read. Every later reading must agree with it. */
export class History {
  frames = [];
  /** For each run that has ended: the index after its last frame, and what the official client then held. */
  ends = [];
  /** The index of the first frame that the relay still has, and how many runs had ended when that was checked. */
  floor = 0;
  endsAtFloor = 0;
  #incarnation;
  /** The latest fold, since the checks of a step ask for the same one several times. */
  #held;

  constructor(anyCursor) {
    this.#incarnation = parseCursor(anyCursor).incarnation;
  }

  get head() {
    return this.cursorBefore(this.frames.length);
  }

  /** The cursor that a client has when it has the frames before `index`. */
  cursorBefore(index) {
    return this.frames[index - 1]?.id ?? formatCursor({ incarnation: this.#incarnation, position: 0 });
  }

  /** The index of the first frame after a cursor. */
  indexAfter(cursor) {
    return this.frames.findLastIndex(({ id }) => positionOf(id) <= positionOf(cursor)) + 1;
  }

  startOf(runIndex) {
    return this.ends[runIndex - 1]?.index ?? 0;
  }

  endOf(runIndex) {
    return this.ends[runIndex]?.index ?? this.frames.length;
  }

  /** What a client that was there all along holds after the frames before `index`. */
  heldAt(index = this.frames.length) {
    if (this.#held?.index !== index) {
      const from = this.ends.findLast((end) => end.index <= index);
      this.#held = { index, holds: fold(eventsOf(this.frames.slice(from?.index ?? 0, index)), from?.holds) };
    }
    return this.#held.holds;
  }
}
