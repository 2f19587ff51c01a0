import type { Migrations } from "../format.ts";

export const TENANT_MIGRATIONS: Migrations = [
  `CREATE TABLE chain (id INTEGER PRIMARY KEY, tip TEXT NOT NULL);
   CREATE TABLE receipts (
     seq INTEGER PRIMARY KEY,
     jti TEXT NOT NULL UNIQUE,
     stored_at INTEGER NOT NULL,
     jws TEXT NOT NULL
   );
   CREATE TABLE inbox (
     place INTEGER PRIMARY KEY,
     id TEXT NOT NULL UNIQUE,
     expires_at INTEGER NOT NULL,
     audience TEXT NOT NULL,
     approval TEXT NOT NULL
   );`,
];
