// What the relay answers a test user: a run, or a refusal.

import { type Event, EventType, type Interrupt } from "@ag-ui/core";
import { createParser } from "eventsource-parser";
import { isObject, member, parseJson } from "../base/json.ts";
import { statusAfter } from "../protocol/events.ts";
import type { RunState } from "../wire/runs.ts";

/** A run, as its user saw it. */
export interface Run extends RunState {
  /** The assistant's text, after the guard. */
  text: string;
  /** What waits for an answer. */
  interrupts: Interrupt[];
  /** What admission left out of the request. */
  dropped: { kind: string; name: string; reason: string }[];
  /** Why it failed, if it did. */
  error: { code: string | undefined; message: string } | undefined;
  events: Event[];
}

/** An error that the relay answered with, in place of what was asked for. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  /** The HTTP status. */
  readonly status: number;
  /** Such as `"forbidden"`. Undefined if the answer is not the relay's own. */
  readonly code: string | undefined;
  /** The error's other fields, such as the missing `scopes`. */
  readonly details: Record<string, unknown>;

  constructor(status: number, body: string, note: string) {
    const error = member(parseJson(body), "error");
    const { code, message = body, ...details } = isObject(error) ? error : {};
    super(`${status} ${code ?? "error"}: ${message}${note}`);
    this.status = status;
    this.code = typeof code === "string" ? code : undefined;
    this.details = details;
  }
}

export function readRun(runId: string, stream: string): Run {
  const events: Event[] = [];
  createParser({ onEvent: ({ data }) => void events.push(JSON.parse(data)) }).feed(stream);
  const last = events.at(-1);
  if (last?.type !== EventType.RUN_FINISHED && last?.type !== EventType.RUN_ERROR)
    throw new Error(`The run's stream was cut after ${events.length} events.`);
  const outcome = last.type === EventType.RUN_FINISHED ? last.outcome : undefined;
  return {
    runId,
    status: last.metadata?.relay?.status === "queued" ? "queued" : statusAfter(last),
    text: events.map((event) => (event.type === EventType.TEXT_MESSAGE_CONTENT ? event.delta : "")).join(""),
    interrupts: outcome?.type === "interrupt" ? outcome.interrupts : [],
    dropped: events[0]?.metadata?.relay?.dropped ?? [],
    error: last.type === EventType.RUN_ERROR ? { code: last.code, message: last.message } : undefined,
    events,
  };
}
