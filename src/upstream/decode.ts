import { type Event, EventType, omitOptionalNulls } from "@ag-ui/core";
import { EventSchemas } from "@ag-ui/core/schemas";
import { describeIssues } from "../base/issues.ts";
import type { JsonObject } from "../base/json.ts";
import { upgradeBinaryParts } from "../protocol/legacy-parts.ts";
import { pruneUnknown } from "../protocol/prune.ts";
import type { UnknownField } from "../protocol/unknown-fields.ts";
import { failUnknownOutcome, hasUnknownSubtype, keepForAgent } from "./later-versions.ts";
import { invalidUpstream, type Repairs } from "./repairs.ts";
import { withRightRoles } from "./roles.ts";
import { ThinkingTranslator } from "./thinking.ts";

const SCHEMA_BY_TYPE = new Map<unknown, (typeof EventSchemas.options)[number]>(
  EventSchemas.options.map((schema) => [schema.shape.type.value, schema]),
);

export interface DecodeSettings {
  /** The ids that the agent was given. */
  threadId: string;
  runId: string;
  /** Unique to the run and safe to show, for ids that the relay has to invent. */
  idPrefix: string;
  /** Whether the thread already holds a call with this id. */
  hasCall(id: string): boolean;
  keepRaw: boolean;
}

/** Turns one JSON value from an agent into one valid AG-UI 1.0 event, or drops it. */
export class EventDecoder {
  readonly #settings: DecodeSettings;
  readonly #repairs: Repairs;
  readonly #thinking: ThinkingTranslator;

  constructor(settings: DecodeSettings, repairs: Repairs) {
    this.#settings = settings;
    this.#repairs = repairs;
    this.#thinking = new ThinkingTranslator(settings.idPrefix);
  }

  decode(value: JsonObject): Event | undefined {
    const modern = upgradeBinaryParts(this.#thinking.translate(value));
    if (modern !== value) this.#repairs.mend("legacy_event");

    const known = failUnknownOutcome(modern);
    const schema = hasUnknownSubtype(known) ? undefined : SCHEMA_BY_TYPE.get(known.type);
    if (!schema || (modern.type === EventType.RAW && !this.#settings.keepRaw)) {
      this.#repairs.drop(schema ? "raw" : "unknown_event");
      return undefined;
    }
    const pruned: UnknownField[] = [];
    const parsed = schema.safeParse(
      pruneUnknown(this.#mendFields(known), schema, (field) => {
        this.#repairs.drop("unknown_field");
        pruned.push(field);
      }),
    );
    if (!parsed.success) throw invalidUpstream(`an invalid ${modern.type} (${describeIssues(parsed.error)})`);
    if (pruned.length > 0) keepForAgent(parsed.data, pruned);
    return parsed.data;
  }

  #mendFields(given: JsonObject): JsonObject {
    const { threadId, runId, keepRaw } = this.#settings;
    // The relay writes its own RUN_STARTED, so the agent's echo of the input is not worth validating.
    if (given.type === EventType.RUN_STARTED) delete given.input;
    const withRoles = withRightRoles(given);
    if (withRoles !== given) this.#repairs.mend("role");
    const event = omitOptionalNulls(withRoles, "Event");
    if (event !== withRoles || event.parentMessageId === "") this.#repairs.mend("optional_null");
    if (event.parentMessageId === "") delete event.parentMessageId;

    // Beside a delta it would repeat the very characters that the guard is holding back.
    if (event.rawEvent !== undefined && (!keepRaw || typeof event.delta === "string")) {
      this.#repairs.drop("raw");
      delete event.rawEvent;
    }
    if (event.timestamp !== undefined && !Number.isInteger(event.timestamp)) {
      this.#repairs.mend("timestamp");
      event.timestamp = wholeMilliseconds(event.timestamp);
    }
    if (event.type === EventType.RUN_STARTED || event.type === EventType.RUN_FINISHED) {
      if (event.threadId !== threadId || event.runId !== runId) this.#repairs.mend("run_ids");
      return { ...event, threadId, runId };
    }
    return event;
  }
}

/**
 * As milliseconds, anything smaller would be before 1973. So a smaller fractional timestamp is in seconds, as
 * Python's is.
 */
const SECONDS_BELOW = 1e11;

function wholeMilliseconds(timestamp: unknown): unknown {
  if (typeof timestamp === "number")
    return Math.round(timestamp < SECONDS_BELOW ? timestamp * 1000 : timestamp);
  return typeof timestamp === "string" && /^\d{4}-\d\d-\d\d/.test(timestamp)
    ? Date.parse(timestamp)
    : timestamp;
}
