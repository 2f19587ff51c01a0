import { isObject, member } from "../../base/json.ts";
import { EventDecoder } from "../decode.ts";
import { skimRules } from "../discards.ts";
import { invalidUpstream } from "../repairs.ts";
import type { Dialect } from "./dialect.ts";
import { FLAT_EVENTS } from "./flat/frames.ts";

/** The standard protocol: one `RunAgentInput`, answered with AG-UI events. */
export const AG_UI: Dialect = {
  isPromptOnly: false,
  requests: (input) => [{ body: input, isAnswer: false }],
  defersMessages: () => false,
  skimRules,
  translator(settings, repairs) {
    const decoder = new EventDecoder(settings, repairs);
    return {
      readsEvents: true,
      learned: {},
      translate(value) {
        if (!isObject(value) || typeof value.type !== "string") throw missingType(value);
        const event = decoder.decode(value);
        return event ? [event] : [];
      },
    };
  },
};

function missingType(value: unknown): Error {
  const hint = FLAT_EVENTS.has(member(value, "event"))
    ? '. It speaks the flat dialect, so set its dialect to "flat"'
    : "";
  return invalidUpstream(`an event without a "type"${hint}`);
}
