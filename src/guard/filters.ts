import type { Message } from "@ag-ui/core";
import { complete, type Steps } from "../base/steps.ts";
import { Tally } from "../base/tally.ts";
import type { Agent } from "../config/agent.ts";
import { appliesAt, type Place } from "../config/guard.ts";
import type { RefusalReason } from "../protocol/a2ui/refusal.ts";
import { SurfaceGuard } from "./a2ui/surface-guard.ts";
import { guardMarkdown } from "./markdown/markdown-guard.ts";
import { MarkupGuard } from "./markup/markup-guard.ts";
import { rulesAt } from "./policy.ts";
import { ProseStream } from "./prose-stream.ts";
import type { Syntax } from "./redaction/stream.ts";
import { Redactor } from "./redactor.ts";
import type { UrlPolicy } from "./url-policy.ts";

export interface FilterOptions {
  agent: Agent;
  secrets: readonly string[];
  /** What clients have been shown so far. */
  shown: () => readonly Message[];
  onSurfaceRefusal: (reason: RefusalReason, limit?: string) => void;
}

/** The rules of one place: redaction first, then whatever could render. */
export class Filter {
  /** Redaction alone, for what is run or parsed rather than displayed. */
  readonly redactor: Redactor;
  /** For JSON values, any of whose strings an app may display. */
  readonly values: Redactor;
  readonly markup: MarkupGuard | undefined;
  /** Texts of the next event, guarded already. */
  readonly #prepared = new Map<string, { syntax: Syntax; guarded: string }>();

  constructor({ agent, urls, onRedaction }: Filters, place: Place, secrets: readonly string[]) {
    const { guard, limits, plainText } = agent;
    const redaction = {
      rules: rulesAt(agent, place, secrets),
      masksKeys: appliesAt(guard, "sensitiveKeys", place),
      heldChars: limits.heldChars,
      onRedaction,
    };
    this.redactor = new Redactor(redaction);
    const redact = (text: string, before = ""): string => this.redactor.textAfter(before, text);
    const markup =
      plainText || appliesAt(guard, "markup", place)
        ? new MarkupGuard({
            urls,
            maxChars: guard.markupChars,
            heldChars: limits.heldChars,
            plainText,
            redact,
            onRemoval: onRedaction,
          })
        : undefined;
    this.markup = markup;
    this.values = markup ? new Redactor(redaction, (text) => markup.anyInSteps(text)) : this.redactor;
  }

  proseStream(): ProseStream {
    return new ProseStream(this.redactor.stream("prose"), this.markup?.stream());
  }

  prose(text: string): string {
    return complete(this.#guard(text, "prose"));
  }

  /** For text that may be JSON, HTML or Markdown. */
  data(text: string): string {
    return complete(this.#guard(text, "data"));
  }

  /** Does in steps the work of a later call of `prose` or `data`. */
  *prepare(text: string, syntax: Syntax): Steps {
    this.#prepared.set(text, { syntax, guarded: yield* this.#guard(text, syntax) });
  }

  forgetPrepared(): void {
    this.#prepared.clear();
  }

  *#guard(text: string, syntax: Syntax): Steps<string> {
    const prepared = this.#prepared.get(text);
    if (prepared?.syntax === syntax) return prepared.guarded;
    const redacted = yield* this.redactor.textInSteps(text, syntax);
    if (!this.markup) return redacted;
    return yield* syntax === "prose" ? this.markup.markdownInSteps(redacted) : this.markup.anyInSteps(redacted);
  }
}

/** One run's filters, each built when its place is first met. */
export class Filters {
  readonly agent: Agent;
  readonly urls: UrlPolicy;
  readonly redactions = new Tally();
  readonly onRedaction = (kind: string): void => this.redactions.add(kind);
  readonly onSurfaceRefusal = (reason: RefusalReason): void => this.#options.onSurfaceRefusal(reason);
  readonly #options: FilterOptions;
  readonly #byPlace = new Map<Place, Filter>();
  #surfaces: SurfaceGuard | undefined;

  constructor(options: FilterOptions) {
    const { guard, plainText } = options.agent;
    this.agent = options.agent;
    this.urls = { links: guard.links, media: plainText ? [] : guard.media };
    this.#options = options;
  }

  at(place: Place): Filter {
    const filter = this.#byPlace.get(place) ?? new Filter(this, place, this.#options.secrets);
    this.#byPlace.set(place, filter);
    return filter;
  }

  /** A new isolate takes milliseconds to compile the rules for text, which it can do while the model thinks. */
  warmUp(): void {
    this.at("text").proseStream();
  }

  /** Adds secrets that were not known when the run began. Call it before the agent is read. */
  hide(secrets: readonly string[]): void {
    if (secrets.length === 0) return;
    this.#options.secrets = [...this.#options.secrets, ...secrets];
    this.#byPlace.clear();
  }

  forgetPrepared(): void {
    for (const filter of this.#byPlace.values()) filter.forgetPrepared();
  }

  /** Whether a message may draw on a surface that this run has drawn on too. */
  sharesSurface(message: Message): boolean {
    return this.#surfaces?.sharesSurface(message) ?? false;
  }

  get surfaces(): SurfaceGuard {
    const { agent, urls } = this;
    const markdown = { policy: urls, heldChars: agent.limits.heldChars, onRemoval: () => {} };
    this.#surfaces ??= new SurfaceGuard(
      {
        settings: agent.guard.a2ui,
        urls,
        identity: { name: agent.name, icon: agent.icon },
        guardText: (text) => guardMarkdown(text, { ...markdown, medium: "surface" }),
        onRefusal: this.#options.onSurfaceRefusal,
      },
      this.#options.shown(),
    );
    return this.#surfaces;
  }
}
