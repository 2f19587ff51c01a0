import { type ErrorCode, RelayError } from "../base/errors.ts";
import { Tally } from "../base/tally.ts";
import type { Agent } from "../config/agent.ts";
import { isId } from "./input.ts";

const NAMED_DROPS = 50;
const NAME_CHARS = 128;

export interface Drop {
  kind: "message" | "attachment" | "tool" | "state" | "context" | "forwardedProps";
  /** A message's id, a tool's name, a context entry's description or a key. */
  name: string;
  reason: string;
}

/** What admission kept from the agent, to be named to the client. */
export class Dropped {
  readonly named: Drop[] = [];
  /** Counts only what no honest client sends. */
  readonly untrusted = new Tally();
  /** Ids of the messages that were not taken, or not whole. */
  readonly messages = new Set<string>();
  /** Ids of the messages that held nothing but refused attachments. */
  readonly emptied = new Set<string>();
  /** Whether the client has something that the thread refused, and so needs a snapshot that removes it. */
  hasRefused = false;
  readonly #mode: Agent["untrusted"];

  constructor(mode: Agent["untrusted"]) {
    this.#mode = mode;
  }

  /** Stock clients send state, context and properties by themselves, so dropping these never counts as misuse. */
  ignore(kind: Drop["kind"], name: string, reason: string): void {
    if (kind === "message" || kind === "attachment") this.messages.add(name);
    if (this.named.length < NAMED_DROPS) this.named.push({ kind, name: name.slice(0, NAME_CHARS), reason });
  }

  distrust(kind: Drop["kind"], name: string, reason: string, code: ErrorCode): void {
    if (this.#mode === "reject") throw notAllowed(kind, name, reason, code, { alert: "untrusted_input" });
    this.untrusted.add(kind);
    this.ignore(kind, name, reason);
  }

  /** For what would have refused an earlier request, and comes again only because stock clients resend it. */
  refuse(kind: Drop["kind"], name: string, reason: string, code: ErrorCode): void {
    if (this.#mode === "reject") throw notAllowed(kind, name, reason, code);
    this.hasRefused = true;
    this.ignore(kind, name, reason);
  }
}

function notAllowed(
  kind: Drop["kind"],
  name: string,
  reason: string,
  code: ErrorCode,
  extras?: { alert: "untrusted_input" },
): RelayError {
  const subject = JSON.stringify(name.slice(0, NAME_CHARS));
  const isMessage = (kind === "message" || kind === "attachment") && isId(name);
  return new RelayError(code, `The ${kind} ${subject} is not allowed: ${reason}. Leave it out.`, {
    ...extras,
    ...(isMessage && { details: { messageId: name } }),
  });
}
