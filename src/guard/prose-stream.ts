import type { MarkdownGuard } from "./markdown/markdown-guard.ts";
import type { RedactionStream } from "./redaction/stream.ts";

/** Streamed Markdown. URLs are judged after redaction, as the client will get them. */
export class ProseStream {
  readonly #redaction: RedactionStream;
  readonly #markdown: MarkdownGuard | undefined;

  constructor(redaction: RedactionStream, markdown: MarkdownGuard | undefined) {
    this.#redaction = redaction;
    this.#markdown = markdown;
  }

  /** How much is held back as a possible secret. */
  get suspectChars(): number {
    return this.#redaction.heldChars;
  }

  get isHolding(): boolean {
    return this.suspectChars > 0 || this.#markdown?.isHolding === true;
  }

  push(text: string): string {
    const redacted = this.#redaction.push(text);
    return this.#markdown?.push(redacted) ?? redacted;
  }

  finish(): string {
    const rest = this.#redaction.finish();
    return this.#markdown ? this.#markdown.push(rest) + this.#markdown.finish() : rest;
  }
}
