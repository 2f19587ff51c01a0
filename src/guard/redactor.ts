import { isObject, type JsonObject } from "../base/json.ts";
import { placeholder } from "../protocol/placeholder.ts";
import { isSensitiveKey, SENSITIVE_KIND } from "./redaction/sensitive-keys.ts";
import { type RedactionOptions, RedactionStream, type Syntax } from "./redaction/stream.ts";

const LONG_STRING_CHARS = 1024;
const REMEMBERED_STRING_CHARS = 8 * 1024 * 1024;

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
  readonly #longStrings = new Map<string, string>();
  #longStringChars = 0;

  /** `afterwards` is applied to each string of a value once it is redacted. */
  constructor(options: RedactionOptions, afterwards = (text: string): string => text) {
    this.#afterwards = afterwards;
    this.#options = options;
  }

  stream(syntax: Syntax): RedactionStream {
    return new RedactionStream(this.#options, syntax);
  }

  text(text: string, syntax: Syntax, context = ""): string {
    const stream = this.stream(syntax);
    stream.prime(context);
    return stream.push(text) + stream.finish();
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
    if (typeof value === "string")
      return value.length < LONG_STRING_CHARS ? this.#string(value, key) : this.#longString(value, key);
    if (typeof value !== "number") return value;
    const redacted = this.text(String(value), "prose", `"${key}":`);
    return redacted === String(value) ? value : redacted;
  }

  /** The key is read too, as it would be in JSON text: some rules know a secret by its name. */
  #string(text: string, key: string): string {
    return this.#afterwards(this.text(text, "data", `"${key}":"`));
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
        masking === "by-key" && this.#options.masksKeys && isSensitiveKey(key) ? "masked" : masking,
        key,
      );
      let shownKey = this.text(key, "prose");
      // Two secrets of one kind would otherwise become one key.
      while (members.has(shownKey)) shownKey += `-${members.size}`;
      members.set(shownKey, redacted);
      changed ||= shownKey !== key || redacted !== value;
    }
    return changed ? Object.fromEntries(members) : object;
  }

  #longString(text: string, key: string): string {
    const context = `${key}":"`;
    let redacted = this.#longStrings.get(context + text);
    if (redacted === undefined) {
      redacted = this.#string(text, key);
      this.#longStringChars += text.length;
      if (this.#longStringChars > REMEMBERED_STRING_CHARS) {
        this.#longStrings.clear();
        this.#longStringChars = text.length;
      }
      this.#longStrings.set(context + text, redacted);
    }
    return redacted;
  }
}
