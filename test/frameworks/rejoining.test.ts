import { randomInt } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Dice } from "../faults/dice.ts";
import { until } from "../support/client.ts";
import { SECRET } from "./model/replies.ts";
import { describeStory, hitAll, startHoldingStack, startStory } from "./rejoining/campaign.ts";
import { dealPlan, POINTS, STORIES } from "./rejoining/plans.ts";
import { readRun } from "./rejoining/story.ts";
import { Target } from "./rejoining/target.ts";

const SEED = Number(process.env.SEED ?? randomInt(1e9));
/** For each framework and setting. */
const RUNS = Number(process.env.RUNS ?? 100);
const BLOWS = ["kill", "cut", "both"];

const STACKS = ["langgraph", "tanstack"].flatMap((key) =>
  [true, false].map((keepOriginals) => [key, keepOriginals]),
);

describe.concurrent.for(STACKS)("%s, keepOriginals %s:", ([key, keepOriginals]) => {
  const closers = [];
  let stack = null;
  beforeAll(async () => {
    stack = await startHoldingStack(key, (close) => closers.push(close), { keepOriginals });
  });
  afterAll(() => Promise.all(closers.map((close) => close())));

  /** Each story as it goes when nothing happens to it. */
  async function playControls() {
    const controls = new Map();
    for (const story of Object.keys(STORIES))
      for (const isLater of [false, true]) {
        const control = startStory(stack, { story, isLater, holds: [] });
        const { outcome, error } = await control.result;
        if (error) throw error;
        const runs = Number(isLater) + STORIES[story].steps.length + 1;
        expect(control.cell.requests()).toEqual(Array(runs).fill("POST 200"));
        expect(outcome.payments).toEqual(story === "lookup" ? [] : ["40 to Ada"]);
        controls.set(`${story} ${isLater}`, { outcome, frameCount: control.frameCount });
      }
    const { thread } = controls.get("lookup false").outcome;
    expect(JSON.stringify(thread)).toContain("Your key is ‹redacted-github-token›, so hide it.");
    return ({ story, isLater }) => controls.get(`${story} ${isLater}`);
  }

  test("every run that is hit ends as if it had not been", { concurrent: false, timeout: 600_000 }, async ({
    annotate,
  }) => {
    const controlOf = await playControls();
    const dice = new Dice(SEED + STACKS.findIndex(([name, keeps]) => name === key && keeps === keepOriginals));
    const plans = Array.from({ length: RUNS }, () => dealPlan(dice));
    await annotate(`SEED=${SEED}`);
    const stories = plans.map((plan) => startStory(stack, plan, controlOf(plan).frameCount));
    const kills = await hitAll(stack, stories);

    let cursors = 0;
    for (const story of stories) {
      const { outcome, error, ...checked } = await story.result;
      const name = `SEED=${SEED}: ${describeStory(story)}`;
      if (error) throw new Error(name, { cause: error });
      expect(outcome, name).toEqual(controlOf(story.plan).outcome);
      expect(story.target.hits, name).toHaveLength(story.plan.holds.length);
      const methods = story.exchanges.map(({ method }) => method).join(" ");
      expect(methods, name).toMatch(new RegExp(`^POST( GET){${story.target.hits.length},}$`));
      cursors += checked.cursors;
    }
    const hits = stories.flatMap(({ target }) =>
      target.hits.map(({ blow, point }) => `${blow} ${POINTS[point]}`),
    );
    expect(new Set(hits)).toEqual(
      new Set(Object.values(POINTS).flatMap((point) => BLOWS.map((blow) => `${blow} ${point}`))),
    );
    await annotate(`${RUNS} runs, ${hits.length} hits, ${kills} kills, ${cursors} cursors`);
  });

  if (keepOriginals)
    test.for([
      ["the agent", "upstream_truncated"],
      ["the agent and the relay", "relay_restarted"],
    ])(
      "a restart of %s in mid-run is told as it is",
      { concurrent: false, timeout: 300_000 },
      async ([, code]) => {
        const cell = stack.openCell();
        const client = await cell.login();
        const say = (phrase) =>
          readRun(client, cell.tag, {
            messages: [{ id: crypto.randomUUID(), role: "user", content: `${phrase} #${cell.tag}` }],
          });
        const target = new Target(cell, [{ point: "secret" }]);
        stack.targets.set(cell.tag, target);
        const running = say("Find my key");
        await until(() => target.heldAt);
        await until(async () => JSON.stringify(await client.thread(cell.tag)).includes("Your key"));

        const restarted = code === "relay_restarted" ? [stack.relay, stack.agent] : [stack.agent];
        for (const part of restarted) await part.kill();
        for (const part of restarted) await part.start();
        const events = (await running).map(({ event }) => event);
        expect(events.at(-1)).toMatchObject({
          type: "RUN_ERROR",
          code,
          message: expect.stringContaining("The agent no longer has the run: it restarted"),
        });
        expect(JSON.stringify(events)).not.toContain(SECRET.slice(4, 12));
        expect(cell.requests().filter((request) => !request.endsWith("undefined"))).toEqual([
          "POST 200",
          "GET 404",
        ]);
        expect((await say("Thanks")).at(-1).event.type).toBe("RUN_FINISHED");
      },
    );
});
