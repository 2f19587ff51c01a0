import { type Event, EventType, type Message, type RunAgentInput, type ToolCall } from "@ag-ui/core";
import { legacyAnswer } from "../../admission/answers/resume.ts";
import { NOTICE_ID_PREFIX } from "../../admission/messages.ts";
import { randomHex } from "../../base/digest.ts";
import type { ErrorCode } from "../../base/errors.ts";
import { member } from "../../base/json.ts";
import { EXPIRED_CURSOR, parseCursor } from "../../protocol/cursor.ts";
import { SSE_HEADERS, wholeFrames } from "../../protocol/framing.ts";
import { restate } from "../../protocol/snapshots.ts";
import { unansweredCalls } from "../../protocol/tool-results.ts";
import type { Thread } from "../../wire/threads.ts";
import { streamEvents } from "../services/runs.ts";
import type { Refusal, Session, ThreadRef } from "../services/session.ts";
import { readThread } from "../services/threads.ts";
import { outcomeFor } from "./interrupts.ts";

/** What the app that sent a refused request has on screen. */
interface Page {
  threadId: string;
  /** The ids and order of its messages, which say what snapshots it needs. */
  outline: Message[];
  /** The user's messages and the app's results that the thread lacks. They stay, and go with the next request. */
  unsent: Message[];
  /** Whether a message of the user's was at fault, and is taken off the page. */
  losesText: boolean;
  wantsNotice: boolean;
}

/** A page with more unsent than this is not kept in memory while a run goes on. It gets the thread as it is now. */
const HELD_CHARS = 64 * 1024;

/** What the user is told. The refusal's own message is written for a developer. */
const NOTICES: Partial<Record<ErrorCode, string>> = {
  step_up_required: "Sign in again to approve this.",
  interrupt_spent: "This was already answered, perhaps in another tab.",
  run_id_reused: "This was already sent. Check what came of it before you try again.",
  interrupt_expired: "This request has expired.",
  interrupt_pending: "A question is waiting. Your message will be sent with your answer to it.",
  run_in_progress: "The assistant was still answering, so your last message or click was not sent.",
};

/**
 * Whether an HTTP error would leave the chat stuck. After one, CopilotKit removes its dialog but goes on refusing
 * to send anything but an answer. It has also stopped reading the run in progress, if there is one.
 */
export function wouldLeaveChatStuck(input: RunAgentInput, { code, accepted }: Refusal): boolean {
  if (code === "run_in_progress") return !accepted;
  return code === "interrupt_pending" || Boolean(input.resume?.length) || legacyAnswer(input) !== undefined;
}

/**
 * A refusal as a stream: the posted run fails, which calls the app's `onError`; a run in progress is followed to
 * its end; and a last run restates the thread, with a notice and the questions that are still open. Nothing is stored.
 */
export async function refusalStream(
  session: Session,
  ref: ThreadRef,
  input: RunAgentInput,
  refusal: Refusal,
): Promise<Response> {
  const { threadId, runId } = input;
  const { code, message, ...details } = refusal;
  const failure = wholeFrames([
    { type: EventType.RUN_STARTED, threadId, runId },
    { type: EventType.RUN_ERROR, code, message, metadata: { relay: { ...details, refused: true } } },
  ]);
  const read = async (): Promise<Thread | null> => (await readThread(session, ref, { optional: true })).json();
  const thread = await read();
  const page = pageOf(input, thread, refusal);
  const ending = (now: Thread | null): Uint8Array =>
    wholeFrames(restatement(now, page, refusal), now ? parseCursor(now.cursor) : EXPIRED_CURSOR);
  if (thread?.run.status !== "running" || JSON.stringify(page.unsent).length > HELD_CHARS)
    return new Response(new Blob([failure, ending(thread)]), { headers: SSE_HEADERS });

  const live = await streamEvents(session, ref, { cursor: null, follow: false, throughQueue: true });
  const around = new TransformStream<Uint8Array, Uint8Array>({
    start: (controller) => controller.enqueue(failure),
    transform: (bytes, controller) => controller.enqueue(bytes),
    flush: async (controller) => controller.enqueue(ending(await read())),
  });
  return new Response(live.body?.pipeThrough(around), { headers: SSE_HEADERS });
}

