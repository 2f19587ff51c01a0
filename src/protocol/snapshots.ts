import { ACTIVITY_HISTORY_METADATA, authoritativeActivityTypes } from "@ag-ui/client";
import { EventType, type Message, type MessagesSnapshotEvent } from "@ag-ui/core";
import { keepResultsWithCalls } from "./tool-results.ts";

/** What the official client holds after a snapshot: known ids replaced in place, new ones appended. */
export function foldSnapshot(current: readonly Message[], event: MessagesSnapshotEvent): readonly Message[] {
  const incoming = new Map(event.messages.map((message) => [message.id, message]));
  const roles = new Set(event.messages.map((message) => message.role));
  const ownedActivities = authoritativeActivityTypes(event);
  const survives = (message: Message): boolean => {
    if (message.role === "reasoning") return !roles.has("reasoning");
    if (message.role !== "activity" || ownedActivities === null) return false;
    return ownedActivities ? !ownedActivities.includes(message.activityType) : !roles.has("activity");
  };
  const kept = current.flatMap((message) => incoming.get(message.id) ?? (survives(message) ? message : []));
  const keptIds = new Set(kept.map((message) => message.id));
  return keepResultsWithCalls([...kept, ...event.messages.filter((message) => !keptIds.has(message.id))]);
}

/**
 * Snapshots that take an official client from `current` to exactly `target`. One is nearly always enough.
 * But a snapshot cannot reorder, cannot remove the last reasoning message and confuses messages that
 * share an id, so in those cases the client is first cut back to the part both lists agree on.
 */
export function restate(
  current: readonly Message[],
  target: readonly Message[],
  mayHaveMoved: (id: string) => boolean = () => false,
): MessagesSnapshotEvent[] {
  const wanted = keepResultsWithCalls(target);
  const whole = snapshotOf(wanted);
  const folded = foldSnapshot(current, whole);
  const moved = wanted.findIndex(({ id }) => mayHaveMoved(id));
  if (
    moved === -1 &&
    folded.length === wanted.length &&
    folded.every((message, index) => message === wanted[index])
  ) {
    return [whole];
  }
  const agreed = agreedPrefix(current, wanted).slice(0, moved === -1 ? undefined : moved);
  const agreedIds = new Set(agreed.map((message) => message.id));
  // A message can be replaced under its id by one of another role, which the next snapshot then drops.
  const standIns = current
    .filter((message) => message.role === "reasoning" && !agreedIds.has(message.id))
    .map(({ id }): Message => ({ id, role: "assistant" }));
  return [
    ...(standIns.length > 0 ? [snapshotOf([...agreed, ...standIns])] : []),
    ...(agreed.length < wanted.length ? [snapshotOf(agreed)] : []),
    whole,
  ];
}

function agreedPrefix(current: readonly Message[], wanted: readonly Message[]): readonly Message[] {
  const currentById = Map.groupBy(current, (message) => message.id);
  const wantedById = Map.groupBy(wanted, (message) => message.id);
  const end = wanted.findIndex(
    ({ id }, index) =>
      current[index]?.id !== id || currentById.get(id)?.length !== 1 || wantedById.get(id)?.length !== 1,
  );
  return end === -1 ? wanted : wanted.slice(0, end);
}

function snapshotOf(messages: readonly Message[]): MessagesSnapshotEvent {
  return {
    type: EventType.MESSAGES_SNAPSHOT,
    messages: [...messages],
    metadata: { [ACTIVITY_HISTORY_METADATA]: { authoritativeActivityTypes: null } },
  };
}
