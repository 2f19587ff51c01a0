import { isInterruptExpired } from "@ag-ui/client";
import type { ResumeEntry } from "@ag-ui/core";
import type { RelayAgent } from "../agent.ts";
import type { Decisions, RunSettings } from "../approvals/decisions.ts";
import { hasCode, RelayClientError } from "../error.ts";
import type { AnswerOptions, PendingInterrupt } from "./view.ts";

const ALREADY: Record<string, string> = {
  pending: "That request had already been approved, and waits for its approvers.",
  approved: "That request had already been approved.",
  denied: "That request had already been denied.",
  cancelled: "That request had already been cancelled.",
  withdrawn: "That request had already been withdrawn.",
  expired: "That request had already expired.",
};

/** The user's answers from this device: which are on their way, and why one was refused. */
export class Answers {
  readonly #agent: RelayAgent;
  readonly #decisions: Decisions;
  readonly #sending = new Set<string>();
  readonly #refusals = new Map<string, unknown>();

  constructor(agent: RelayAgent, decisions: Decisions) {
    this.#agent = agent;
    this.#decisions = decisions;
  }

  get pending(): PendingInterrupt[] {
    return this.#agent.pendingInterrupts.map((interrupt) => ({
      interrupt,
      isAnswering: this.#sending.has(interrupt.id),
      error: this.#refusals.get(interrupt.id),
    }));
  }

  /** False after a double click, or if another device is known to have been first. */
  canGive({ interruptId, status }: ResumeEntry): boolean {
    const known = this.#decisions.list.find((answered) => answered.interruptId === interruptId);
    const withdraws = status === "cancelled" && known?.decision === "pending";
    const isOpen = this.#agent.pendingInterrupts.some(({ id }) => id === interruptId);
    return (isOpen || withdraws) && !this.#sending.has(interruptId);
  }

  async give(entry: ResumeEntry, isDenial: boolean, settings: RunSettings): Promise<void> {
    const { interruptId } = entry;
    const interrupt = this.#agent.pendingInterrupts.find(({ id }) => id === interruptId);
    const tooLate = isDenial && interrupt && isInterruptExpired(interrupt);
    this.#sending.add(interruptId);
    this.#refusals.delete(interruptId);
    try {
      await this.#decisions.answer(tooLate ? { interruptId, status: "cancelled" } : entry, settings);
    } catch (error) {
      if (hasCode(error, "interrupt_spent")) throw inWords(error);
      if (!hasCode(error, "stopped")) this.#refusals.set(interruptId, error);
      throw error;
    } finally {
      this.#sending.delete(interruptId);
    }
  }
}

/** `metadata` is AG-UI's own field, so the official client keeps it in `resume`. */
export function resolved(interruptId: string, payload: unknown, { allowEdits }: AnswerOptions): ResumeEntry {
  const asShown = allowEdits === false && { metadata: { relay: { allowEdits } } };
  return { interruptId, status: "resolved", payload, ...asShown };
}

/** The relay's message names ids, for developers. */
function inWords(error: RelayClientError): RelayClientError {
  const { code, details, status } = error;
  const message = ALREADY[String(details.decision)] ?? "That request had already been answered.";
  return new RelayClientError({ ...details, code, message }, { status, cause: error });
}
