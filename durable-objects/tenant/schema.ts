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
  `CREATE TABLE senders (sender TEXT PRIMARY KEY, counted INTEGER NOT NULL, day INTEGER NOT NULL) WITHOUT ROWID;
   CREATE TABLE usage (
     day INTEGER, agent TEXT, provider TEXT, model TEXT,
     runs, suggestions, totalTokens, estimatedTokens,
     inputTokens, outputTokens, reasoningTokens, cachedInputTokens, cacheWriteInputTokens,
     PRIMARY KEY (day, agent, provider, model)
   ) WITHOUT ROWID;
   CREATE TABLE user_usage (
     user TEXT, day INTEGER, agent TEXT, provider TEXT, model TEXT,
     runs, suggestions, totalTokens, estimatedTokens,
     inputTokens, outputTokens, reasoningTokens, cachedInputTokens, cacheWriteInputTokens,
     PRIMARY KEY (user, day, agent, provider, model)
   ) WITHOUT ROWID;
   CREATE INDEX user_usage_by_day ON user_usage (day);
   CREATE TABLE users (
     place INTEGER PRIMARY KEY AUTOINCREMENT,
     subject TEXT NOT NULL UNIQUE,
     since INTEGER NOT NULL,
     visit_at INTEGER NOT NULL DEFAULT 0
   );
   CREATE INDEX users_by_since ON users (since);
   CREATE TABLE erasure (id INTEGER PRIMARY KEY, record TEXT NOT NULL);`,
];
