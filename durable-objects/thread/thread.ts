import { DurableObject } from "cloudflare:workers";
import type { ResumeEntry, RunAgentInput } from "@ag-ui/core";
import type { Imported } from "../../src/admission/imports.ts";
import { Auditor } from "../../src/audit/auditor.ts";
import { approvalNotFound } from "../../src/base/errors.ts";
import { type AuditScope, scopeOf } from "../../src/config/audit-record.ts";
import type { Caller } from "../../src/config/caller.ts";
import type { RelayEvent } from "../../src/config/events.ts";
import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import type { Ballot } from "../../src/wire/approvals.ts";
import type { Erasure, RunReport, ThreadRpc } from "../contracts.ts";
import type { Runtime } from "../runtime.ts";
import { receiveCommand, requestedFile } from "../thread-channel.ts";
import { execute } from "./commands.ts";
import { answerWithdrawn, type Place } from "./line.ts";
import { withRoomForRun } from "./memory.ts";
import { reportOf } from "./prepare.ts";
import { Runs } from "./runs.ts";
import { refuseMessage } from "./sockets.ts";

/** One object per thread. This class has only the entry points that the platform calls. Start reading at runs.ts. */
export class ThreadObject extends DurableObject<object> implements ThreadRpc {
  readonly #loadRuntime: () => Runtime;
  #runtime: Runtime | undefined;
  #runs: Runs | undefined;

  constructor(ctx: DurableObjectState, env: object, loadRuntime: () => Runtime) {
    super(ctx, env);
    this.#loadRuntime = loadRuntime;
  }

  override async fetch(request: Request): Promise<Response> {
    let scope: AuditScope = {};
    try {
      const file = requestedFile(request);
      if (file !== null) return this.#wake().files.download(file, request);
      const command = receiveCommand(request);
      const { agent, threadId } = command.address;
      const runId =
        command.action === "cancel" || command.action === "run" ? (command.runId ?? undefined) : undefined;
      scope = { ...scopeOf(command.caller), agent, threadId, runId };
      const runs = this.#wake();
      const answer = async (place?: Place): Promise<Response> => {
        const input = command.action === "run" ? await request.json<RunAgentInput>() : undefined;
        const entry = command.action === "answer" ? await request.json<ResumeEntry>() : undefined;
        const imported = command.action === "import" ? await request.json<Imported>() : undefined;
        scope.runId ??= input?.runId;
        place?.leave();
        return execute(runs, command, { input, entry, imported, file: request.body });
      };
      if (command.action !== "run" && command.action !== "import") return await answer();
      // The body stays unread until there is room for it.
      const bodyBytes = Number(request.headers.get("Content-Length"));
      const { limits } = runs.config;
      const deadline = Date.now() + limits.memoryWaitMs;
      const answerWithRoom = (place?: Place): Promise<Response> => {
        const need = { owner: command.caller, store: runs.store, limits, bodyBytes, signal: place?.signal };
        const onWait = (ended: Promise<void>): void => runs.eraser.noteWaiting(command.address, ended);
        return withRoomForRun({ ...need, onWait, waitMs: deadline - Date.now() }, () => answer(place));
      };
      // A run that is posted again starts nothing, so it overtakes nothing.
      if (runId !== undefined && runs.store?.run(runId)) return await answerWithRoom();
      return (await runs.line.join(runId, limits, answerWithRoom)) ?? answerWithdrawn(command);
    } catch (error) {
      return this.#refuse(error, scope);
    }
  }

  override async alarm(): Promise<void> {
    try {
      await this.#exclusively((runs) => runs.onAlarm());
    } catch (error) {
      // The platform gives up after six tries, and a broken configuration can last longer than that.
      new Auditor(this.#runtime?.config, this.ctx).fault("alarm", error);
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

  fileBytes(): Promise<number | null> {
    return this.#exclusively(({ store }) => store?.files.bytes ?? null);
  }

  async finishErasure(): Promise<Erasure | null> {
    this.#wake().line.withdraw(null);
    return this.#exclusively((runs) => runs.eraser.erase());
  }

  async export(originals?: boolean): Promise<string | Response | null> {
    const view = this.#wake().streams.export(originals ?? false);
    return originals === undefined || view === null ? view : new Response(view);
  }

  async approval(id: string, caller: Caller, ballot: Ballot | null): Promise<Response> {
    try {
      return await this.#exclusively(({ store, approvals }) => {
        if (!store) throw approvalNotFound();
        return Response.json(
          ballot ? approvals.vote(store, id, ballot, caller) : approvals.read(store, id, caller),
        );
      });
    } catch (error) {
      return this.#refuse(error, scopeOf(caller));
    }
  }

  announce(event: RelayEvent): Promise<void> {
    return this.#exclusively(({ outbox }) => outbox.addEvent(event));
  }

  #refuse(error: unknown, scope: AuditScope): Response {
    const runtime = this.#runtime;
    return new Auditor(runtime?.config, runtime?.background(this.ctx) ?? this.ctx, scope).refuse(error);
  }

  async #exclusively<Result>(work: (runs: Runs) => Result | Promise<Result>): Promise<Result> {
    const runs = this.#wake();
    return runs.mutex.hold(() => work(runs));
  }

  #wake(): Runs {
    if (this.#runs) return this.#runs;
    this.#runtime = this.#loadRuntime();
    this.#runs = new Runs(this.ctx, this.#runtime);
    return this.#runs;
  }
}
