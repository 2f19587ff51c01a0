import type { Migrations } from "../format.ts";

// Integer keys and WITHOUT ROWID keep every insert at one billed row. An index on `number` would double that.
export const THREAD_MIGRATIONS: Migrations = [
  `CREATE TABLE documents (key INTEGER PRIMARY KEY, body BLOB NOT NULL);
   CREATE TABLE log (
     key INTEGER PRIMARY KEY,
     last_position INTEGER NOT NULL,
     bytes_through INTEGER NOT NULL,
     body BLOB NOT NULL
   );
   CREATE TABLE runs (run_id TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;`,
  `ALTER TABLE runs ADD COLUMN number INTEGER NOT NULL DEFAULT 0;
   UPDATE runs SET
     number = json_extract(record, '$.startsAfter'),
     record = json_set(
       json_remove(record, '$.directivesDigest'),
       '$.nonMessageDigest', json_extract(record, '$.directivesDigest')
     );`,
  // The tables are the same, but earlier code cannot read a checkpoint or a log that refers to pages.
  "SELECT 1 WHERE false;",
];

/** All that those make, and the table that says that they have run. */
export const THREAD_TABLES = ["documents", "log", "runs", "format"];
