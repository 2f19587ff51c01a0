import type { Steps } from "../base/steps.ts";

type Task = (() => void) | Steps;

/**
 * What has arrived from an agent and waits its turn behind a large event. Tasks run in the order in which they would
 * have run with no pauses, so the run's events are the same however the work is spread out.
 */
export class Backlog {
  /** The next is last. */
  #waiting: Task[] = [];
  /** What the running task has added, which goes ahead of all that waits. Between steps, what goes behind it. */
  #added: Task[] = [];
  #isWorking = false;

  get hasWork(): boolean {
    return this.#added.length > 0 || (!this.#isWorking && this.#waiting.length > 0);
  }

  /** Runs a task now, unless others are ahead of it. */
  run(task: () => void): void {
    if (this.hasWork) this.#added.push(task);
    else task();
  }

  /** Adds work that takes several steps. All that follows waits for it. */
  defer(steps: Steps): void {
    this.#added.push(steps);
  }

  /** Ends the step here. */
  pause(): void {
    this.defer(oneStep());
  }

  /** Works until the next pause. If a task throws, those that were behind it are dropped. */
  work(): void {
    if (this.#added.length > 0) this.#waiting = [...this.#added.splice(0).reverse(), ...this.#waiting];
    this.#isWorking = true;
    try {
      for (let task = this.#waiting.pop(); task; task = this.#waiting.pop()) {
        if (typeof task === "function") task();
        else if (!task.next().done) {
          this.#waiting.push(task);
          return;
        }
        for (const added of this.#added.splice(0).reverse()) this.#waiting.push(added);
      }
    } catch (error) {
      this.#waiting = [];
      throw error;
    } finally {
      this.#isWorking = false;
    }
  }

  clear(): void {
    [this.#waiting, this.#added] = [[], []];
  }
}

function* oneStep(): Steps {
  yield;
}
