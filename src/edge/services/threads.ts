import type { ListedThread, ListPlace } from "../../../durable-objects/contracts.ts";
import { type Imported, parseImportedMessages } from "../../admission/imports.ts";
import { threadNotFound } from "../../base/errors.ts";
import { ownerOf } from "../../config/caller.ts";
import { InputGuard } from "../../guard/input-guard.ts";
import { guardImportedInput } from "../../run/input/imports.ts";
import { readImportAhead } from "../../run/input/read-ahead.ts";
import type { ThreadStatus } from "../../wire/run-status.ts";
import { NAME_CHARS, type ThreadChange, threadImportSchema } from "../../wire/thread-change.ts";
import type { Thread, ThreadErased, ThreadPage, ThreadSummary } from "../../wire/threads.ts";
import { parseBody } from "../body.ts";
import { invalidPage, type Paging, pageSize } from "./paging.ts";
import {
  addressOf,
  askThread,
  type JsonResponse,
  requireAgent,
  type Session,
  type ThreadRef,
} from "./session.ts";

interface ThreadFilter extends Paging {
  archived?: boolean | undefined;
  status?: ThreadStatus | undefined;
}

/** With `optional`, an absent thread reads as null and raises no alert. */
export function readThread(
  session: Session,
  thread: ThreadRef,
  options: { optional?: boolean | undefined } = {},
): Promise<JsonResponse<Thread | null>> {
  return askThread(session, thread, { action: "read", ...options });
}

export async function listThreads(session: Session, agent: string, filter: ThreadFilter): Promise<ThreadPage> {
  requireAgent(session, agent);
  const { archived, status } = filter;
  const query = { agent, archived, status, limit: pageSize(filter), after: parsePage(filter.page) };
  const { threads, next } = await session.runtime.owner(session.caller).list(query, ownerOf(session.caller));
  return {
    // An Owner on older code ignores the filter.
    threads: threads.map(summaryOf).filter((thread) => !status || thread.status === status),
    nextPage: next && `${next.updatedAt}-${next.objectName}`,
  };
}

export async function changeThread(
  session: Session,
  thread: ThreadRef,
  change: ThreadChange,
): Promise<ThreadSummary> {
  const { name } = addressOf(session, thread);
  const listed = await session.runtime.owner(session.caller).update(name, guardName(session, thread, change));
  if (!listed) throw threadNotFound();
  return summaryOf(listed);
}

function guardName({ runtime }: Session, { agent }: ThreadRef, change: ThreadChange): ThreadChange {
  const guard = InputGuard.of(runtime.config.agents.get(agent));
  if (!guard || !change.name) return change;
  // A placeholder may be longer than what it hides.
  return { ...change, name: guard.admitText("The name", change.name).slice(0, NAME_CHARS).toWellFormed() };
}

/** Makes a thread of a `ThreadImport`. The same one again is harmless, so a job that broke off can start over. */
export async function importThread(session: Session, thread: ThreadRef, body: unknown): Promise<ThreadSummary> {
  const agent = requireAgent(session, thread.agent);
  const { messages, state, name } = parseBody("import", threadImportSchema, body);
  const parsed: Imported = { messages: parseImportedMessages(messages, agent), state: state ?? {} };
  const guard = InputGuard.of(agent);
  if (guard) await readImportAhead(guard, parsed);
  const imported = guard ? guardImportedInput(guard, parsed) : parsed;
  // A name that is refused must not leave a thread behind.
  guardName(session, thread, { name });
  await askThread(session, thread, { action: "import" }, JSON.stringify(imported));
  // The user may have renamed it since an earlier try.
  const summary = await changeThread(session, thread, {});
  return name && summary.name === null ? changeThread(session, thread, { name }) : summary;
}

export async function eraseThread(session: Session, thread: ThreadRef): Promise<ThreadErased> {
  return (await askThread(session, thread, { action: "erase" })).json();
}

export function summaryOf(listed: ListedThread): ThreadSummary {
  return { ...listed, status: listed.status ?? null };
}

function parsePage(page: string | undefined): ListPlace | undefined {
  if (!page) return undefined;
  const [, updatedAt, objectName] = /^(\d{1,15})-([0-9a-f]{64})$/.exec(page) ?? [];
  if (!objectName) throw invalidPage();
  return { updatedAt: Number(updatedAt), objectName };
}
