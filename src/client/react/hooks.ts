import { useEffect, useMemo, useSyncExternalStore } from "react";
import type { RelayAgent } from "../agent.ts";
import type { RunSettings } from "../approvals/decisions.ts";
import type { SenderOptions } from "../sender/sender.ts";
import { RelayStore } from "./store.ts";
import { ThreadList, type ThreadsActions, type ThreadsView, type UseThreadsOptions } from "./thread-list.ts";
import type { RelayActions, RelayView } from "./view.ts";

export type { Approval, Decision, InterruptDecision, Vote } from "../../wire/approvals.ts";
export type { RunSettings } from "../approvals/decisions.ts";
export type { MessageStatus, QueuedMessage, SendOptions, Upload } from "../sender/message.ts";
export type { RunView, Usage } from "./history.ts";
export type { Drop, ToolCallOutcome, ToolCallView } from "./progress.ts";
export type { Subagent } from "./subagents.ts";
export type { ThreadsActions, ThreadsView, UseThreadsOptions } from "./thread-list.ts";
export type { AnswerOptions, PendingInterrupt, RelayActions, RelayView } from "./view.ts";

export interface UseRelayOptions extends RunSettings, SenderOptions {
  /**
   * False leaves restoring the thread to the app, and ignores other devices unless a message or an answer waits for its
   * run. Default true.
   */
  follow?: boolean;
}

/**
 * One thread, kept current. The agent must outlive renders: make it with `useMemo`, one per thread.
 *
 * @example
 * const agent = useMemo(() => new RelayAgent({ url, threadId, token }), [threadId]);
 * const { messages, send } = useRelay(agent);
 */
export function useRelay(agent: RelayAgent, options: UseRelayOptions = {}): RelayView & RelayActions {
  // An app that asks for neither may not draw `queued`, and would lose the text there.
  const { follow = true, storage, failedIn = storage ? "queued" : "messages", ...settings } = options;
  // A storage object made in each render must not reset the thread.
  const store = useMemo(() => new RelayStore(agent, { storage, failedIn }), [agent]);
  useEffect(() => {
    store.settings = settings;
  });
  const view = useSyncExternalStore(store.subscribe, store.view, store.view);
  const follows = store.awaitsRun() || follow;
  useEffect(() => (follows ? store.follow() : undefined), [store, follows]);
  return { ...view, ...store.actions };
}

/**
 * The user's threads with this agent, kept current. Give it the open thread's agent, whose runs it watches. The list
 * stays on show when it is given another agent with the same `url`, `token` and `headers`.
 *
 * @example
 * const { threads, hasMore, loadMore, rename, remove } = useThreads(agent, { archived: false });
 */
export function useThreads(agent: RelayAgent, options: UseThreadsOptions = {}): ThreadsView & ThreadsActions {
  const { archived, status, pageSize, refreshMs } = options;
  const { url, token, headers } = agent.endpoint;
  // The list is the user's, and outlives each thread's agent.
  const list = useMemo(
    () => new ThreadList(agent, { archived, status, pageSize }),
    [url, token, headers, archived, status, pageSize],
  );
  const view = useSyncExternalStore(list.subscribe, list.view, list.view);
  useEffect(() => list.watch(agent, refreshMs), [list, agent, refreshMs]);
  return { ...view, ...list.actions };
}
