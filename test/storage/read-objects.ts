import { readdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

const FOLDERS = { THREADS: "relay-Thread", OWNERS: "relay-Owner" };

/**
 * Each object's name, alarm, schema and rows, from the files that local workerd left. A fixture holds these
 * and not the files, whose layout is workerd's to change.
 */
export function readObjects(storage) {
  return Object.entries(FOLDERS).flatMap(([binding, name]) => {
    const folder = join(storage, "do", name);
    // The one place that keeps an object's name, and the scenario leaves every object with an alarm.
    const alarms = select(
      join(folder, "metadata.sqlite"),
      "SELECT actor_id AS id, actor_name AS name, scheduled_time / 1000000 AS alarm FROM _cf_ALARM",
    );
    return readdirSync(folder)
      .filter((file) => /^[0-9a-f]{64}\.sqlite$/.test(file))
      .map((file) => {
        const named = alarms.find(({ id }) => file.startsWith(id));
        if (!named?.name) throw new Error(`${name}/${file} has no alarm, so its name is unknown.`);
        return { binding, name: named.name, alarm: named.alarm, ...readDatabase(join(folder, file)) };
      });
  });
}

function readDatabase(path) {
  const entries = select(path, "SELECT * FROM sqlite_master WHERE sql IS NOT NULL AND name != '_cf_METADATA'");
  const cell = (value) =>
    value instanceof Uint8Array ? { latin1: Buffer.from(value).toString("latin1") } : value;
  const rowsOf = (table) => select(path, `SELECT * FROM "${table}"`).map((row) => Object.values(row).map(cell));
  const tables = entries.filter(({ type }) => type === "table").map(({ name }) => [name, rowsOf(name)]);
  return { schema: entries.map(({ sql }) => sql), tables: Object.fromEntries(tables) };
}

function select(path, query) {
  const database = new DatabaseSync(path);
  try {
    return database.prepare(query).all();
  } finally {
    database.close();
  }
}
