import type { Migrations } from "../format.ts";

// The index holds only threads that await a check, so a run costs the same however many its user has.
export const OWNER_MIGRATIONS: Migrations = [
  `CREATE TABLE threads (
     object_name TEXT PRIMARY KEY,
     agent TEXT NOT NULL,
     thread_id TEXT NOT NULL,
     title TEXT,
     archived INTEGER NOT NULL DEFAULT 0,
     created_at INTEGER NOT NULL,
     updated_at INTEGER NOT NULL,
     run TEXT,
     erasure TEXT,
     check_at INTEGER
   ) WITHOUT ROWID;
   CREATE INDEX unsettled ON threads (check_at) WHERE check_at IS NOT NULL;
   CREATE TABLE counters (id INTEGER PRIMARY KEY, record TEXT NOT NULL);`,
  `ALTER TABLE threads ADD COLUMN status TEXT;
   ALTER TABLE threads ADD COLUMN counted_through INTEGER;`,
  "ALTER TABLE threads ADD COLUMN file_bytes INTEGER;",
];
