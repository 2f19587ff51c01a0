import type { AssertionClaims } from "../protocol/assertion.ts";
import { Approvals, type ApprovedCall } from "./approvals.ts";

/** The user whose run this is. It takes `issuer`, `tenant` and `subject` together to name one. */
export interface Caller {
  /** The identity provider that the user signed in with. */
  readonly issuer: string;
  /** The user's organisation, if the relay reads one from their token. */
  readonly tenant: string | undefined;
  /** The user's id at that provider. */
  readonly subject: string;
  /** The scopes of the user's token. */
  readonly scopes: readonly string[];
  /** When the user signed in, in seconds since 1970, if their token says. */
  readonly authTime: number | undefined;
  /** The operator who started this run for the user, if one did. `scopes` are then the operator's. */
  readonly actor?: string;
}

export interface RunSelector {
  /**
   * The run's `threadId`, for a tool that runs outside its request's async context. Get it from the framework,
   * never from the model. `takeApproval` needs `toolCallId` with it.
   */
  threadId?: string | undefined;
}

/** `takeApproval` or `caller` could not tell which run in progress it was called for. */
export class NoRunError extends Error {
  override readonly name = "NoRunError";
}

interface RunStorage {
  run<Result>(run: Run, work: () => Result): Result;
  getStore(): Run | undefined;
}

// Not imported, so that a program that uses only `createVerifier` still bundles where Node's modules are absent.
declare const process: {
  getBuiltinModule(id: "node:async_hooks"): { AsyncLocalStorage: new () => RunStorage };
};

let current: RunStorage | undefined;
const inProgress = new Set<Run>();

export function runStorage(): RunStorage {
  try {
    current ??= new (process.getBuiltinModule("node:async_hooks").AsyncLocalStorage)();
    return current;
  } catch (cause) {
    throw new TypeError(
      "relayAgent needs AsyncLocalStorage: use Node 20.16 or later, or in a Worker the flag nodejs_compat.",
      { cause },
    );
  }
}

export function userOf({ idp, tenant, sub }: Pick<AssertionClaims, "idp" | "tenant" | "sub">): string {
  return JSON.stringify([idp, tenant, sub]);
}

/** A run, from its admission until its answer ends or it is stopped. */
export class Run {
  readonly caller: Caller;
  readonly user: string;
  readonly threadId: string;
  readonly runId: string;
  readonly approvals: Approvals;

  constructor(claims: AssertionClaims, log: (message: string) => void) {
    const { idp: issuer, tenant, sub: subject, scopes, auth_time: authTime, act } = claims;
    this.caller = { issuer, tenant, subject, scopes, authTime, ...(act && { actor: act.sub }) };
    this.user = userOf(claims);
    this.threadId = claims.thread;
    this.runId = claims.run;
    this.approvals = new Approvals(claims, log);
    // The relay runs one at a time on a thread, so it has given up on any that is still here.
    for (const earlier of runsOn(this.threadId)) if (earlier.user === this.user) earlier.end();
    inProgress.add(this);
  }

  /** Makes this the run that `work`, and all that it starts, will find. */
  enter<Result>(work: () => Result): Result {
    return runStorage().run(this, work);
  }

  /** Timers and promises may keep this object long afterwards, so it must be of no use to them. */
  end(): void {
    this.approvals.revoke();
    inProgress.delete(this);
  }
}

function runsOn(threadId: string): Run[] {
  return [...inProgress].filter((run) => run.threadId === threadId);
}

const PASS_THREAD_ID = "If your framework runs tools outside the request's context, pass the run's threadId.";

function findRun({ threadId }: RunSelector): Run {
  const inherited = current?.getStore();
  if (threadId === undefined) {
    if (!inherited)
      throw new NoRunError(`There is no run here. Is the handler in relayAgent()? ${PASS_THREAD_ID}`);
    if (!inProgress.has(inherited))
      throw new NoRunError(`The run that this code was started by has ended. ${PASS_THREAD_ID}`);
    return inherited;
  }
  const runs = runsOn(threadId);
  const [run] = runs;
  if (!run || runs.length > 1) {
    const thread = JSON.stringify(threadId);
    throw new NoRunError(`Thread ${thread} has ${runs.length || "no"} runs in progress in this process.`);
  }
  if (inherited && inProgress.has(inherited) && inherited.user !== run.user) {
    throw new NoRunError(
      "threadId names one user's run, but this code was started by another's. Start a worker that users share outside any request.",
    );
  }
  return run;
}

/**
 * Whether the user approved this tool with exactly these arguments. Each approval answers `true` once.
 * Call it just before acting, and await it: a promise is truthy. The kit's `log` says why an answer was `false`.
 *
 * @throws {NoRunError} There is no such run, or it has ended, or `threadId` came without `toolCallId`.
 * @throws {TypeError} `approvers` is not a whole number.
 * @example
 * const approvers = payment.amount > 10_000 ? 1 : 0;
 * if (!(await takeApproval({ tool: "send_payment", arguments: payment, approvers }))) return "Not approved.";
 */
export async function takeApproval(call: ApprovedCall & RunSelector): Promise<boolean> {
  const run = findRun(call);
  if (call.threadId !== undefined && !call.toolCallId) {
    throw new NoRunError(
      "Pass toolCallId with threadId. Without it, a tool left over from an ended run could take this run's approval.",
    );
  }
  return run.approvals.take(call);
}

/**
 * The user whose run this is.
 *
 * @throws {NoRunError} There is no such run, or it has ended.
 */
export function caller(selector: RunSelector = {}): Caller {
  return findRun(selector).caller;
}
