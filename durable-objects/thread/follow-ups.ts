import type { Auditor } from "../../src/audit/auditor.ts";
import { resultWithin } from "../../src/base/deadline.ts";
import type { AgentRun } from "../../src/upstream/request.ts";
import { stopOrAlert } from "../../src/upstream/stop.ts";
import type { ThreadContext } from "./context.ts";
import { agentRunOf } from "./jobs.ts";
import type { LiveRun } from "./live-run.ts";
import { reportOf } from "./prepare.ts";
import type { StartedRun } from "./records.ts";
import type { ThreadStore } from "./store.ts";

/** How long a stop may hold up the thread's next run. */
const STOP_FIRST_MS = 1000;
const CANNOT_STOP = "The agent is no longer configured, or the relay restarted before the agent had answered.";

/**
 * What a thread owes to others once a run has ended: a report to its Owner, and a stop to a resumable agent. Both
 * follow from what the run's end committed, so they outlive a reset, and both may be delivered more than once.
 */
export class FollowUps {
  /** The next POST waits for this. If it overtook a DELETE, the agent would answer that with 404. */
  latestStop: Promise<void> | undefined;
  readonly #context: ThreadContext;
  readonly #stopping = new Set<string>();
  readonly #reports = new Set<Promise<unknown>>();
  #reportFailed = false;

  constructor(context: ThreadContext) {
    this.#context = context;
  }

  /** Whether the alarm should come soon, in case a delivery fails or the object is reset. */
  get isBusy(): boolean {
    return this.#stopping.size > 0 || this.#reports.size > 0 || this.#reportFailed;
  }

  /** An erasure waits for this. A report that reached the Owner in the thread's next life would count again. */
  get reported(): Promise<unknown> {
    return resultWithin(Promise.all(this.#reports), this.#context.runtime.config.limits.deliveryMs);
  }

  /** Tells the Owner how the latest run stands. If a reset loses this, the alarm sends it again. */
  report(store: ThreadStore): void {
    const { runtime, auditor, waitUntil, advance } = this.#context;
    const { header, latestRun } = store;
    if (!latestRun) return;
    this.#reportFailed = false;
    const reported: Promise<unknown> = runtime
      .owner(header.owner)
      .release(header.name, reportOf(latestRun))
      .catch((error) => {
        auditor(store, latestRun).fault("release", error);
        this.#reportFailed = true;
      })
      .finally(() => {
        this.#reports.delete(reported);
        advance();
      });
    this.#reports.add(reported);
    waitUntil(reported);
  }

  /** Sends the stops that are owed and not on their way. `known` is a run that has only just ended. */
  stopAgents(store: ThreadStore, known?: LiveRun): void {
    for (const runId of store.state.unstopped) {
      const run = this.#stopping.has(runId) ? undefined : store.run(runId);
      if (!run || run.startedAt === null) continue;
      this.#stopping.add(runId);
      const stopped = this.#stop(store, run, known?.runId === runId ? known : undefined);
      this.latestStop = resultWithin(stopped, STOP_FIRST_MS);
      this.#context.waitUntil(stopped);
    }
    if (known?.call.needsLateStop && store.latestRun)
      this.#stopLate(known.call.needsLateStop, known.agentRun, this.#context.auditor(store, store.latestRun));
  }

  /** This stop is not stored, since the agent has not said yet that it takes one. So a reset loses it. */
  #stopLate(isNeeded: Promise<boolean>, agentRun: AgentRun, auditor: Auditor): void {
    const { storage, waitUntil } = this.#context;
    const stopped = Promise.all([isNeeded, storage.confirmed()]).then(async ([needed]) => {
      if (needed) await stopOrAlert(agentRun, false, auditor);
    });
    this.latestStop = isNeeded.then(() => resultWithin(stopped, STOP_FIRST_MS));
    waitUntil(stopped);
  }

  #fromJob(store: ThreadStore, run: StartedRun): AgentRun | undefined {
    const { config } = this.#context.runtime;
    const agent = config.agents.get(store.header.agent);
    const job = store.runningJob(run);
    return agent && job && agentRunOf(config, agent, store.header, run, job);
  }

  async #stop(store: ThreadStore, run: StartedRun, live: LiveRun | undefined): Promise<void> {
    const { storage, auditor, advance } = this.#context;
    const agentRun = live?.agentRun ?? this.#fromJob(store, run);
    // Until the run's end is durable, a reset would rejoin it.
    await storage.confirmed();
    if (agentRun) await stopOrAlert(agentRun, live?.call.wasConnected ?? false, auditor(store, run));
    else auditor(store, run).record({ type: "alert", alert: "stop_unconfirmed", reason: CANNOT_STOP });
    this.#stopping.delete(run.runId);
    if (store === storage.store) storage.write(() => store.noteStopped(run));
    advance();
  }
}
