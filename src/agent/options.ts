import type { VerifierOptions } from "./assertion.ts";
import { warn } from "./refusal.ts";

const MIB = 1024 * 1024;
const MAX_SECONDS = 3600;

/** Set by hosts that run each request wherever they like, and freeze or end it once its caller has gone. */
const SERVERLESS_VARIABLES = [
  "AWS_LAMBDA_FUNCTION_NAME",
  "VERCEL",
  "FUNCTION_TARGET",
  "FUNCTIONS_WORKER_RUNTIME",
  "DENO_DEPLOYMENT_ID",
];

declare const process: {
  env: Record<string, string | undefined>;
  getBuiltinModule(id: "node:cluster"): { isWorker?: boolean } | undefined;
};
declare const navigator: { userAgent: string } | undefined;

export interface RelayAgentOptions extends VerifierOptions {
  /** Exact paths that anyone may request, such as `["/health"]`. Default: none. */
  publicPaths?: readonly string[];
  /** A larger request gets 413. Default: 64 MiB. */
  maxBodyBytes?: number;
  /** How long an event stream may be silent before it gets a comment. `null` sends none. Default: 15. */
  heartbeatSeconds?: number | null;
  /**
   * Whether a run goes on when the relay hangs up, so that the relay can rejoin it. The relay's GET and DELETE
   * must then reach this same handler in this same process, or a cancel takes `rejoinSeconds` to stop a run.
   * Default: `true`, but `false` in a serverless function, a worker of `node:cluster` or a Cloudflare Worker.
   * In a Durable Object, set it.
   */
  resumable?: boolean;
  /** How long a run goes on with nobody reading it, and an ended run is kept. Default: 120. */
  rejoinSeconds?: number;
  /** The memory for one run's frames. Beyond it, the oldest that were delivered are dropped. Default: 64 MiB. */
  maxRunBytes?: number;
  /** The memory for all runs' frames. Beyond it, ended runs are forgotten first. Default: 256 MiB. */
  maxTotalBytes?: number;
  /** How many runs are kept. While that many are in progress, another is not resumable. Default: 10,000. */
  maxRuns?: number;
}

export type Settings = Required<Omit<RelayAgentOptions, Exclude<keyof VerifierOptions, "log">>>;

/** Fills in the defaults, and throws for a value that cannot work. */
export function settingsOf(options: RelayAgentOptions): Settings {
  const { heartbeatSeconds = 15, rejoinSeconds = 120, resumable = !mayLoseRuns(), log = warn } = options;
  const {
    maxBodyBytes = 64 * MIB,
    maxRunBytes = 64 * MIB,
    maxTotalBytes = 256 * MIB,
    maxRuns = 10_000,
  } = options;
  const sizes = { maxBodyBytes, maxRunBytes, maxTotalBytes, maxRuns };
  for (const [name, size] of Object.entries(sizes)) {
    if (!(size > 0)) throw new TypeError(`${name} must be above 0.`);
  }
  const waits = { rejoinSeconds, ...(heartbeatSeconds !== null && { heartbeatSeconds }) };
  for (const [name, seconds] of Object.entries(waits)) {
    if (!(seconds > 0 && seconds <= MAX_SECONDS))
      throw new TypeError(`${name} must be above 0 and at most ${MAX_SECONDS}.`);
  }
  if (typeof resumable !== "boolean") throw new TypeError("resumable must be true or false.");
  // Iterating over a lone "/health" would make "/" public.
  const publicPaths = [options.publicPaths ?? []].flat();
  return { ...sizes, heartbeatSeconds, rejoinSeconds, resumable, publicPaths, log };
}

/** Whether the relay's next request is likely to reach some other process. */
function mayLoseRuns(): boolean {
  if (typeof navigator !== "undefined" && navigator.userAgent === "Cloudflare-Workers") return true;
  if (SERVERLESS_VARIABLES.some((name) => process.env[name])) return true;
  return process.getBuiltinModule("node:cluster")?.isWorker === true;
}
