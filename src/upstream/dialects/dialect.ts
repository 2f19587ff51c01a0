import type { Event, RunAgentInput } from "@ag-ui/core";
import type { Agent } from "../../config/agent.ts";
import type { DecodeSettings } from "../decode.ts";
import type { Repairs } from "../repairs.ts";
import type { SkimRules } from "../skimmer.ts";

/** How the relay talks to one kind of agent: what it sends, and how it reads the answer. */
export interface Dialect {
  /** Whether a request holds one prompt, rather than messages, tools and state. */
  readonly isPromptOnly: boolean;
  /** The requests for one run, in order. The last is answered with the run's events. */
  requests(input: RunAgentInput): DialectRequest[];
  /** Whether those requests leave the input's new messages for the next run. */
  defersMessages(input: RunAgentInput): boolean;
  /** The large fields that are skipped while a frame is read. */
  skimRules(agent: Agent, stateChars: number): SkimRules;
  /** A reader for one run's answer. */
  translator(settings: DecodeSettings, repairs: Repairs): Translator;
}

export interface DialectRequest {
  body: object;
  /** Whether it answers an interrupt, and so goes to the agent's `resumeUrl`. */
  isAnswer: boolean;
}

/** Turns the JSON values of one answer into valid AG-UI 1.0 events. */
export interface Translator {
  /** Whether each value is itself an AG-UI event. Only then can it be a replayed run's, or take the fast path. */
  readonly readsEvents: boolean;
  readonly learned: Learned;
  translate(value: unknown): Event[];
}

/** What an answer has said so far that no AG-UI event carries. */
export interface Learned {
  /** Whether an interrupt has ended the run, whatever else the agent sends. */
  endedByInterrupt?: boolean;
  /** The agent's own id of the run that waits for the answer. */
  interruptedRunId?: string | undefined;
  agentTraceId?: string | undefined;
}
