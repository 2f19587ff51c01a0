import type { ContentPart, ToolMessage, UserMessage } from "@ag-ui/core";
import { decodeBytes } from "../base/base64.ts";
import { type ErrorCode, RelayError } from "../base/errors.ts";
import { isObject, type JsonObject, member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { bareType, mayHoldText } from "../protocol/file-types.ts";
import { type MediaPart, notAttached } from "../protocol/files.ts";
import { placeholder } from "../protocol/placeholder.ts";
import { inputRules, ruleOfKind } from "./policy.ts";
import type { RedactionOptions } from "./redaction/stream.ts";
import { Redactor } from "./redactor.ts";

/** A value with placeholders for what the rules found. If they found nothing, it is the very value that was given. */
export interface Guarded<Value> {
  value: Value;
  /** As the configuration names them. */
  rules: string[];
}

/** Applies `guard.input`'s rules to what a client sent. */
export class InputGuard {
  readonly rejects: boolean;
  readonly #names: readonly string[];
  readonly #options: Omit<RedactionOptions, "onRedaction">;

  /** Undefined if the agent has no `guard.input`. */
  static of(agent: Agent | undefined): InputGuard | undefined {
    return agent?.guard.input && new InputGuard(agent, agent.guard.input);
  }

  private constructor({ guard, limits }: Agent, { rules, action }: NonNullable<Agent["guard"]["input"]>) {
    this.rejects = action === "reject";
    this.#names = rules;
    this.#options = {
      rules: inputRules(guard, rules),
      masksKeys: rules.includes("sensitiveKeys"),
      heldChars: limits.heldChars,
    };
  }

  text(text: string): Guarded<string> {
    return this.#redact(text, (redactor) => redactor.text(text, "data"));
  }

  /** For a text that stands alone, such as a thread's name. Returns it redacted, or refuses it. */
  admitText(subject: string, text: string): string {
    const { value, rules } = this.text(text);
    if (this.rejects && rules.length > 0) throw inputRefused("invalid_input", subject, rules);
    return value;
  }

  object(object: JsonObject): Guarded<JsonObject> {
    return this.#redact(object, (redactor) => redactor.object(object));
  }

  /** In a JSON Schema, a key such as `password` only names a field. */
  schema(schema: JsonObject): Guarded<JsonObject> {
    return this.#redact(schema, (redactor) => redactor.schema(schema));
  }

  /**
   * `shown` gives what the thread has shown the client. Its strings and numbers are only being echoed, and are left
   * alone: a placeholder there would overwrite what the agent wrote. It is called only if something is found.
   */
  value(sent: unknown, shown?: () => unknown): Guarded<unknown> {
    return this.#redact(sent, (redactor, kinds) => {
      const redacted = redactor.value(sent);
      if (redacted === sent || !shown) return redacted;
      const kept = withEchoes(sent, redacted, new Set(leavesOf(shown())));
      const text = JSON.stringify(kept);
      for (const kind of kinds) if (!text.includes(placeholder(kind))) kinds.delete(kind);
      return kept;
    });
  }

  /** A reader for a file's bytes, which gives the rules that have matched so far. Call it with none at the end. */
  fileReader(): (bytes?: Uint8Array) => string[] {
    const rules = new Set<string>();
    const read = this.#readFile((kind) => rules.add(ruleOfKind(kind, this.#names)));
    return (bytes) => {
      read(bytes);
      return [...rules];
    };
  }

  /** Reads its text, its error, and its files' names and inline text. A file is never changed, only taken out. */
  message<Sent extends UserMessage | ToolMessage>(sent: Sent): Guarded<Sent> {
    return this.#redact(sent, (redactor, kinds) => {
      let isChanged = false;
      const redact = (text: string): string => {
        const redacted = redactor.text(text, "data");
        isChanged ||= redacted !== text;
        return redacted;
      };
      const redactPart = (part: ContentPart): ContentPart => {
        if (part.type === "text") return { ...part, text: redact(part.text) };
        const filename = member(part.metadata, "filename");
        const named =
          typeof filename === "string" ? { ...part, metadata: { filename: redact(filename) } } : part;
        const found = this.#kindsIn(part);
        for (const kind of found) kinds.add(kind);
        isChanged ||= found.length > 0;
        return found.length > 0 ? notAttached(named, `it holds ${found.map(placeholder).join(", ")}`) : named;
      };
      const content = typeof sent.content === "string" ? redact(sent.content) : sent.content.map(redactPart);
      const error = sent.role === "tool" && sent.error ? { error: redact(sent.error) } : {};
      return isChanged ? { ...sent, content, ...error } : sent;
    });
  }

  #kindsIn(part: MediaPart): string[] {
    const bytes = decodeBytes(inlineText(part) ?? "");
    if (!bytes?.length) return [];
    const kinds = new Set<string>();
    const read = this.#readFile((kind) => kinds.add(kind));
    read(bytes);
    read(undefined);
    return [...kinds];
  }

  #readFile(onRedaction: (kind: string) => void): (bytes: Uint8Array | undefined) => void {
    const stream = new Redactor({ ...this.#options, onRedaction }).stream("data");
    const decoder = new TextDecoder();
    return (bytes) => {
      // Without its zero bytes, the digits and letters of UTF-16 read as those of UTF-8.
      if (bytes) stream.push(decoder.decode(bytes, { stream: true }).replaceAll("\0", ""));
      else stream.finish();
    };
  }

  #redact<Value>(sent: Value, redact: (redactor: Redactor, kinds: Set<string>) => Value): Guarded<Value> {
    const kinds = new Set<string>();
    // A redactor reports a text only the first time that it meets it, so each value gets its own.
    const value = redact(new Redactor({ ...this.#options, onRedaction: (kind) => kinds.add(kind) }), kinds);
    const rules = value === sent ? [] : [...kinds].map((kind) => ruleOfKind(kind, this.#names));
    return { value, rules: [...new Set(rules)] };
  }
}

/** The base64 of an inline file that the guard reads. */
export function inlineText({ source }: MediaPart): string | undefined {
  return source.type === "data" && mayHoldText(bareType(source.mimeType)) ? source.value : undefined;
}

/** Names the rules and where they matched, and never what they matched. */
export function inputRefused(
  code: ErrorCode,
  subject: string,
  rules: string[],
  details: Record<string, string> = {},
  advice = "Take it out, and send the rest again.",
): RelayError {
  return new RelayError(code, `${subject} holds ${refusedBy(rules)}. ${advice}`, {
    details: { ...details, rules },
    alert: "sensitive_input",
  });
}

export function refusedBy(rules: string[]): string {
  return `something that guard.input does not allow (${rules.join(", ")})`;
}

function leavesOf(value: unknown): unknown[] {
  if (typeof value !== "object" || value === null) return [value];
  return [...(isObject(value) ? Object.keys(value) : []), ...Object.values(value).flatMap(leavesOf)];
}

/** `redacted`, but with every key, string and number of `sent` that is among the `echoes`. */
function withEchoes(sent: unknown, redacted: unknown, echoes: ReadonlySet<unknown>): unknown {
  if (sent === redacted || echoes.has(sent)) return sent;
  if (Array.isArray(sent) && Array.isArray(redacted)) {
    const items = sent.map((item, index) => withEchoes(item, redacted[index], echoes));
    return items.every((item, index) => item === sent[index]) ? sent : items;
  }
  if (!isObject(sent) || !isObject(redacted)) return redacted;
  const renamed = Object.keys(redacted)
    .filter((key) => !Object.hasOwn(sent, key))
    .values();
  const members = Object.entries(sent).map(([key, value]): [string, unknown] => {
    const redactedKey = Object.hasOwn(redacted, key) ? key : (renamed.next().value ?? "");
    return [echoes.has(key) ? key : redactedKey, withEchoes(value, member(redacted, redactedKey), echoes)];
  });
  const isSame = members.every(([key, value]) => Object.hasOwn(sent, key) && value === sent[key]);
  return isSame ? sent : Object.fromEntries(members);
}
