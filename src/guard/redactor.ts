import { isObject, type JsonObject } from "../base/json.ts";
import { complete, STEP_CHARS, type Steps, streamInSteps } from "../base/steps.ts";
import type { PathStep } from "../protocol/patched-document.ts";
import { placeholder } from "../protocol/placeholder.ts";
import { TextMemo } from "./redaction/memo.ts";
import { isSensitiveKey, KEY_TAIL_CHARS, masksObjects, SENSITIVE_KIND } from "./redaction/sensitive-keys.ts";
import { type RedactionOptions, RedactionStream, type Syntax } from "./redaction/stream.ts";

/** Whether sensitive keys mask their values. In a JSON Schema they only name fields. */
type Masking = "by-key" | "masked" | "never";

/** What it costs to begin on a string, counted in characters. */
const STRING_CHARS = 128;
/** A key like this may be what another key has become. */
const MAY_BE_REWRITTEN = /^$|[<[&\\]/;

/** A shorter text is read again faster than it is remembered. */
const SHARED_CHARS = 64;

/** What texts became and what was found in them, by context and text, for redactors with the same rules to share. */
export type Readings = Map<string, Map<string, Reading>>;
type Reading = { result: string; kinds: Set<string> };

type RedactorOptions = RedactionOptions & { readings?: Readings };

/**
 * Redacts texts and JSON values. A value with nothing to hide comes back as the same object, and results
 * are remembered, so guarding a state again after a small patch costs little.
 */
export class Redactor {
  readonly #options: RedactorOptions;
  readonly #afterwards: ((text: string) => Steps<string>) | undefined;
  readonly #containers = new WeakMap<object, unknown>();
  readonly #texts = new TextMemo();
  readonly #strings = new TextMemo();
  #charsSincePause = 0;

  /** `afterwards` is applied to each string of a value once it is redacted. */
  constructor(options: RedactorOptions, afterwards?: (text: string) => Steps<string>) {
    this.#afterwards = afterwards;
    this.#options = options;
  }

  stream(syntax: Syntax): RedactionStream {
    return new RedactionStream(this.#options, syntax);
  }

  text(text: string, syntax: Syntax): string {
    return this.#texts.get(syntax, text) ?? complete(this.textInSteps(text, syntax));
  }

  *textInSteps(text: string, syntax: Syntax): Steps<string> {
    return (
      this.#texts.get(syntax, text) ?? this.#texts.set(syntax, text, yield* this.#redact(text, syntax, ""))
    );
  }

  /** Redacts text that follows `context`, which is already public and may hold a match's label. */
  textAfter(context: string, text: string): string {
    return complete(this.#redact(text, "data", context));
  }

  value(value: unknown): unknown {
    return complete(this.valueInSteps(value));
  }

  valueInSteps(value: unknown): Steps<unknown> {
    return this.#walk(value, "by-key", "");
  }

  /** What `value` becomes at a path in some larger value. Undefined if a key on that path may not be shown as it is. */
  valueAt(path: readonly PathStep[], value: unknown): unknown {
    let masking: Masking = "by-key";
    for (const [index, { key, inArray }] of path.entries()) {
      if (inArray) continue;
      if (MAY_BE_REWRITTEN.test(key) || complete(this.#key(key)) !== key) return undefined;
      const next = path[index + 1];
      masking = this.#maskingUnder(key, next ? !next.inArray : isObject(value), masking);
    }
    const last = path.at(-1);
    return complete(this.#walk(value, masking, last?.inArray === false ? last.key : ""));
  }

  object(object: JsonObject): JsonObject {
    const redacted = this.value(object);
    return isObject(redacted) ? redacted : {};
  }

  schema(schema: JsonObject): JsonObject {
    return complete(this.#members(schema, "never"));
  }

  *#walk(value: unknown, masking: Masking, key: string): Steps<unknown> {
    this.#charsSincePause += STRING_CHARS + (typeof value === "string" ? value.length : 0);
    if (this.#charsSincePause > STEP_CHARS) {
      this.#charsSincePause = 0;
      yield;
    }
    if (typeof value === "object" && value !== null) return yield* this.#container(value, masking);
    if (masking === "masked" && value !== "" && (typeof value === "string" || typeof value === "number")) {
      if (value !== placeholder(SENSITIVE_KIND)) this.#options.onRedaction(SENSITIVE_KIND);
      return placeholder(SENSITIVE_KIND);
    }
    if (typeof value !== "string" && typeof value !== "number") return value;
    // The key is read too, as it would be in JSON text: some rules know a secret by its name.
    const context = `${JSON.stringify(key.slice(-KEY_TAIL_CHARS))}:"`;
    const text = String(value);
    let guarded = this.#strings.get(context, text);
    if (guarded === undefined) {
      const redacted = yield* this.#redact(text, "data", context);
      guarded = this.#strings.set(
        context,
        text,
        this.#afterwards ? yield* this.#afterwards(redacted) : redacted,
      );
    }
    return guarded === text ? value : guarded;
  }

  *#container(container: object, masking: Masking): Steps<unknown> {
    const known = masking === "by-key" ? this.#containers.get(container) : undefined;
    if (known) return known;
    let redacted: unknown;
    if (isObject(container)) redacted = yield* this.#members(container, masking);
    else {
      const items = Object.values(container);
      const redactedItems: unknown[] = [];
      for (const item of items) redactedItems.push(yield* this.#walk(item, masking, ""));
      redacted = redactedItems.every((item, index) => item === items[index]) ? container : redactedItems;
    }
    if (masking === "by-key") this.#containers.set(container, redacted);
    return redacted;
  }

  *#members(object: JsonObject, masking: Masking): Steps<JsonObject> {
    const members = new Map<string, unknown>();
    let changed = false;
    for (const [key, value] of Object.entries(object)) {
      const redacted = yield* this.#walk(value, this.#maskingUnder(key, isObject(value), masking), key);
      let shownKey = yield* this.#key(key);
      // Two secrets of one kind would otherwise become one key.
      while (members.has(shownKey)) shownKey += `-${members.size}`;
      members.set(shownKey, redacted);
      changed ||= shownKey !== key || redacted !== value;
    }
    return changed ? Object.fromEntries(members) : object;
  }

  *#key(key: string): Steps<string> {
    const redacted = this.text(key, "prose");
    return this.#afterwards ? yield* this.#afterwards(redacted) : redacted;
  }

  #maskingUnder(key: string, holdsObject: boolean, masking: Masking): Masking {
    const masks =
      masking === "by-key" &&
      this.#options.masksKeys &&
      isSensitiveKey(key) &&
      (!holdsObject || masksObjects(key));
    return masks ? "masked" : masking;
  }

  #redact(text: string, syntax: Syntax, context: string): Steps<string> {
    const { readings } = this.#options;
    return readings && text.length >= SHARED_CHARS
      ? this.#redactOnce(text, syntax, context, readings)
      : read(this.stream(syntax), text, context);
  }

  *#redactOnce(text: string, syntax: Syntax, context: string, readings: Readings): Steps<string> {
    const texts = readings.get(syntax + context) ?? new Map<string, Reading>();
    readings.set(syntax + context, texts);
    let reading = texts.get(text);
    if (!reading) {
      const kinds = new Set<string>();
      const stream = new RedactionStream({ ...this.#options, onRedaction: (kind) => kinds.add(kind) }, syntax);
      reading = { result: yield* read(stream, text, context), kinds };
      texts.set(text, reading);
    }
    for (const kind of reading.kinds) this.#options.onRedaction(kind);
    return reading.result;
  }
}

function read(stream: RedactionStream, text: string, context: string): Steps<string> {
  stream.prime(context);
  return streamInSteps(stream, text);
}
