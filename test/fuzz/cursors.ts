import * as fc from "fast-check";
import { expect } from "vitest";
import { formatCursor, parseCursor } from "../../src/protocol/cursor.ts";
import { refusal, Stream } from "../support/client.ts";
import { startRelay } from "../support/relay.ts";
import { mutateText, mutations, pick } from "./mutations.ts";

const INSERTIONS = [..."019af-+.e x%\n\0", "00", "1e1", "0x", "٣", "１", "\ud800", "9".repeat(20)];

const cursor = fc.record({
  incarnation: fc.string({ unit: fc.constantFrom(..."0123456789abcdef"), minLength: 16, maxLength: 16 }),
  position: fc.integer({ min: 0, max: 10 ** 12 - 1 }),
});

/** A cursor has one spelling, and any other text is refused by its code. */
export const cursorText = fc.property(cursor, mutations(3), (given, changes) => {
  expect(parseCursor(formatCursor(given))).toEqual(given);
  const text = mutateText(formatCursor(given), changes, INSERTIONS);
  let parsed = null;
  try {
    parsed = parseCursor(text);
  } catch (error) {
    expect(error.code).toBe("invalid_cursor");
    return;
  }
  expect([formatCursor(parsed), Number.isSafeInteger(parsed.position)]).toEqual([text, true]);
});

/** A thread answers the cursors that it issued with exactly the rest, and any other with a coded refusal. */
export async function cursorRequests() {
  const { client } = await startRelay();
  const frames = [];
  for (const _ of [1, 2, 3]) frames.push(...(await client.run()).frames);
  // The first is what respond-async gives for the first run.
  const issued = [frames[0].id.replace(/\d+$/, "0"), ...frames.map(({ id }) => id)];
  const path = `${client.threadPath()}/events`;

  return fc.asyncProperty(fc.nat(), mutations(2), fc.boolean(), async (index, changes, prefersHeader) => {
    // Counted from the end, where the position is.
    const near = changes.map(([change, where, what]) => [change, where % 2 ? where : 17 + (where % 3), what]);
    const text = mutateText(pick(issued, index), near, INSERTIONS).toWellFormed();
    if (text === "") return;
    const response = await (prefersHeader && /^[!-~]+$/.test(text)
      ? client.request("GET", path, { headers: { "Last-Event-ID": text } })
      : client.request("GET", `${path}?cursor=${encodeURIComponent(text)}`));
    if (issued.includes(text)) {
      expect((await new Stream(response).end()).frames).toEqual(frames.slice(issued.indexOf(text)));
    } else {
      const { status, code } = await refusal(response);
      expect(["400 invalid_cursor", "410 cursor_expired"]).toContain(`${status} ${code}`);
    }
  });
}
