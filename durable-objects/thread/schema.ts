import type { Baseline, Migrations } from "../format.ts";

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
  // Nor can it read the log's shorter lists of pieces, or find a live run's record in the state.
  "SELECT 1 WHERE false;",
];

export const THREAD_BASELINE: Baseline = {
  version: 4,
  sql: `CREATE TABLE documents (key INTEGER PRIMARY KEY, body BLOB NOT NULL);
   CREATE TABLE log (
     key INTEGER PRIMARY KEY,
     last_position INTEGER NOT NULL,
     bytes_through INTEGER NOT NULL,
     body BLOB NOT NULL
   );
   CREATE TABLE runs (
     run_id TEXT PRIMARY KEY,
     record TEXT NOT NULL,
     number INTEGER NOT NULL DEFAULT 0
   ) WITHOUT ROWID;`,
};

/** All that those make, besides the view `format`. */
export const THREAD_TABLES = ["documents", "log", "runs"];
