// A run as spans, by OpenTelemetry's names for generative AI. They hold ids, names, counts and times, and no content.
import { type Event, EventType } from "@ag-ui/core";
import { errorCodeOf } from "../audit/events.ts";
import type { Span } from "../audit/otlp.ts";
import { hexDigest } from "../base/digest.ts";
import type { Agent } from "../config/agent.ts";
import { isDelta, statusAfter, type TerminalEvent } from "../protocol/events.ts";
import type { Trace } from "../upstream/trace.ts";

const MAX_CHILDREN = 500;
const NAME_CHARS = 128;

type TokenCount = "inputTokens" | "outputTokens" | "cachedInputTokens" | "cacheWriteInputTokens";

interface Child {
  operation: "execute_tool" | "invoke_agent";
  id: string;
  name: string;
  /** The key of another child, if it is not the run's own. */
  parent: string | undefined;
  start: number;
  /** The latest that is known: for a call, when its arguments were whole, and then when its result came. */
  end?: number;
  /** Whether it has had its result, or its outcome. */
  isDone?: boolean;
  error?: string | undefined;
}

export interface TracedRun {
  trace: Trace & { spanId: string };
  agent: Pick<Agent, "key" | "url">;
  threadId: string;
  runId: string;
  startedAt: number;
  /** After a reset, the first delta that is seen need not be the run's first. */
  wasReset: boolean;
}

const callKey = (id: string | undefined): string | undefined => id && `call:${id}`;
const subagentKey = (id: string | undefined): string | undefined => id && `subagent:${id}`;

/** Watches the events that clients are shown, so the guard has seen every name in a span. */
export class RunSpans {
  readonly #run: TracedRun;
  readonly #toolOf: (toolCallId: string) => string | undefined;
  readonly #children = new Map<string | undefined, Child>();
  #firstDeltaAt: number | undefined;

  /** `toolOf` names a call from an earlier run, such as one that this run was approved to make. */
  constructor(run: TracedRun, toolOf: (toolCallId: string) => string | undefined) {
    this.#run = run;
    this.#toolOf = toolOf;
  }