function pageOf(
  { threadId, messages, forwardedProps }: RunAgentInput,
  thread: Thread | null,
  { code, messageId }: Refusal,
): Page {
  const known = new Set(thread?.messages.map(({ id }) => id));
  const lastKnown = messages.findLastIndex(({ id }) => known.has(id));
  // CopilotKit also writes its answer to an interrupt as a result of the call, and that one must not stay.
  const wasTaken = code === "interrupt_spent" || code === "run_id_reused";
  const awaited = new Set(thread && !wasTaken ? openCalls(thread).map(({ id }) => id) : []);
  const isUnsent = (message: Message, index: number): boolean =>
    message.role === "tool" ? awaited.has(message.toolCallId) : message.role === "user" && index > lastKnown;
  // An erased thread must not come back as new messages.
  const unsent = thread ? messages.filter(isUnsent) : [];
  return {
    threadId,
    outline: messages.map(({ id, role }) =>
      role === "reasoning" ? { id, role, content: "" } : { id, role: "assistant" },
    ),
    // What was itself refused would spoil every later answer.
    unsent: unsent.filter(({ id }) => id !== messageId),
    losesText: unsent.some(({ id, role }) => id === messageId && role === "user"),
    wantsNotice: member(member(forwardedProps, "relay"), "notices") !== false,
  };
}

function restatement(thread: Thread | null, page: Page, refusal: Refusal): Event[] {
  const ids = { threadId: page.threadId, runId: `refusal-${randomHex(8)}` };
  const { messages: stored = [], state = {}, interrupts = [] } = thread ?? {};
  const unsent = page.unsent.filter(({ id }) => !stored.some((message) => message.id === id));
  const messages = [...stored, ...unsent];
  // A page that pressed a button in mid-run had been reading that run, and its calls are still this page's to run.
  const shown = refusal.code === "run_in_progress" ? messages : withoutOpenCalls({ messages, interrupts });
  // A frontend call's result that came before the answer needs no word to the user.
  const isQuiet = refusal.code === "interrupt_pending" && !unsent.some(({ role }) => role === "user");
  const notice: Message = {
    id: NOTICE_ID_PREFIX + ids.runId,
    role: "assistant",
    content: noticeOf(refusal, page),
  };
  return [
    { type: EventType.RUN_STARTED, ...ids },
    ...restate(page.outline, page.wantsNotice && !isQuiet ? [...shown, notice] : shown),
    { type: EventType.STATE_SNAPSHOT, snapshot: state },
    { type: EventType.RUN_FINISHED, ...ids, outcome: outcomeFor(interrupts) },
  ];
}

/** The calls that have no result, and that no interrupt asks about. */
function openCalls({ messages, interrupts }: Pick<Thread, "messages" | "interrupts">): ToolCall[] {
  return unansweredCalls(messages).filter(({ id }) => !interrupts.some(({ toolCallId }) => toolCallId === id));
}

/** CopilotKit runs any frontend call that has no result. The tab whose run made these is running them. */
function withoutOpenCalls(thread: Pick<Thread, "messages" | "interrupts">): Message[] {
  const open = new Set(openCalls(thread));
  return thread.messages.map((message) =>
    message.role === "assistant" && message.toolCalls
      ? { ...message, toolCalls: message.toolCalls.filter((call) => !open.has(call)) }
      : message,
  );
}

function noticeOf({ code, message }: Refusal, { losesText }: Page): string {
  // The notice is drawn as Markdown, and the message may quote the agent or the user. As code it stays text.
  const isPlain = /^[\w .,:;'"()-]*$/.test(message) && !/www\./i.test(message);
  const reason = isPlain ? message : `\`${message.replace(/[`\s]+/g, " ")}\``;
  if (losesText) return `Your message was refused and has been removed, so nothing was sent. ${reason}`;
  return NOTICES[code] ?? `That answer was not accepted. ${reason}`;
}
