import type { Message } from "@ag-ui/core";
import type { Ledger } from "../ledger.ts";
import { callsOf } from "../tool-results.ts";
import { agentId } from "./ids.ts";
import { keyOf } from "./pairing.ts";
import { callSignature, wordsOf } from "./turns.ts";

export function fingerprintOf(message: Message): [id: string, fingerprint: number] {
  const text = keyOf(
    message.role,
    wordsOf(message),
    callsOf(message).map((call) => [agentId(call.id), callSignature(call)]),
  );
  let fingerprint = 0;
  for (let at = 0; at < text.length; at++) fingerprint = (Math.imul(fingerprint, 31) + text.charCodeAt(at)) | 0;
  return [message.id, fingerprint];
}

/** What rewinds removed from a thread, which an agent that ignores thread ids may still remember. */
export class Rewound {
  readonly #ids: ReadonlySet<string>;
  readonly #fingerprints: Map<string, [string, number][]>;

  constructor({ rewound, rewoundFingerprints }: Ledger) {
    this.#ids = new Set(rewound);
    this.#fingerprints = Map.groupBy(rewoundFingerprints, ([id]) => agentId(id));
  }

  has(id: string): boolean {
    return this.#ids.has(id);
  }

  /** A snapshot's messages, without those that a rewind removed. */
  censor(stated: Message[], stored: readonly Message[]): Message[] {
    const storedUses = new Set(stored.map(({ id }) => agentId(id)));
    const suspects = new Set(stated.filter(({ id }) => this.#ids.has(id) && !storedUses.has(id)));
    if (suspects.size === 0) return stated;
    const asked = new Set(stored.filter(({ role }) => role === "user").map(wordsOf));
    const recallsQuestion = [...suspects].some(
      (one) => one.role === "user" && !this.#isOther(one) && !asked.has(wordsOf(one)),
    );
    // An agent that numbers by position gives a removed message's id to whatever now stands in its place.
    if (!recallsQuestion && [...suspects].some((one) => this.#isOther(one))) return stated;
    const answered = new Set(
      stated.flatMap((message) =>
        message.role === "tool" && !suspects.has(message) ? message.toolCallId : [],
      ),
    );
    return stated.filter(
      (message) => !suspects.has(message) || callsOf(message).some(({ id }) => answered.has(id)),
    );
  }

  #isOther(message: Message): boolean {
    const [, fingerprint] = fingerprintOf(message);
    return (
      this.#fingerprints.get(agentId(message.id))?.every(([, removed]) => removed !== fingerprint) ?? false
    );
  }
}
