import { listen } from "../../../examples/demo/listen.ts";
import { sleep, until } from "../../support/client.ts";
import { openCell } from "../cell.ts";
import { FRAMEWORKS } from "../frameworks.ts";
import { tagIn } from "../model/replies.ts";
import { startStack } from "../stack.ts";
import { playStory } from "./story.ts";
import { Target } from "./target.ts";

const PATIENCE_MS = 120_000;
/**
 * With a read of each thread, this lets the relay store what it was given. Until it has stored the agent's first
 * answer on a thread, it does not know that the agent is resumable.
 */
const SETTLE_MS = 200;

/** A stack whose model, bank and wire hold each run where its `Target` says. */
export async function startHoldingStack(key, onClose, options) {
  const targets = new Map();
  const bank = await listen(async (request, response) => {
    const query = new URLSearchParams(request.url.slice(2));
    await targets.get(tagIn(query.get("to")))?.atBank(query.get("step"));
    response.end();
  });
  onClose(bank.close);
  const stack = await startStack(key, onClose, { adapter: "slow_bank", env: { BANK_URL: bank.url }, options });
  stack.model.gate = (tag, part) => targets.get(tag)?.atModel(part);
  stack.wire.stallsAt = (tag, frame) => targets.get(tag)?.atWire(frame);
  return { ...stack, targets, openCell: () => openCell(stack, FRAMEWORKS[key]) };
}

/** Starts a story. Its `target` is set once it comes to the run to hit, and `hasRun` once that has ended. */
export function startStory(stack, plan, frameCount) {
  const cell = stack.openCell();
  const story = { plan, cell, hasRun: false };
  story.result = playStory(cell, plan, (client) => {
    story.client = client;
    story.target = new Target(cell, plan.holds, frameCount);
    stack.targets.set(cell.tag, story.target);
    return async () => {
      stack.targets.delete(cell.tag);
      story.exchanges = story.target.exchanges;
      story.frameCount = story.target.lastFrameId;
      story.hasRun = true;
      await story.mayGoOn;
    };
  }).catch((error) => {
    story.hasRun = true;
    return { error };
  });
  return story;
}

/** Plays the stories side by side, so that one kill hits all that wait for one. Returns how many kills it took. */
export async function hitAll({ relay }, stories) {
  // What follows a run that was hit is not to be hit itself.
  const calm = Promise.withResolvers();
  for (const story of stories) story.mayGoOn = calm.promise;
  const running = () => stories.filter(({ hasRun }) => !hasRun);
  const release = () => running().forEach(({ target }) => void target?.release());
  const areHeld = async () => {
    release();
    await sleep(50);
    return running().every(({ target }) => target?.heldAt);
  };
  let kills = 0;
  for (;;) {
    await until(areHeld, PATIENCE_MS).catch(() => {
      const late = running().filter(({ target }) => !target?.heldAt);
      throw new Error(`Neither held nor ended: ${late.map(describeStory).join("\n")}`);
    });
    if (running().length === 0) break;
    await sleep(SETTLE_MS);
    await Promise.all(running().map(({ client, cell }) => client.thread(cell.tag)));
    const held = running().map(({ target }) => ({ target, hold: target.heldAt }));
    if (held.some(({ hold }) => !hold)) continue;
    const cuts = held.filter(({ hold }) => hold.blow === "cut");
    for (const { target, hold } of cuts.length ? cuts : held) target.hit(hold);
    if (cuts.length) continue;
    await relay.kill();
    kills++;
    release();
    await relay.start();
  }
  calm.resolve();
  return kills;
}

export function describeStory({ plan, cell }) {
  const holds = plan.holds.map(({ blow, point }) => `${blow} at ${point}`);
  return `#${cell.tag}, ${plan.story}, ${holds.join(" and ")} (${cell.requests().join(", ")})`;
}
