import type { ContentPart, ToolMessage, UserMessage } from "@ag-ui/core";
import { type ErrorCode, RelayError } from "../base/errors.ts";
import { isObject, type JsonObject, member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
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

  /** Reads its text, its files' names and its error. A file's bytes and URL are not read. */
  message<Sent extends UserMessage | ToolMessage>(sent: Sent): Guarded<Sent> {
    return this.#redact(sent, (redactor) => {
      let isChanged = false;
      const redact = (text: string): string => {
        const redacted = redactor.text(text, "data");
        isChanged ||= redacted !== text;
        return redacted;
      };
      const redactPart = (part: ContentPart): ContentPart => {
        if (part.type === "text") return { ...part, text: redact(part.text) };
        const filename = member(part.metadata, "filename");
        return typeof filename === "string" ? { ...part, metadata: { filename: redact(filename) } } : part;
      };
      const content = typeof sent.content === "string" ? redact(sent.content) : sent.content.map(redactPart);
      const error = sent.role === "tool" && sent.error ? { error: redact(sent.error) } : {};
      return isChanged ? { ...sent, content, ...error } : sent;
    });
  }

  #redact<Value>(sent: Value, redact: (redactor: Redactor, kinds: Set<string>) => Value): Guarded<Value> {
    const kinds = new Set<string>();
    // A redactor reports a text only the first time that it meets it, so each value gets its own.
    const value = redact(new Redactor({ ...this.#options, onRedaction: (kind) => kinds.add(kind) }), kinds);
    const rules = value === sent ? [] : [...kinds].map((kind) => ruleOfKind(kind, this.#names));
    return { value, rules: [...new Set(rules)] };
  }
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
