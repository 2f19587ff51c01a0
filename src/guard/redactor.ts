import { isObject, type JsonObject } from "../base/json.ts";
import { placeholder } from "../protocol/placeholder.ts";
import { TextMemo } from "./redaction/memo.ts";
import { isSensitiveKey, KEY_TAIL_CHARS, masksObjects, SENSITIVE_KIND } from "./redaction/sensitive-keys.ts";
import { type RedactionOptions, RedactionStream, type Syntax } from "./redaction/stream.ts";

/** Whether sensitive keys mask their values. In a JSON Schema they only name fields. */
type Masking = "by-key" | "masked" | "never";

/**
 * Redacts texts and JSON values. A value with nothing to hide comes back as the same object, and results
 * are remembered, so guarding a state again after a small patch costs little.
 */
export class Redactor {
  readonly #options: RedactionOptions;
  readonly #afterwards: (text: string) => string;
  readonly #containers = new WeakMap<object, unknown>();
  readonly #texts = new TextMemo();
  readonly #strings = new TextMemo();

  /** `afterwards` is applied to each string of a value once it is redacted. */
  constructor(options: RedactionOptions, afterwards = (text: string): string => text) {
    this.#afterwards = afterwards;
    this.#options = options;
  }

  stream(syntax: Syntax): RedactionStream {
    return new RedactionStream(this.#options, syntax);
  }

  text(text: string, syntax: Syntax): string {
    return this.#texts.get(syntax + text, () => this.#redact(text, syntax, ""));
  }

  /** Redacts text that follows `context`, which is already public and may hold a match's label. */
  textAfter(context: string, text: string): string {
    return this.#redact(text, "data", context);
  }

  value(value: unknown): unknown {
    return this.#walk(value, "by-key", "");
  }

  object(object: JsonObject): JsonObject {
    const redacted = this.value(object);
    return isObject(redacted) ? redacted : {};
  }

  schema(schema: JsonObject): JsonObject {
    return this.#members(schema, "never");
  }

  #walk(value: unknown, masking: Masking, key: string): unknown {
    if (typeof value === "object" && value !== null) return this.#container(value, masking);
    if (masking === "masked" && value !== "" && (typeof value === "string" || typeof value === "number")) {
      if (value !== placeholder(SENSITIVE_KIND)) this.#options.onRedaction(SENSITIVE_KIND);
      return placeholder(SENSITIVE_KIND);
    }
    if (typeof value !== "string" && typeof value !== "number") return value;
    // The key is read too, as it would be in JSON text: some rules know a secret by its name.
    const context = `${JSON.stringify(key.slice(-KEY_TAIL_CHARS))}:"`;
    const text = String(value);
    const guarded = this.#strings.get(context + text, () =>
      this.#afterwards(this.#redact(text, "data", context)),
    );
    return guarded === text ? value : guarded;
  }

  #container(container: object, masking: Masking): unknown {
    const known = masking === "by-key" ? this.#containers.get(container) : undefined;
    if (known) return known;
    let redacted: unknown;
    if (isObject(container)) redacted = this.#members(container, masking);
    else {
      const items = Object.values(container);
      const redactedItems = items.map((item) => this.#walk(item, masking, ""));
      redacted = redactedItems.every((item, index) => item === items[index]) ? container : redactedItems;
    }
    if (masking === "by-key") this.#containers.set(container, redacted);
    return redacted;
  }

  #members(object: JsonObject, masking: Masking): JsonObject {
    const members = new Map<string, unknown>();
    let changed = false;
    for (const [key, value] of Object.entries(object)) {
      const redacted = this.#walk(
        value,
        masking === "by-key" &&
          this.#options.masksKeys &&
          isSensitiveKey(key) &&
          (!isObject(value) || masksObjects(key))
          ? "masked"
          : masking,
        key,
      );
      let shownKey = this.#afterwards(this.text(key, "prose"));
      // Two secrets of one kind would otherwise become one key.
      while (members.has(shownKey)) shownKey += `-${members.size}`;
      members.set(shownKey, redacted);
      changed ||= shownKey !== key || redacted !== value;
    }
    return changed ? Object.fromEntries(members) : object;
  }

  #redact(text: string, syntax: Syntax, context: string): string {
    const stream = this.stream(syntax);
    stream.prime(context);
    return stream.push(text) + stream.finish();
  }
}
