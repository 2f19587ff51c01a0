import { DurableObject } from "cloudflare:workers";
import type { RunAgentInput } from "@ag-ui/core";
import { Auditor } from "../../src/audit/auditor.ts";
import type { AuditScope } from "../../src/config/audit-record.ts";
import type { Config } from "../../src/config/config.ts";
import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import type { Erasure, RunReport, ThreadRpc } from "../contracts.ts";
import type { Runtime } from "../runtime.ts";
import { receiveCommand } from "../thread-channel.ts";
import { execute } from "./commands.ts";
import { reportOf } from "./prepare.ts";
import { Runs } from "./runs.ts";
import { refuseMessage } from "./sockets.ts";

/** One object per thread. This class has only the entry points that the platform calls. Start reading at runs.ts. */
export class ThreadObject extends DurableObject<object> implements ThreadRpc {
  readonly #loadRuntime: () => Runtime;
  #config: Config | undefined;
  #runs: Runs | undefined;

  constructor(ctx: DurableObjectState, env: object, loadRuntime: () => Runtime) {
    super(ctx, env);
    this.#loadRuntime = loadRuntime;
  }

  override async fetch(request: Request): Promise<Response> {
    let scope: AuditScope = {};
    try {
      const command = receiveCommand(request);
      const input = command.action === "run" ? await request.json<RunAgentInput>() : undefined;
      const { owner, agent, threadId } = command.address;
      const runId = command.action === "cancel" ? (command.runId ?? undefined) : input?.runId;
      scope = { ...owner, agent, threadId, runId };
      return await execute(this.#wake(), command, input);
    } catch (error) {
      return new Auditor(this.#config, this.ctx, scope).refuse(error);
    }
  }

  override async alarm(): Promise<void> {
    try {
      await this.#exclusively((runs) => runs.onAlarm());
    } catch (error) {
      // The platform gives up after six tries, and a broken configuration can last longer than that.
      new Auditor(this.#config, this.ctx).fault("alarm", error);
      await this.ctx.storage.setAlarm(Date.now() + DEFAULT_LIMITS.alarmMs);
    }
  }

  override webSocketMessage(socket: WebSocket): void {
    refuseMessage(socket);
  }

  /** A socket is only a position, so there is nothing to clean up. */
  override webSocketClose(): void {}

  /** It waits for the mutex, so that a run which the Owner has reserved is not reported missing while it is being started. */
  report(): Promise<RunReport | null> {
    return this.#exclusively(({ store }) => (store?.latestRun ? reportOf(store.latestRun) : null));
  }

  finishErasure(): Promise<Erasure | null> {
    return this.#exclusively((runs) => runs.erase());
  }

  async export(): Promise<string | null> {
    return this.#wake().streams.export();
  }

  async #exclusively<Result>(work: (runs: Runs) => Result | Promise<Result>): Promise<Result> {
    const runs = this.#wake();
    return runs.mutex.hold(() => work(runs));
  }

  #wake(): Runs {
    if (this.#runs) return this.#runs;
    const runtime = this.#loadRuntime();
    this.#config = runtime.config;
    this.#runs = new Runs(this.ctx, runtime);
    return this.#runs;
  }
}
