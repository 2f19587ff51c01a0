/** Some keys of a table, in place of their defaults. */
export type Overrides<Table> = { [Key in keyof Table]?: Table[Key] | undefined };

/** The limits that an agent can have its own values of. `Chars` count UTF-16 units of JSON. */
export type RunLimits = {
  /**
   * How long events gather before they are stored and sent. It is a second while nobody listens.
   * @default 50
   */
  flushMs: number;
  /**
   * The alarm that keeps a live run in memory, and wakes its thread after a reset.
   * @default 30_000 (30 s)
   */
  alarmMs: number;
  /**
   * The wait for the agent's headers.
   * @default 120_000 (2 min)
   */
  connectMs: number;
  /**
   * The wait for the agent's next byte.
   * @default 600_000 (10 min)
   */
  silenceMs: number;
  /**
   * The wait for more events after `RUN_FINISHED`, if the body stays open.
   * @default 2000 (2 s)
   */
  finishGraceMs: number;
  /**
   * A whole run.
   * @default 3_600_000 (1 h)
   */
  runMs: number;
  /**
   * How long the relay tries to rejoin a resumable agent, or to stop it.
   * @default 120_000 (2 min)
   */
  rejoinMs: number;
  /**
   * The silence, heartbeats included, after which a resumable agent's connection is made anew.
   * @default 45_000 (45 s)
   */
  rejoinAfterMs: number;
  /**
   * Resets of its thread that one run outlives.
   * @default 10
   */
  resets: number;
  /**
   * Runs that wait on one thread, at most 100.
   * @default 10
   */
  queuedRuns: number;
  /**
   * How long a run may wait in the queue.
   * @default 86_400_000 (1 day)
   */
  queuedMs: number;
  /**
   * How long the queue waits for an app's result to a frontend call.
   * @default 300_000 (5 min)
   */
  resultWaitMs: number;
  /**
   * The agent's answer, and what the run adds to the log.
   * @default 134_217_728 (128 MiB)
   */
  runBytes: number;
  /**
   * One event, at most 9 Mi. A `MESSAGES_SNAPSHOT` may repeat the thread on top of this.
   * @default 6_291_456 (6 Mi), or 4_194_304 (4 Mi) in edition 2
   */
  eventChars: number;
  /**
   * The state, or one patched activity, at most 9 Mi.
   * @default 4_194_304 (4 Mi)
   */
  stateChars: number;
  /**
   * A thread's messages, at most 9 Mi.
   * @default 8_388_608 (8 Mi)
   */
  transcriptChars: number;
  /**
   * Messages accepted in one run.
   * @default 200
   */
  newMessages: number;
  /**
   * Operations in one patch of the state or an activity.
   * @default 20_000
   */
  patchOperations: number;
  /**
   * Messages, calls and steps that are open at once, and subagents in a run.
   * @default 1000
   */
  openItems: number;
  /**
   * Interrupts from one run.
   * @default 100
   */
  interrupts: number;
  /**
   * A thread's stored answers, with the calls that approvers must read. It goes no higher.
   * @default 524_288 (512 Ki)
   */
  answerChars: number;
  /**
   * How often an owner may edit one request while approvers decide.
   * @default 20
   */
  approvalEdits: number;
  /**
   * Tokens that a run which is cut short before its usage report is charged, beside an estimate for what its model read.
   * @default 1000
   */
  unreportedTokens: number;
  /**
   * Undecided text that the guard holds, before it redacts what could be a secret.
   * @default 4096
   */
  heldChars: number;
  /**
   * The stored files that go inline in one request to the agent, newest first. Older ones go by URL.
   * @default 33_554_432 (32 MiB)
   */
  inlineFileBytes: number;
};

