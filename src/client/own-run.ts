import { type Event, EventType, type RunAgentInput } from "@ag-ui/core";
import { without } from "./queue.ts";
import type { Source } from "./reading.ts";
import type { Session } from "./session.ts";
import { isTerminal } from "./splice.ts";

/** What the agent knows of a run that it is about to post. */
export interface OwnRun {
  /** Settles when the agent has applied the runs that it was reading before. */
  earlier?: Promise<unknown> | undefined;
  /** If the relay queues it, list it and hang up, so that the run ahead can be followed. */
  leavesIfQueued?: boolean;
  onAccepted?(): void;
}

interface Post extends OwnRun {
  input: RunAgentInput;
  /** The same, with only the messages and state that the relay needs. */
  upload: RunAgentInput;
}

/**
 * Posts a run and reads it. A transcript that shows queued messages as sent needs their answers too, so their
 * runs are read next, for as long as nothing waits on the user.
 */
export async function postAndRead(
  session: Session,
  post: Post,
  signal: AbortSignal,
  deliver: (event: Event) => void,
): Promise<void> {
  const { threadId, runId, messages: shown } = post.input;
  const memory = session.memory(threadId);
  const queue = session.queue(threadId);
  // Another device may have taken one back, and the relay would then take it for a new message.
  // So nothing is posted until the relay has said.
  if (queue.among(shown).length > 0) await queue.verify();
  const upload = { ...post.upload, messages: without(post.upload.messages, queue.cancelled) };
  /** A queued run's events, while the agent is still applying the run ahead from another connection. */
  let backlog: Event[] | undefined;
  let flushed: Promise<void> | undefined;
  let goesOn = false;

  function onAccepted(isQueued: boolean): boolean {
    post.onAccepted?.();
    memory.noteState(post.input.state);
    if (!isQueued) return true;
    const messages = without(upload.messages, queue.waiting).filter(({ id }) => !memory.holds(id));
    queue.add({ runId, messages });
    backlog = [];
    flushed = Promise.allSettled([post.earlier]).then(() => {
      for (const event of backlog ?? []) deliver(event);
      backlog = undefined;
    });
    return !post.leavesIfQueued;
  }

  function read(source: Source): Promise<void> {
    const take = (event: Event, isLogged: boolean): void => {
      if (!isLogged && isTerminal(event))
        queue.dropped(source.runId ?? runId, event.type === EventType.RUN_ERROR ? event : null);
      goesOn = !waitsOnUser(event);
      if (backlog && isLogged) backlog.push(event);
      else deliver(event);
    };
    return session.read(source, signal, take, shown);
  }

  await read({ threadId, post: { runId, body: JSON.stringify(upload), onAccepted } });
  if (flushed) {
    // The log between the device's cursor and this run has gone unread.
    memory.isCurrent = false;
    if (backlog?.length) await flushed;
    return;
  }
  for (const next of new Set(queue.among(shown).map((entry) => entry.runId)))
    if (goesOn) await read({ threadId, runId: next, cursor: memory.cursor });
}

function waitsOnUser(event: Event): boolean {
  const outcome = event.type === EventType.RUN_FINISHED ? event.outcome : undefined;
  return outcome?.type === "success"
    ? Boolean(outcome.pendingToolCallIds?.length)
    : outcome?.type === "interrupt";
}
