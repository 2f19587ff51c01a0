import type { Migrations } from "../format.ts";

// Integer keys and WITHOUT ROWID keep every insert at one billed row.
export const THREAD_MIGRATIONS: Migrations = [
  `CREATE TABLE documents (key INTEGER PRIMARY KEY, body BLOB NOT NULL);
   CREATE TABLE log (
     key INTEGER PRIMARY KEY,
     last_position INTEGER NOT NULL,
     bytes_through INTEGER NOT NULL,
     body BLOB NOT NULL
   );
   CREATE TABLE runs (run_id TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;`,
];
