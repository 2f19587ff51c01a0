import { useEffect, useMemo, useSyncExternalStore } from "react";
import type { RelayAgent } from "../agent.ts";
import type { RunSettings } from "../approvals/decisions.ts";
import { type RelayActions, RelayStore, type RelayView } from "./store.ts";

export type { Approval, Decision, InterruptDecision, Vote } from "../../wire/approvals.ts";
export type { RunSettings } from "../approvals/decisions.ts";
export type { QueuedMessage } from "../queue.ts";
export type { RelayActions, RelayView } from "./store.ts";
export type { Subagent } from "./subagents.ts";
export type { ToolCallView, Usage } from "./view.ts";

export interface UseRelayOptions extends RunSettings {
  /** False leaves restoring the thread to the app, and ignores other devices unless a message or an answer waits for its run. */
  follow?: boolean;
}

/** One thread, kept current. The agent must outlive renders: make it with `useMemo`, one per thread. */
export function useRelay(agent: RelayAgent, options: UseRelayOptions = {}): RelayView & RelayActions {
  const { follow = true, ...settings } = options;
  const store = useMemo(() => new RelayStore(agent), [agent]);
  useEffect(() => {
    store.settings = settings;
  });
  const view = useSyncExternalStore(store.subscribe, store.view, store.view);
  const follows = store.awaitsRun() || follow;
  useEffect(() => (follows ? store.follow() : undefined), [store, follows]);
  return { ...view, ...store.actions };
}
