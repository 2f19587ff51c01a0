import type { ContentPart, ToolMessage, UserMessage } from "@ag-ui/core";
import { decodeBytes } from "../base/base64.ts";
import { type ErrorCode, RelayError } from "../base/errors.ts";
import { isObject, type JsonObject, member } from "../base/json.ts";
import { complete, STEP_CHARS, type Steps } from "../base/steps.ts";
import type { Agent } from "../config/agent.ts";
import { bareType, mayHoldText } from "../protocol/file-types.ts";
import { type MediaPart, notAttached } from "../protocol/files.ts";
import { placeholder } from "../protocol/placeholder.ts";
import { FileScan } from "./file-scan.ts";
import { inputRules, ruleOfKind } from "./policy.ts";
import type { RuleSet } from "./redaction/rule-set.ts";
import type { RedactionOptions } from "./redaction/stream.ts";
import { type Readings, Redactor } from "./redactor.ts";

/** A value with placeholders for what the rules found. If they found nothing, it is the very value that was given. */
export interface Guarded<Value> {
  value: Value;
  /** As the configuration names them. */
  rules: string[];
  /** If a message's file holds something, the line on which it does. */
  line?: number;
}

/** What the guard is about to be given, by the way in which it will read it. */
export interface Unread {
  messages: (UserMessage | ToolMessage)[];
  texts: string[];
  values: unknown[];
}

type FileFindings = Pick<FileScan, "kinds" | "line">;

/** Applies `guard.input`'s rules to what a client sent. It remembers what it has read, so make one for each request. */
export class InputGuard {
  readonly rejects: boolean;
  readonly #names: readonly string[];
  readonly #options: Omit<RedactionOptions, "onRedaction"> & { readings: Readings };
  readonly #fileRules: () => RuleSet;
  /** By their base64. */
  readonly #files = new Map<string, FileFindings>();

  /** Undefined if the agent has no `guard.input`. */
  static of(agent: Agent | undefined): InputGuard | undefined {
    return agent?.guard.input && new InputGuard(agent, agent.guard.input);
  }

  private constructor({ guard, limits }: Agent, { rules, action }: NonNullable<Agent["guard"]["input"]>) {
    this.rejects = action === "reject";
    this.#names = rules;
    this.#options = {
      rules: inputRules(guard, rules, "text"),
      masksKeys: rules.includes("sensitiveKeys"),
      heldChars: limits.heldChars,
      readings: new Map(),
    };
    this.#fileRules = () => inputRules(guard, rules, "file");
  }

  /**
   * Does the slow part of the other methods' work beforehand, and decides nothing. They can then judge a large request
   * against the thread as it is, with no pause in which it could change.
   */
  *readAhead({ messages, texts, values }: Unread): Steps {
    const redactor = new Redactor({ ...this.#options, onRedaction: () => {} });
    const parts = messages.flatMap(({ content }): ContentPart[] =>
      typeof content === "string" ? [{ type: "text", text: content }] : content,
    );
    const errors = messages.flatMap((message) => (message.role === "tool" && message.error) || []);
    let charsSincePause = 0;
    for (const item of [...parts, ...errors, ...texts]) {
      const text =
        typeof item === "string" ? item : item.type === "text" ? item.text : (inlineText(item) ?? "");
      if (typeof item === "string" || item.type === "text") yield* redactor.textInSteps(text, "data");
      else yield* this.#scan(text);
      charsSincePause += text.length;
      if (charsSincePause < STEP_CHARS) continue;
      charsSincePause = 0;
      yield;
    }
    yield* redactor.valueInSteps(values);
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

  /** A reader for a file's bytes, which refuses the file at its first match. Call it with none at the end. */
  fileReader(): (bytes?: Uint8Array) => void {
    const scan = this.#newScan();
    return (bytes) => {
      scan.read(bytes);
      if (scan.kinds.size === 0) return;
      const advice = `Take it out of line ${scan.line}, and of any other.`;
      throw inputRefused("invalid_input", "The file", this.#rulesOf(scan.kinds), {}, advice);
    };
  }

  /** Reads its text, its error, and its files' names and inline text. A file is never changed, only taken out. */
  message<Sent extends UserMessage | ToolMessage>(sent: Sent): Guarded<Sent> {
    let line: number | undefined;
    const guarded = this.#redact(sent, (redactor, kinds) => {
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
        const found = complete(this.#scan(inlineText(part) ?? ""));
        if (found.kinds.size === 0) return named;
        for (const kind of found.kinds) kinds.add(kind);
        isChanged = true;
        line ??= found.line;
        const held = [...found.kinds].map(placeholder).join(", ");
        return notAttached(named, `it holds ${held}, first on line ${found.line}`);
      };
      const content = typeof sent.content === "string" ? redact(sent.content) : sent.content.map(redactPart);
      const error = sent.role === "tool" && sent.error ? { error: redact(sent.error) } : {};
      return isChanged ? { ...sent, content, ...error } : sent;
    });
    return { ...guarded, line };
  }

  *#scan(base64: string): Steps<FileFindings> {
    const known = this.#files.get(base64);
    if (known) return known;
    const bytes = decodeBytes(base64);
    if (!bytes?.length) return { kinds: new Set(), line: 1 };
    const scan = this.#newScan();
    for (let start = 0; start < bytes.length; start += STEP_CHARS) {
      if (start > 0) yield;
      scan.read(bytes.subarray(start, start + STEP_CHARS));
    }
    scan.read();
    this.#files.set(base64, { kinds: scan.kinds, line: scan.line });
    return scan;
  }

  #newScan(): FileScan {
    return new FileScan({ ...this.#options, rules: this.#fileRules() });
  }

  #rulesOf(kinds: Set<string>): string[] {
    return [...new Set([...kinds].map((kind) => ruleOfKind(kind, this.#names)))];
  }

  #redact<Value>(sent: Value, redact: (redactor: Redactor, kinds: Set<string>) => Value): Guarded<Value> {
    const kinds = new Set<string>();
    // A redactor reports a text only the first time that it meets it, so each value gets its own.
    const value = redact(new Redactor({ ...this.#options, onRedaction: (kind) => kinds.add(kind) }), kinds);
    return { value, rules: value === sent ? [] : this.#rulesOf(kinds) };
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
