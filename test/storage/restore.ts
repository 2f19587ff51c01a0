import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { gunzipSync } from "node:zlib";
import { stopClock } from "../support/clock.ts";
import { ownerObject, startRelay, threadObject } from "../support/relay.ts";

const files = import.meta.glob("./fixtures/*.json.gz", { query: "?inline", import: "default", eager: true });

export const FIXTURES = Object.values(files).map((dataUrl) =>
  JSON.parse(gunzipSync(Buffer.from(dataUrl.split(",")[1], "base64"))),
);

/** Today's relay on a fixture's storage, at a fixed time after it was recorded, whatever the date is. */
export async function restore(fixture, elapsed) {
  const clock = await stopClock(fixture.killedAt + elapsed);
  const relay = await startRelay({ agent: fixture.agent, claims: fixture.claims });
  for (const object of fixture.objects) await restoreObject(object);
  const threads = await Promise.all(Object.keys(fixture.threads).map((id) => threadObject(relay.client, id)));
  const objects = [await ownerObject(relay.client), ...threads];
  return { ...relay, objects, ringAlarms: () => clock.ring(...objects) };
}

async function restoreObject({ binding, name, alarm, schema, tables }) {
  const inside = (work) => runInDurableObject(env[binding].getByName(name), (_, state) => work(state));
  await inside(async ({ storage }) => {
    await storage.deleteAll();
    for (const statement of schema) storage.sql.exec(statement);
    for (const [table, rows] of Object.entries(tables)) {
      for (const row of rows)
        storage.sql.exec(`INSERT INTO "${table}" VALUES (${row.map(() => "?")})`, ...row.map(storedValue));
    }
    await storage.setAlarm(alarm);
    await storage.sync();
  });
  // Whatever an earlier test left in memory goes.
  await inside((state) => state.abort("restored")).catch(() => {});
}

function storedValue(cell) {
  return cell?.latin1 === undefined ? cell : new Uint8Array(Buffer.from(cell.latin1, "latin1")).buffer;
}
