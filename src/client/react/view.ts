import type { Interrupt, Message } from "@ag-ui/core";
import type { InterruptDecision } from "../../wire/approvals.ts";
import type { RunSettings } from "../approvals/decisions.ts";
import type { Content, MessageStatus, QueuedMessage, SendOptions } from "../sender/message.ts";
import type { ConnectionStatus } from "../status.ts";
import type { RunView, Usage } from "./history.ts";
import type { Drop, ToolCallView } from "./progress.ts";
import type { Subagent } from "./subagents.ts";

/** An interrupt as a dialog needs it. */
export interface PendingInterrupt {
  interrupt: Interrupt;
  /** Its answer is on its way. */
  isAnswering: boolean;
  /** Why its last answer was refused. */
  error?: unknown;
}

/** How the relay is to take an answer's payload. */
export interface AnswerOptions {
  /**
   * False says that the answer is for the call as shown, and the relay refuses a yes that would change it. Say so
   * whenever the payload comes from a form that the agent describes. Default true.
   */
  allowEdits?: boolean;
}

/** One thread, as it is now. */
export interface RelayView {
  /**
   * `loading` until the relay has said what the thread holds, so also offline. `erased` if it was deleted while it was
   * open: the view is emptied, and a message starts it afresh.
   */
  threadStatus: "loading" | "ready" | "erased";
  /** The relay's, which is that of its stored files' URLs. */
  origin: string;
  messages: Message[];
  /** What is uploading, waits for its turn or has failed, next first. Nothing is both here and in `messages`. */
  queued: QueuedMessage[];
  /** Of every user message in `messages` and `queued`, by id. */
  messageStatuses: ReadonlyMap<string, MessageStatus>;
  /** The main agent's message that is streaming now, or "". */
  text: string;
  toolCalls: ToolCallView[];
  /** The latest run's. */
  subagents: Subagent[];
  /** Those of the runs before it, while the thread has their messages. */
  earlierSubagents: Subagent[];
  /** Those that still need an answer. */
  interrupts: Interrupt[];
  /** The same, but each stays until its answer holds, so that a form outlasts a refusal. */
  pendingInterrupts: PendingInterrupt[];
  /** What became of the others, oldest first. One that is `pending` waits for approvers, and has `approval`. */
  decisions: InterruptDecision[];
  /** Each run that has started and was not rewound, oldest first. */
  runs: RunView[];
  /** What the relay left out of the latest run that this device saw start, such as a file of the wrong type. */
  dropped: Drop[];
  state: unknown;
  /** Summed over the thread's runs, rewound ones included. */
  usage: Usage;
  connection: ConnectionStatus;
  isRunning: boolean;
  /** Why the latest run or a queued message was refused or failed, or why following ended. */
  error: unknown;
}

/** The promises never reject: a failure goes to `error`. */
export interface RelayActions {
  /**
   * Resolves when its run ends or, if another is in progress, once the relay has it. False if it was refused and taken
   * back, so keep the draft. A message that has files, was stopped or did not get through is kept as `failed` instead:
   * in `queued`, or where `failedIn` says.
   */
  send(content: Content, options?: Omit<SendOptions, "id">): Promise<boolean>;
  /** Sends a failed message again. It never runs twice. False if it failed again. */
  retry(id: string): Promise<boolean>;
  /** Takes a message out of `queued` and gives its content back. Undefined if it could not: `error` says why. */
  takeBack(id: string): Promise<Content | undefined>;
  /**
   * Replaces a user message, removes all that follows it, and runs. A string replaces the text and keeps the files. Open
   * interrupts are cancelled. The message is `sending` until the relay has the edit. False if it was refused or stopped
   * before that, and then nothing has changed.
   */
  edit(messageId: string, content: Content): Promise<boolean>;
  /** As `edit`, with no change, of the user message at or before `messageId`. Default: the last. */
  regenerate(messageId?: string): Promise<boolean>;
  /**
   * Each answer holds at once, for every device. The run resumes when every interrupt has one and any approvers
   * have agreed. A refused answer's interrupt is open again.
   */
  approve(interruptId: string, payload?: unknown, options?: AnswerOptions): Promise<void>;
  deny(interruptId: string, payload?: unknown, options?: AnswerOptions): Promise<void>;
  /** Takes back a yes that waits for approvers, or cancels an open interrupt. */
  withdraw(interruptId: string): Promise<void>;
  /** Runs with what the app has put on the agent, such as tool results. `settings` are for this run only. */
  run(settings?: RunSettings): Promise<void>;
  /** Cancels the live run. Messages that the relay does not have yet become `failed` at once, even offline. */
  stop(): void;
  /** A working URL for a stored file. It is the same if it has time left or cannot be renewed. */
  renewUrl(url: string): Promise<string>;
}