/** Every limit. An owner is one user of one tenant. */
export type Limits = RunLimits & {
  /**
   * A request's body.
   * @default 16_777_216 (16 MiB), or 10_485_760 (10 MiB) in edition 2
   */
  requestBytes: number;
  /**
   * The wait for a request's body.
   * @default 120_000 (2 min)
   */
  requestMs: number;
  /**
   * Nesting in a request or an event.
   * @default 64
   */
  jsonDepth: number;
  /**
   * Values in a request or an event.
   * @default 500_000
   */
  jsonValues: number;
  /**
   * A JWT.
   * @default 16_384 (16 Ki)
   */
  tokenChars: number;
  /**
   * How early a token may seem. Expiry has no grace.
   * @default 5
   */
  clockSkewSeconds: number;
  /**
   * One fetch of an issuer's keys.
   * @default 5000 (5 s)
   */
  jwksTimeoutMs: number;
  /**
   * How long fetched keys are reused.
   * @default 600_000 (10 min)
   */
  jwksCacheMs: number;
  /**
   * The pause before an unknown key id causes another fetch.
   * @default 30_000 (30 s)
   */
  jwksCooldownMs: number;
  /**
   * How long past `jwksCacheMs` known keys serve while their server is down.
   * @default 3_600_000 (1 h)
   */
  jwksStaleMs: number;
  /**
   * How long a ticket can open a stream.
   * @default 60
   */
  ticketSeconds: number;
  /**
   * Each call of a hook.
   * @default 5000 (5 s)
   */
  hookMs: number;
  /**
   * SSE streams per thread, and as many WebSockets. Past it, the oldest is dropped.
   * @default 128
   */
  subscribers: number;
  /**
   * The gap between SSE comments.
   * @default 15_000 (15 s)
   */
  heartbeatMs: number;
  /**
   * How long a client may take no bytes.
   * @default 60_000 (1 min)
   */
  stallMs: number;
  /**
   * A `?follow=true` stream.
   * @default 3_600_000 (1 h)
   */
  followMs: number;
  /**
   * Threads that one owner follows over SSE, in one isolate.
   * @default 256, or 32 in edition 2
   */
  followedThreads: number;
  /**
   * What one owner's other threads hold unsent over HTTP, in one isolate.
   * @default 67_108_864 (64 MiB), or 16_777_216 (16 MiB) in edition 2
   */
  unreadBytes: number;
  /**
   * A thread's log, trimmed as runs end. The latest run always stays.
   * @default 67_108_864 (64 MiB)
   */
  logBytes: number;
  /**
   * The stored files of one thread.
   * @default 1000
   */
  threadFiles: number;
  /**
   * The size of one thread's stored files.
   * @default 536_870_912 (512 MiB)
   */
  threadFileBytes: number;
  /**
   * The size of one user's stored files, in all threads.
   * @default 2_147_483_648 (2048 MiB)
   */
  ownerFileBytes: number;
  /**
   * One user's uploads, and requests with new inline files.
   * @default 120
   */
  uploadsPerMinute: number;
  /**
   * One upload, from its first byte to its last.
   * @default 900_000 (15 min)
   */
  uploadMs: number;
  /**
   * The life of a file's URL. At least three quarters of it are left when a client gets one.
   * @default 3600
   */
  fileUrlSeconds: number;
  /**
   * How long a file is kept that no message holds, after its upload or a rewind.
   * @default 86_400_000 (1 day)
   */
  unusedFileMs: number;
  /**
   * How long after its last run a thread is erased.
   * @default 7_776_000_000 (90 days)
   */
  retentionMs: number;
  /**
   * Runs per owner, across agents.
   * @default 120
   */
  runsPerMinute: number;
  /**
   * CopilotKit suggestions per owner.
   * @default 30
   */
  suggestionsPerMinute: number;
  /**
   * Live runs per owner, across agents.
   * @default 20
   */
  concurrentRuns: number;
  /**
   * Threads per owner, across agents.
   * @default 10_000
   */
  threads: number;
  /**
   * Tokens per owner and UTC day, or `null` for no limit. It refuses the next run, never the current one.
   * @default null
   */
  tokensPerDay: number | null;
  /**
   * Tokens per tenant and UTC day, or `null` for no limit. It needs `TENANTS`. Each user can overshoot it by the runs
   * that they have in progress, or by one.
   * @default null
   */
  tenantTokensPerDay: number | null;
  /**
   * How long a tenant keeps a day's usage after that day's end, to the next midnight UTC.
   * @default 34_560_000_000 (400 days)
   */
  usageRetentionMs: number;
  /**
   * How soon a run or an erasure that a crash left unsettled is checked.
   * @default 60_000 (1 min)
   */
  reservationMs: number;
  /**
   * One attempt to reach a webhook, the Tenant or a collector.
   * @default 15_000 (15 s)
   */
  deliveryMs: number;
  /**
   * A thread's backlog for one receiver. Past it the oldest event is dropped, but never a receipt.
   * @default 1000
   */
  outboxEntries: number;
  /**
   * How long a tenant keeps a receipt, to the next midnight UTC.
   * @default 220_924_800_000 (2557 days)
   */
  receiptRetentionMs: number;
  /**
   * What runs and large bodies may hold in one isolate.
   * @default 100_663_296 (96 MiB), or 67_108_864 (64 MiB) in edition 2
   */
  memoryBytes: number;
  /**
   * How long a new run or a large body waits for room in `memoryBytes`, before it is `unavailable`.
   * A live run pauses in large events for at most this long in all, and then goes on.
   * @default 30_000 (30 s)
   */
  memoryWaitMs: number;
};
