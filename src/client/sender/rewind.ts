import type { Message, UserMessage } from "@ag-ui/core";
import type { RelayAgent } from "../agent.ts";
import type { RunSettings } from "../approvals/decisions.ts";
import { stopped } from "../error.ts";
import { randomId } from "../ids.ts";
import { type Content, partsOf, withRelayProps } from "./message.ts";

/**
 * Runs the thread again from a user message, with new content if there is any. The relay removes what follows it, so
 * until the relay has agreed, nothing is lost.
 */
export class Rewind {
  readonly runId = randomId();
  readonly message: UserMessage;
  /** Settles when its run has ended, or at once when it is stopped before the relay has it. */
  readonly outcome: Promise<unknown>;
  /** Settles when the agent is done with it. It never rejects. */
  readonly ended: Promise<unknown>;
  /** It is `stopping` while only its cancel remains to be sent. */
  status: "sending" | "accepted" | "stopping" | "failed" = "sending";
  readonly #agent: RelayAgent;
  #reject: (error: unknown) => void = () => {};

  constructor(agent: RelayAgent, message: UserMessage, content: Content | undefined, settings: RunSettings) {
    this.#agent = agent;
    this.message = message;
    const files = partsOf(message.content).filter(({ type }) => type !== "text");
    const keepsFiles = typeof content === "string" && files.length > 0;
    if (content !== undefined)
      this.#show({ ...message, content: keepsFiles ? [...partsOf(content), ...files] : content });
    const running = this.#run(settings);
    this.ended = Promise.allSettled([running]);
    this.outcome = new Promise((resolve, reject) => {
      this.#reject = reject;
      running.then(resolve, reject);
    });
  }

  /** Fails it at once, even offline, unless the relay has it. Returns whether it did. */
  stop(): boolean {
    if (this.status !== "sending") return false;
    this.status = "stopping";
    this.#show(this.message);
    this.#reject(stopped());
    return true;
  }

  async #run(settings: RunSettings): Promise<void> {
    const [agent, { runId, message }] = [this.#agent, this];
    const resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" as const }));
    const parameters = {
      ...withRelayProps(settings, { rewindTo: message.id }),
      ...(resume.length > 0 && { resume }),
    };
    const onAccepted = (): boolean => {
      this.status = "accepted";
      return true;
    };
    try {
      await agent.runAgent({ ...parameters, runId }, undefined, { onAccepted });
      // The app aborted or detached the agent itself.
      if (this.status !== "accepted") throw stopped();
    } finally {
      if (this.status === "sending") this.#show(message);
      if (this.status !== "accepted") this.status = "failed";
    }
  }

  #show(shown: Message): void {
    this.#agent.setMessages(this.#agent.messages.map((other) => (other.id === shown.id ? shown : other)));
  }
}
