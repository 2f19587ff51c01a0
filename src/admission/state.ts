import { quote, RelayError } from "../base/errors.ts";
import { canonicalJson, isObject, type JsonObject, jsonEqual, measureJson, member } from "../base/json.ts";
import { schemaViolation } from "../base/json-schema.ts";
import type { Agent } from "../config/agent.ts";
import { citeLimit } from "../config/limits.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { hasPlaceholder } from "../protocol/placeholder.ts";
import type { Dropped } from "./dropped.ts";

/** The agent's state with the client's allowed changes, or nothing if there are none. */
export function admitState(
  sent: unknown,
  conversation: Conversation,
  agent: Agent,
  dropped: Dropped,
): JsonObject | undefined {
  const { writable, schema } = agent.state;
  const { shown, original } = conversation;
  const redactsInput = agent.guard.input !== undefined;
  const changes: [string, unknown][] = [];
  for (const [key, value] of Object.entries(isObject(sent) ? sent : {})) {
    if (jsonEqual(value, member(shown.state, key))) continue;
    if (!writable.includes(key)) dropped.ignore("state", key, "it is not in state.writable");
    else
      changes.push([
        key,
        withOriginals(value, member(shown.state, key), member(original.state, key), { key, redactsInput }),
      ]);
  }
  if (changes.length === 0) return undefined;

  const state = { ...(isObject(original.state) ? original.state : {}), ...Object.fromEntries(changes) };
  if (measureJson(state).chars > agent.limits.stateChars) {
    throw new RelayError("too_large", `The state exceeds ${citeLimit(agent.limits, "stateChars")}.`, {
      alert: "oversized_state",
    });
  }
  const writablePart = Object.fromEntries(Object.entries(state).filter(([key]) => writable.includes(key)));
  const violation = schema && schemaViolation(schema, writablePart);
  if (violation) {
    throw new RelayError("invalid_state", `The state does not pass state.schema: ${violation}.`, {
      alert: "schema_failure",
    });
  }
  return state;
}

interface Write {
  key: string;
  /** Whether a placeholder may be one that `guard.input` has just put there. */
  redactsInput: boolean;
}

/**
 * Restores the values that the guard hid, wherever the client echoed their placeholders unchanged. A value is
 * restored only at its own path: under another key the guard might not recognise it as a secret.
 */
function withOriginals(sent: unknown, shown: unknown, original: unknown, write: Write): unknown {
  if (original === undefined || jsonEqual(shown, original)) return sent;
  if (jsonEqual(sent, shown) || jsonEqual(sent, original)) return original;
  if (Array.isArray(sent) && Array.isArray(shown) && Array.isArray(original)) {
    return restoreItems(sent, shown, original, write);
  }
  if (isObject(sent) && isObject(shown) && isObject(original)) {
    // The guard keeps the order of members, so a key that it renamed is found by position.
    const originalKeys = Object.keys(original);
    const renamed = new Map(Object.keys(shown).map((name, index) => [name, originalKeys[index]]));
    const restored = Object.entries(sent).map(([name, value]) => {
      const own = (hasPlaceholder(name) && renamed.get(name)) || name;
      return [own, withOriginals(value, member(shown, name), member(original, own), write)];
    });
    return Object.fromEntries(restored);
  }
  if (hasPlaceholder(JSON.stringify(sent))) throw editedAroundSecret(write.key);
  return sent;
}

/**
 * Unchanged items are matched even if they moved. An edited item is matched by index, and only if none was
 * added or removed.
 */
function restoreItems(sent: unknown[], shown: unknown[], original: unknown[], write: Write): unknown[] {
  const places = Map.groupBy(shown.keys(), (index) => canonicalJson(shown[index]));
  const matches = sent.map((item) => places.get(canonicalJson(item))?.shift());
  const inPlace = sent.length === shown.length && matches.every((match, index) => (match ?? index) === index);
  // With every hidden item still there, another item is no edit of one, and no original can be lost.
  const unmatched = [...places.values()].flat();
  const onlyAdds = write.redactsInput && unmatched.every((index) => jsonEqual(shown[index], original[index]));
  return sent.map((item, index) => {
    const match = matches[index];
    if (match !== undefined) return original[match];
    if (inPlace) return withOriginals(item, shown[index], original[index], write);
    if (!onlyAdds && hasPlaceholder(JSON.stringify(item))) throw editedAroundSecret(write.key);
    return item;
  });
}

function editedAroundSecret(key: string): RelayError {
  return new RelayError(
    "invalid_state",
    `A changed value under ${quote(key)} holds a redaction placeholder, or something that guard.input redacts, and saving it could lose the original. Send that value unchanged, or without that part.`,
  );
}
