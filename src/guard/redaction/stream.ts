import { Coverage } from "./coverage.ts";
import { JsonReader } from "./json-reader.ts";
import { Matcher } from "./matcher.ts";
import type { RuleSet } from "./rule-set.ts";

const NOWHERE = Number.POSITIVE_INFINITY;

/** `data` is text that may be JSON: tool arguments, tool results and the strings in payloads. */
export type Syntax = "prose" | "data";

export interface RedactionOptions {
  rules: RuleSet;
  /** Whether keys such as `password` hide their values. */
  masksKeys: boolean;
  heldChars: number;
  onRedaction: (kind: string) => void;
}

/** Redacts one text as it arrives, holding back only what could still become a match. */
export class RedactionStream {
  readonly #coverage: Coverage;
  readonly #matcher: Matcher;
  readonly #json: JsonReader | undefined;

  constructor({ rules, masksKeys, heldChars, onRedaction }: RedactionOptions, syntax: Syntax) {
    this.#coverage = new Coverage(onRedaction);
    this.#matcher = new Matcher(rules, this.#coverage, heldChars);
    this.#json = syntax === "data" ? new JsonReader(this.#matcher, this.#coverage, masksKeys) : undefined;
  }

  get heldChars(): number {
    return this.#coverage.waitingChars;
  }

  get isInsideString(): boolean {
    return this.#json?.isInsideString === true;
  }

  /** Reads text that is already public and may lead up to a match in what follows. */
  prime(context: string): void {
    for (let index = 0; index < context.length; index++) this.#matcher.pass(context.charCodeAt(index));
  }

  push(text: string): string {
    const offset = this.#coverage.length;
    const reader = this.#json ?? this.#matcher;
    this.#coverage.append(text);
    for (let index = 0; index < text.length; index++) {
      reader.read(text.charCodeAt(index), offset + index, offset + index + 1);
    }
    const frozenFrom = Math.min(this.#matcher.exemptFrom, this.#json?.frozenFrom ?? NOWHERE);
    return this.#coverage.release(this.#matcher.undecidedFrom, frozenFrom);
  }

  /** The text is complete: returns what was held back. */
  finish(): string {
    this.#matcher.settle();
    this.#json?.finish();
    return this.#coverage.release(NOWHERE, NOWHERE);
  }
}
