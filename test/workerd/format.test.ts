import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeAll, describe, expect, it } from "vitest";
import { Format } from "../../durable-objects/format.ts";
import { THREAD_BASELINE, THREAD_MIGRATIONS } from "../../durable-objects/thread/schema.ts";
import { startRelay } from "../support/relay.ts";

const STEPS = [
  "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('one')",
  "ALTER TABLE notes ADD COLUMN size INTEGER; UPDATE notes SET size = length(text)",
  "UPDATE notes SET size = size * 10",
];

beforeAll(() => startRelay());

const withStorage = (work) => () =>
  runInDurableObject(env.OWNERS.getByName(crypto.randomUUID()), (_, { storage }) =>
    work(storage, () => storage.sql.exec("SELECT * FROM format, notes").one()),
  );

describe("a storage format", () => {
  it(
    "stores nothing until it is created, and then takes every step",
    withStorage((storage, stored) => {
      const format = new Format(storage, STEPS);
      expect([format.open(), storage.sql.exec("SELECT * FROM sqlite_master").toArray()]).toEqual([false, []]);
      format.create();
      expect(stored()).toMatchObject({ version: 3, size: 30 });
    }),
  );

  it(
    "takes the steps that an older one lacks, in order and once",
    withStorage((storage, stored) => {
      new Format(storage, STEPS.slice(0, 1)).create();
      for (const _ of [1, 2]) expect(new Format(storage, STEPS).open()).toBe(true);
      expect(stored()).toMatchObject({ version: 3, text: "one", size: 30 });
    }),
  );

  it("is the same for a new thread as for one that took every step", async () => {
    const tablesAfter = (baseline) =>
      withStorage((storage) => {
        new Format(storage, THREAD_MIGRATIONS, baseline).create();
        const entries = storage.sql.exec("SELECT sql FROM sqlite_master ORDER BY name").toArray();
        return entries.map(({ sql }) => sql.replace(/\s/g, ""));
      })();
    expect(await tablesAfter(THREAD_BASELINE)).toEqual(await tablesAfter(undefined));
  });

  it(
    "is left as it was by a step that fails, for a mended relay to try again",
    withStorage((storage, stored) => {
      new Format(storage, STEPS.slice(0, 1)).create();
      const before = stored();
      expect(() => new Format(storage, [...STEPS, "UPDATE nothing_here SET a = 1"]).open()).toThrow("no such");
      expect(stored()).toEqual(before);
      new Format(storage, STEPS).open();
      expect(stored()).toMatchObject({ version: 3, size: 30 });
    }),
  );

  it(
    "is refused, untouched, by a relay that was rolled back",
    withStorage((storage, stored) => {
      new Format(storage, STEPS).create();
      const older = new Format(storage, STEPS.slice(0, 2));
      expect(() => older.open()).toThrow("format 3, newer than this relay's 2");
      expect(() => older.create()).toThrow("format 3");
      expect(stored()).toMatchObject({ version: 3, size: 30 });
    }),
  );
});
