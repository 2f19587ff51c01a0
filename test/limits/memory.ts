import { onTestFinished } from "vitest";
import { MemoryClaim } from "../../durable-objects/memory-budget.ts";
import { DEFAULT_LIMITS, MI } from "../../src/config/limits.ts";
import { refusal, sleep } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";
import { citing, filler } from "./cases.ts";
import { NOON, waitCase } from "./wait-case.ts";

/** Takes some of the isolate's memory, as two other users would, until it is released or the test ends. */
export function occupy(pool, bytes, owner) {
  const claims = [0, 1].map(() => new MemoryClaim(pool, owner ?? crypto.randomUUID(), DEFAULT_LIMITS));
  for (const claim of claims) claim.resize(bytes / 2);
  const release = () => {
    for (const claim of claims) claim.release();
  };
  onTestFinished(release);
  return { release };
}

const postLarge = (client) => refusal(client.post({ messages: [user("u1", filler(MI / 2))] }));
const busy = (memoryBytes) => ({
  status: 503,
  code: "unavailable",
  limit: "memoryBytes",
  message: citing("memoryBytes", memoryBytes),
});

export const MEMORY_CASES = [
  {
    limit: "memoryBytes",
    of: "MiB that others hold of the 7 for large bodies, when one needs just over 1",
    last: 5,
    within: { status: 200 },
    beyond: busy(24 * MI),
    async attempt(size) {
      // The claims that earlier tests left have lapsed on this clock.
      await stopClock(NOON);
      const { client } = await startRelay({ limits: { memoryBytes: 24 * MI, memoryWaitMs: 0 } });
      occupy("bodies", size * MI);
      return postLarge(client);
    },
  },
  waitCase(
    { limit: "memoryWaitMs", of: "a wait for room", within: { status: 200 }, beyond: busy(96 * MI) },
    async ({ clock, start, pass }) => {
      const { client } = await start();
      const others = occupy("bodies", 96 * MI);
      const answer = postLarge(client);
      await sleep(90);
      // In steps, so that the others' claim is renewed.
      for (let elapsed = 0; elapsed < DEFAULT_LIMITS.memoryWaitMs; elapsed += 6000) {
        clock.set(elapsed);
        await sleep(30);
      }
      pass();
      await sleep(80);
      others.release();
      return answer;
    },
  ),
];
