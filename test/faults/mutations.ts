import {
  BUILT_INPUT,
  CLIENT_ACCEPTS,
  EXACT_RECONNECT,
  EXPIRY,
  GUARDED_OUTPUT,
  ONE_APPROVAL,
  ONE_ENDING,
  OWN_THREADS,
  RETENTION,
  RUN_QUOTA,
  STORED_FIRST,
  SUBAGENTS,
  TOKEN_QUOTA,
  TRIMMING,
} from "./promises.ts";

/** For each promise, the plausible mistakes that break it. `find` must occur in `file` exactly once. */
export const MUTATIONS = [
  {
    name: "tenant-ignored",
    promise: OWN_THREADS,
    mistake: "An owner's key leaves out the tenant",
    file: "src/config/caller.ts",
    find: "[issuer, tenant ?? null, subject]",
    replace: "[issuer, subject]",
  },
  {
    // Local commits are instant, so skipping the wait for one would never show. This widens the gap.
    name: "unwritten-log",
    promise: STORED_FIRST,
    mistake: "The log keeps the agent's events in memory until it is next read",
    file: "durable-objects/thread/log.ts",
    find: "this.#sql = sql;",
    replace: `const unwritten = [];
      this.#sql = {
        exec(...statement) {
          const inserts = statement[0].startsWith("INSERT");
          const opensRun = inserts && new TextDecoder().decode(statement.at(-1)).includes("RUN_STARTED");
          if (inserts && !opensRun) return unwritten.push(statement);
          for (const row of unwritten.splice(0)) sql.exec(...row);
          return sql.exec(...statement);
        },
      };`,
  },
  {
    name: "repeated-event",
    promise: EXACT_RECONNECT,
    mistake: "A reconnect starts at its cursor's own event",
    file: "durable-objects/thread/streams.ts",
    find: "return cursor.position;",
    replace: "return Math.max(0, cursor.position - 1);",
  },
  {
    name: "truncation-succeeds",
    promise: ONE_ENDING,
    mistake: "An answer that ends before RUN_FINISHED counts as finished",
    file: "src/run/pipeline.ts",
    find: `throw new RunFailure("upstream_truncated", "The agent's answer ended before RUN_FINISHED.");`,
    replace: "return this.#complete({ type: EventType.RUN_FINISHED, ...this.#parts.upstream });",
  },
  {
    name: "repeated-approval",
    promise: ONE_APPROVAL,
    mistake: "An answer that the agent may have missed is repeated as an approval",
    file: "src/run/agent-input.ts",
    find: `({ interruptId, status: "cancelled" as const })`,
    replace: `({ interruptId, status: "resolved" as const, payload: true })`,
  },
  {
    name: "signed-refusal",
    promise: ONE_APPROVAL,
    mistake: "A refusal in another form than the standard one is signed",
    file: "src/admission/approvals.ts",
    find: `decision: "denied", payload: kept }`,
    replace: `decision: "denied", payload: kept, signed: true }`,
  },
  {
    name: "client-tools",
    promise: BUILT_INPUT,
    mistake: "An allowed tool is passed on as the client described it",
    file: "src/admission/tools.ts",
    find: "return allowed.filter((tool) => names.has(tool.name));",
    replace: "return sent.filter(({ name }) => allowed.some((tool) => tool.name === name));",
  },
  {
    name: "split-secret",
    promise: GUARDED_OUTPUT,
    mistake: "Each delta of a message is guarded by itself",
    file: "src/guard/text-streams.ts",
    find: "message.stream.push(event.delta)",
    replace: `this.#filters.at("text").prose(event.delta)`,
  },
  {
    name: "unclosed-cancel",
    promise: CLIENT_ACCEPTS,
    mistake: "A cancelled run leaves its messages and calls open",
    file: "src/run/closing.ts",
    find: `conversation.open.closers("cancelled")`,
    replace: "[]",
  },
  {
    name: "trimmed-latest-run",
    promise: TRIMMING,
    mistake: "Trimming does not spare the latest run",
    file: "durable-objects/thread/log.ts",
    find: "        keepAfter,\n",
    replace: "        this.#head - 1,\n",
  },
  {
    name: "extra-slot",
    promise: RUN_QUOTA,
    mistake: "The limit on concurrent runs is off by one",
    file: "durable-objects/owner/quota.ts",
    find: "otherRuns < limits.concurrentRuns",
    replace: "otherRuns <= limits.concurrentRuns",
  },
  {
    name: "tokens-twice",
    promise: TOKEN_QUOTA,
    mistake: "A run's tokens count each time that it is reported",
    file: "durable-objects/owner/owner.ts",
    find: "if (isUncounted) this.#addTokens(tokens);",
    replace: "this.#addTokens(tokens);",
  },
  {
    name: "tokens-lost",
    promise: TOKEN_QUOTA,
    mistake: "A run whose report was lost in a crash is freed without its tokens",
    file: "durable-objects/owner/owner.ts",
    find: "this.#settle(name, report);",
    replace: "this.#settle(name, { ...report, tokens: 0 });",
  },
  {
    name: "late-approval",
    promise: EXPIRY,
    mistake: "An answer is not held against its interrupt's expiry",
    file: "src/admission/resume.ts",
    find: 'expired && entry.status === "resolved"',
    replace: "false",
  },
  {
    name: "live-thread-expires",
    promise: RETENTION,
    mistake: "Retention erases a thread in mid-run",
    file: "durable-objects/thread/runs.ts",
    find: "!this.#live && this.#expiresAt",
    replace: "this.#expiresAt",
  },
  {
    name: "forgotten-subagents",
    promise: SUBAGENTS,
    mistake: "Finished subagents are not read back from storage",
    file: "src/protocol/conversation.ts",
    find: "new Subagents(shown, subagents)",
    replace: "new Subagents(shown)",
  },
];
