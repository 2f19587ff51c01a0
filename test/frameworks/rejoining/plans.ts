// What each run says, where it is held, and what hits it there.

export const POINTS = {
  start: "before the model's first word",
  text: "in the middle of a text",
  arguments: "in the middle of arguments",
  secret: "in the middle of a secret",
  before: "in a payment, before its approval is taken",
  after: "in a payment, after its approval is taken",
  frame: "in the middle of a frame",
  last: "in the middle of the last frame",
};

/** `hit` is the step whose run is hit. The steps that follow it show that the thread is sound. */
export const STORIES = {
  lookup: { steps: ["Find my key"], hit: 0, points: ["start", "text", "arguments", "secret", "secret"] },
  request: { steps: ["Pay Ada", "approve"], hit: 0, points: ["start", "arguments"] },
  payment: { steps: ["Pay Ada", "approve"], hit: 1, points: ["before", "after", "start", "text"] },
};

/** Dealt, so that each story meets each of its points with each blow. */
export function dealPlan(dice) {
  const story = dice.deal("story", ["lookup", "lookup", "lookup", "request", "payment", "payment"]);
  const isLater = dice.deal("thread", ["new", "used"]) === "used";
  const hits = dice.deal("hits", ["once", "once", "twice"]) === "twice" ? 2 : 1;
  const options = [...STORIES[story].points, "frame", "last"];
  const points = new Set();
  while (points.size < hits) points.add(dice.deal(story, options));
  const holds = [...points].map((point) => ({
    point,
    blow: dice.deal(point, ["kill", "cut", "both"]),
    /** Whether the agent goes on while nobody reads it, or only once the relay is back. */
    goesOnAlone: dice.chance(0.5),
    /** Fractions that choose a frame, a place in it, and where `both` cuts the replay. */
    frame: dice.below(1000) / 1000,
    place: dice.below(1000) / 1000,
    replay: dice.below(1000) / 1000,
  }));
  return { story, isLater, holds };
}
