import { expect } from "vitest";
import { officialFold, sleep, until } from "../../support/client.ts";
import { SECRET } from "../model/replies.ts";
import { STORIES } from "./plans.ts";

const PATIENCE_MS = 120_000;
/** A UUID, TanStack's time and random suffix, or a long hex number. */
const VARYING = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b\d{13}-[0-9a-z]+|[0-9a-f]{12,}/g;

/** Plays a story on a thread of its own, and returns all that came of it. `aim` is called just before the run to hit. */
export async function playStory(cell, { story, isLater }, aim) {
  const client = await cell.login();
  const { steps, hit } = STORIES[story];
  const runs = [];
  const play = async (step) => runs.push(await readRun(client, cell.tag, await inputFor(step, cell, client)));

  if (isLater) await play("Hello");
  for (const [index, step] of steps.entries()) {
    const finish = index === hit ? aim(client) : undefined;
    await play(step).finally(finish);
    expect(runs.at(-1).at(-1).event, "the run's end").toMatchObject({ type: "RUN_FINISHED" });
  }
  await play("Thanks");

  const frames = runs.flat();
  const hitFrames = runs[Number(isLater) + hit];
  for (const { id } of hitFrames) {
    const later = frames.slice(frames.findIndex((frame) => frame.id === id) + 1);
    expect((await client.replay({ threadId: cell.tag, cursor: id })).frames, `after ${id}`).toEqual(later);
  }
  const events = frames.map(({ event }) => event);
  expect(JSON.stringify(joinDeltas(events)), "what the client saw").not.toContain(SECRET.slice(4, 12));
  const { messages, state, interrupts } = await client.thread(cell.tag);
  const outcome = {
    events: joinDeltas(events),
    screen: await officialFold(events),
    thread: { messages, state, interrupts },
    prompts: cell.prompts().map(({ messages, refused }) => ({ messages, refused })),
    payments: cell.payments(),
    posts: cell.requests().filter((request) => !request.startsWith("GET")),
  };
  return { outcome: normalised(outcome, cell.tag), cursors: hitFrames.length };
}

async function inputFor(step, { tag, yes }, client) {
  if (step !== "approve")
    return { messages: [{ id: crypto.randomUUID(), role: "user", content: `${step} #${tag}` }] };
  const { interrupts } = await client.thread(tag);
  return { resume: interrupts.map(({ id }) => ({ interruptId: id, ...yes })) };
}

/** Posts once, and reconnects from its last cursor for as long as the run has not ended. */
export async function readRun(client, threadId, input) {
  const frames = [];
  let stream = await client.start({ threadId, ...input });
  for (;;) {
    await stream.end().catch(() => {});
    frames.push(...stream.frames);
    if (/^RUN_(FINISHED|ERROR)$/.test(frames.at(-1).event.type)) return frames;
    // Only a relay that is down is tried again. A refused cursor fails the test.
    const ifDown = (error) => (error instanceof TypeError ? sleep(200) : Promise.reject(error));
    stream = await until(
      () => client.listen({ threadId, cursor: frames.at(-1).id }).catch(ifDown),
      PATIENCE_MS,
    );
  }
}

/** Where the relay divides a text depends on when its pieces arrive. */
function joinDeltas(events) {
  const joined = [];
  for (const event of events) {
    const last = joined.at(-1);
    if (typeof event.delta === "string" && last?.type === event.type) last.delta += event.delta;
    else joined.push({ ...event });
  }
  return joined;
}

/** Numbers the ids in the order that they appear, so that what refers to what is still compared, and drops the times. */
function normalised(outcome, tag) {
  const numbers = new Map();
  const text = JSON.stringify(outcome, (key, value) =>
    ["timestamp", "createdAt"].includes(key) ? undefined : value,
  );
  return JSON.parse(
    text
      .replace(VARYING, (id) => {
        if (!numbers.has(id)) numbers.set(id, `<${numbers.size}>`);
        return numbers.get(id);
      })
      .replaceAll(tag, "tag"),
  );
}
