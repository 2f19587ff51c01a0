import { RelayError } from "../base/errors.ts";

/**
 * A position in a thread's log. A thread that is erased and created again gets a new incarnation, so old
 * cursors do not fit it.
 */
export interface Cursor {
  incarnation: string;
  position: number;
}

const CURSOR = /^([0-9a-f]{16})-(0|[1-9]\d{0,11})$/;

/** Fits no thread, so a client that resumes from it is told to catch up. */
export const EXPIRED_CURSOR: Cursor = { incarnation: "0".repeat(16), position: 0 };

export function formatCursor({ incarnation, position }: Cursor): string {
  return `${incarnation}-${position}`;
}

export function parseCursor(text: string): Cursor {
  const [, incarnation, position] = CURSOR.exec(text) ?? [];
  if (!incarnation) throw invalidCursor();
  return { incarnation, position: Number(position) };
}

export function invalidCursor(): RelayError {
  return new RelayError(
    "invalid_cursor",
    "This thread never issued that cursor. Send the last SSE id unchanged.",
  );
}

export function cursorExpired(): RelayError {
  return new RelayError(
    "cursor_expired",
    "Those events are no longer stored. Ask for a catch-up, without a cursor.",
  );
}
