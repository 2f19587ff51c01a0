import type { Event, Message, RunAgentInput } from "@ag-ui/core";
import { hasCode, RelayClientError } from "./error.ts";
import { EventType } from "./event-type.ts";
import type { Source } from "./reading.ts";
import type { Session } from "./session.ts";
import { without } from "./thread-memory.ts";
import { Threads } from "./threads.ts";

/** What the agent knows of a run that it is about to post. */
export interface OwnRun {
  /** Settles when the agent has applied the runs that it was reading before. */
  earlier?: Promise<unknown> | undefined;
  /** The relay has the run. Return false to hang up, which takes its messages out of the transcript. */
  onAccepted?(isQueued: boolean): boolean;
}

/**
 * Posts a run and reads it. A transcript that shows queued messages as sent needs their answers too, so their
 * runs are read next, for as long as nothing waits on the user.
 */
export async function postAndRead(
  session: Session,
  upload: RunAgentInput,
  { messages: shown, state }: RunAgentInput,
  own: OwnRun | undefined,
  signal: AbortSignal,
  deliver: (events: Event[]) => void,
): Promise<void> {
  const { threadId, runId } = upload;
  const memory = session.memory(threadId);
  const { waiting } = memory;
  const isUnsent = ({ id, role }: Message): boolean => role === "user" && !memory.holds(id);
  const queued = shown.filter(isUnsent).filter(({ id }) => waiting.has(id));
  const runsAhead = new Set<string>();
  // Another device may have taken one back, and the relay would then take it for a new message.
  // So nothing is posted until the relay has said.
  const page = queued.length > 0 ? await new Threads(session.endpoint).runs(threadId) : undefined;
  for (const message of queued) {
    const run = page?.runs.find((listed) => listed.runId === waiting.get(message.id));
    if (run?.status === "queued") runsAhead.add(run.runId);
    else waiting.delete(message.id);
    if (!run || (run.status === "cancelled" && !run.startedAt)) {
      memory.withdrawn.push(message);
      upload.messages = without(upload.messages, [message]);
    }
  }
  const unsent = upload.messages.filter(isUnsent).filter(({ id }) => !waiting.has(id));
  /** A queued run's events, while the agent is still applying the run ahead from another connection. */
  let backlog: Event[][] | undefined;
  let flushed: Promise<void> | undefined;
  let last: Event | undefined;

  function withdraw(messages: Message[]): void {
    memory.withdrawn.push(...messages);
    for (const { id } of messages) waiting.delete(id);
  }

  function onAccepted(isQueued: boolean): boolean {
    memory.noteState(state);
    if (isQueued) {
      memory.hasQueued = true;
      for (const { id } of unsent) waiting.set(id, runId);
      backlog = [];
      flushed = Promise.allSettled([own?.earlier]).then(() => {
        backlog?.forEach(deliver);
        backlog = undefined;
      });
    }
    return own?.onAccepted?.(isQueued) ?? true;
  }

  function read(source: Source): Promise<void> {
    const take = (events: Event[], isLogged: boolean): void => {
      last = events.at(-1);
      // It was cancelled in the queue.
      if (!isLogged && last?.type === EventType.RUN_FINISHED)
        withdraw(source.runId ? queued.filter(({ id }) => waiting.get(id) === source.runId) : unsent);
      if (backlog && isLogged) backlog.push(events);
      else deliver(events);
    };
    return session.read(source, signal, take, shown);
  }

  try {
    await read({ threadId, post: { runId, body: JSON.stringify(upload), onAccepted } });
  } catch (error) {
    if (error instanceof RelayClientError) error.details.unsent = unsent.filter(isUnsent);
    // It was stopped before the relay had it, or left in the queue. The next run must not send it.
    else if (error instanceof Error && !signal.aborted) {
      withdraw(unsent);
      Object.assign(error, { details: { unsent } });
    }
    // It would never fit, so a follower has the relay's transcript put back.
    if (hasCode(error, "too_large")) memory.isCurrent = false;
    throw error;
  }
  if (flushed) {
    // The log between the device's cursor and this run has gone unread.
    memory.isCurrent = false;
    if (backlog?.length) await flushed;
    return;
  }
  for (const next of runsAhead)
    if (!waitsOnUser(last)) await read({ threadId, runId: next, cursor: memory.cursor });
}

function waitsOnUser(event: Event | undefined): boolean {
  const outcome = event?.type === EventType.RUN_FINISHED ? event.outcome : undefined;
  return outcome?.type === "success"
    ? Boolean(outcome.pendingToolCallIds?.length)
    : outcome?.type === "interrupt";
}