  observe(event: Event, now: number): void {
    if (isDelta(event)) this.#firstDeltaAt ??= this.#run.wasReset ? undefined : now;
    else if (event.type === EventType.TOOL_CALL_START) {
      const { toolCallId: id, toolCallName: name, subagentRunId } = event;
      this.#open(callKey(id), {
        operation: "execute_tool",
        id,
        name,
        parent: subagentKey(subagentRunId),
        start: now,
      });
    } else if (event.type === EventType.TOOL_CALL_END) this.#argumentsEnded(event.toolCallId, now);
    else if (event.type === EventType.TOOL_CALL_RESULT) {
      const id = event.toolCallId;
      const name = this.#toolOf(id);
      if (name)
        this.#open(callKey(id), {
          operation: "execute_tool",
          id,
          name,
          parent: undefined,
          start: this.#run.startedAt,
        });
      this.#close(callKey(id), now, event.metadata?.relay?.error === undefined ? undefined : "not_run");
    } else if (event.type === EventType.SUBAGENT_STARTED) {
      const { subagentRunId: id, name, parentToolCallId, parentSubagentRunId } = event;
      const parent = callKey(parentToolCallId) ?? subagentKey(parentSubagentRunId);
      this.#open(subagentKey(id), { operation: "invoke_agent", id, name, parent, start: now });
    } else if (event.type === EventType.SUBAGENT_FINISHED) this.#close(subagentKey(event.subagentRunId), now);
    else if (event.type === EventType.SUBAGENT_ERROR)
      this.#close(subagentKey(event.subagentRunId), now, errorCodeOf(event.code));
  }

  /** The run's own span, and then its children. */
  finish(terminal: TerminalEvent, now: number): Span[] {
    const { trace, agent, threadId, runId, startedAt } = this.#run;
    const { usage = [] } = terminal;
    const status = statusAfter(terminal);
    // A sum beyond 64 bits would make a collector refuse the whole batch.
    const sum = (field: TokenCount): number | undefined =>
      usage.some((used) => used[field] !== undefined)
        ? Math.min(
            usage.reduce((total, used) => total + (used[field] ?? 0), 0),
            Number.MAX_SAFE_INTEGER,
          )
        : undefined;
    const server = URL.parse(agent.url ?? "");
    const root: Span = {
      traceId: trace.traceId,
      spanId: trace.spanId,
      parentId: trace.parentId,
      state: trace.state,
      name: `invoke_agent ${agent.key}`,
      kind: "client",
      start: startedAt,
      end: now,
      error: terminal.type === EventType.RUN_ERROR ? errorCodeOf(terminal.code) : undefined,
      attributes: {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name":
          usage.find(({ provider }) => provider)?.provider?.slice(0, NAME_CHARS) ?? "ag-ui",
        "gen_ai.agent.name": agent.key,
        "gen_ai.conversation.id": threadId,
        "gen_ai.response.model": usage.length === 1 ? usage[0]?.model?.slice(0, NAME_CHARS) : undefined,
        "gen_ai.usage.input_tokens": sum("inputTokens"),
        "gen_ai.usage.output_tokens": sum("outputTokens"),
        "gen_ai.usage.cache_read.input_tokens": sum("cachedInputTokens"),
        "gen_ai.usage.cache_creation.input_tokens": sum("cacheWriteInputTokens"),
        "gen_ai.response.time_to_first_chunk": this.#firstDeltaAt && {
          seconds: (this.#firstDeltaAt - startedAt) / 1000,
        },
        "server.address": server?.hostname,
        "server.port": server ? Number(server.port || (server.protocol === "https:" ? 443 : 80)) : undefined,
        "agui.run.id": runId,
        "agui.run.status": status,
      },
    };
    // What was under way when a run broke off is the first thing to look for in its trace.
    const brokeOff = status === "failed" || status === "cancelled";
    const cut = { end: now, error: status === "failed" ? "run_ended" : undefined };
    const children = [...this.#children].map(([key, child]) =>
      this.#spanOf(key, brokeOff && !child.isDone ? { ...child, ...cut } : child, now),
    );
    return [root, ...children];
  }

  #spanOf(
    key: string | undefined,
    { operation, id, name, parent, start, end, error }: Child,
    now: number,
  ): Span {
    const { traceId, spanId: rootId, state } = this.#run.trace;
    const idOf = (child: string | undefined): string => hexDigest(`${rootId} ${child}`).slice(0, 16);
    const [shortId, shortName] = [id.slice(0, NAME_CHARS), name.slice(0, NAME_CHARS)];
    return {
      traceId,
      spanId: idOf(key),
      parentId: this.#children.has(parent) ? idOf(parent) : rootId,
      state,
      name: `${operation} ${shortName}`,
      kind: "internal",
      start,
      end: end ?? now,
      error,
      attributes: {
        "gen_ai.operation.name": operation,
        ...(operation === "execute_tool"
          ? { "gen_ai.tool.name": shortName, "gen_ai.tool.call.id": shortId }
          : { "gen_ai.agent.name": shortName, "agui.subagent_run.id": shortId }),
      },
    };
  }

  #open(key: string | undefined, child: Child): void {
    if (!key || this.#children.has(key) || this.#children.size >= MAX_CHILDREN) return;
    // Only one that has begun already can be a parent, so there is no cycle.
    this.#children.set(key, this.#children.has(child.parent) ? child : { ...child, parent: undefined });
  }

  #argumentsEnded(toolCallId: string, now: number): void {
    const child = this.#children.get(callKey(toolCallId));
    if (child && !child.isDone) child.end = now;
  }

  #close(key: string | undefined, end: number, error?: string): void {
    const child = this.#children.get(key);
    if (child) this.#children.set(key, { ...child, end, isDone: true, error: error ?? child.error });
  }
}
