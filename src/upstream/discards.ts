import { type Event, EventType, type JsonPatchOperation } from "@ag-ui/core";
import { isObject, measureJson, member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { LARGE_FILE_CHARS } from "../protocol/files.ts";
import { applyPatch } from "../protocol/patch.ts";
import type { Transcript } from "../protocol/transcript.ts";
import { SKIMMED, type SkimRules } from "./skimmer.ts";

/** Short values are left for the decoder, which must tell a null, or another dialect's event name, from raw data. */
const SHORT_CHARS = 64;

/**
 * What is skimmed off an agent's events. Graph frameworks repeat the whole thread, attachments included,
 * in each of these places, so counting them would fail a run for data that the relay has no use for.
 */
export function skimRules(agent: Agent, stateChars: number): SkimRules {
  const paths = ["input", "raw_event", ...(agent.keepRaw ? [] : ["rawEvent", "event"])];
  const rules = new Map(paths.map((path) => [path, SHORT_CHARS]));
  const { eventChars } = agent.limits;
  // LangGraph gives an interrupt's id only there, beside a copy of its value.
  rules.set("CUSTOM rawEvent", eventChars / 4);
  // While it is small it is kept, in case the agent has no other copy and reads it back from the state.
  if (hidesMessages(agent)) rules.set("snapshot.messages", Math.min(stateChars, eventChars) / 2);
  return rules;
}

/** How large the state may be with the agent's copy of the thread in it. That copy would repeat any stored file. */
export function roomForStateMessages({ limits }: Agent, holdsFiles: boolean): number {
  return holdsFiles ? Math.min(limits.stateChars, LARGE_FILE_CHARS) : limits.stateChars;
}

function hidesMessages(agent: Agent): boolean {
  return agent.state.hidden.includes("messages");
}

/** A state event without the hidden `messages` key, if that does not fit. Otherwise the same event. */
export function withoutOversizedMessages(
  event: Event,
  transcript: Transcript,
  agent: Agent,
  stateChars: number,
): Event {
  if (!hidesMessages(agent)) return event;
  const { patchOperations } = agent.limits;
  if (event.type === EventType.STATE_SNAPSHOT && isObject(event.snapshot)) {
    const { messages, ...snapshot } = event.snapshot;
    const fits = messages !== SKIMMED && measureJson(event.snapshot).chars <= stateChars;
    return messages === undefined || fits ? event : { ...event, snapshot };
  }
  if (event.type !== EventType.STATE_DELTA || event.delta.length > patchOperations) return event;
  const others = event.delta.filter((operation) => !changesMessages(operation));
  if (others.length === event.delta.length) return event;
  // Copies can double the state with each step. The size check bounds them, so they are left to it.
  if (event.delta.some(({ op }) => op === "copy")) return event;
  const preview = transcript.previewPatch(event.delta);
  if (preview && preview.chars <= stateChars) return event;
  const { state } = transcript;
  const patched = applyPatch(state, event.delta);
  const hasMessages = member(state, "messages") !== undefined;
  if (patched === undefined ? hasMessages : measureJson(patched).chars <= stateChars) return event;
  return { ...event, delta: hasMessages ? [...others, { op: "remove", path: "/messages" }] : others };
}

function changesMessages({ path }: JsonPatchOperation): boolean {
  return path === "/messages" || path.startsWith("/messages/");
}
