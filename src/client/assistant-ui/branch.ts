import { type Event, EventType, type Message, type RunAgentInput } from "@ag-ui/core";

/**
 * The user messages of the relay's thread that a page has shown. assistant-ui does not say that a run is an edit: it only
 * posts another branch of its tree. A page that is behind also lacks messages, so only the lack of one that it showed counts.
 */
export class Branch {
  readonly threadId: string;
  #questions: string[];
  /** What the run that was posted last will remove, if the relay takes it. */
  #leaving: string[] = [];

  constructor(threadId: string, messages: readonly Message[]) {
    this.threadId = threadId;
    this.#questions = userIds(messages);
  }

  /**
   * The user message at which this run cuts the thread, if it does. The relay redoes the last turn without being told,
   * and then checks that nothing was paid or added since.
   */
  rewindFor({ messages, resume }: RunAgentInput): string | undefined {
    this.#leaving = [];
    const last = messages.at(-1);
    if (resume?.length || last?.role !== "user") return undefined;
    const posted = new Set(userIds(messages));
    const kept = this.#questions.filter((id) => posted.has(id));
    // A rewind removes the end of the thread, never its middle.
    if (kept.some((id, index) => id !== this.#questions[index])) return undefined;
    this.#leaving = this.#questions.slice(kept.length);
    const [replaced] = this.#leaving;
    return replaced && (kept.at(-1) === last.id ? last.id : replaced);
  }

  /** Takes each event of the page's own runs. `isDrawn` is whether assistant-ui still listens. */
  note(event: Event, isDrawn: boolean): void {
    if (event.type === EventType.RUN_STARTED && event.input) {
      const kept = this.#questions.filter((id) => !this.#leaving.includes(id));
      this.#questions = [...new Set([...kept, ...userIds(event.input.messages)])];
      this.#leaving = [];
    } else if (event.type === EventType.MESSAGES_SNAPSHOT && isDrawn) {
      this.#questions = userIds(event.messages);
    }
  }
}

function userIds(messages: readonly Message[]): string[] {
  return messages.filter(({ role }) => role === "user").map(({ id }) => id);
}
