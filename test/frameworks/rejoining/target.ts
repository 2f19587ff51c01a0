import { halves } from "../model/providers.ts";
import { SECRET } from "../model/replies.ts";

const idOf = (frame) => Number(/^id: ?(\d+)/m.exec(frame)?.[1] ?? 0);
const eventOf = (frame) => JSON.parse(/^data:(.*)/m.exec(frame)[1]);
const isOnWire = ({ point }) => point === "frame" || point === "last";

/** One run, held at each of its points until it has been hit there. The model, the bank and the wire each ask it. */
export class Target {
  /** The holds at which it was hit, in order. */
  hits = [];
  #cell;
  #holds;
  #earlierExchanges;
  /** The frame in which to cut the replay that follows a kill. */
  #replayCutAt;

  /** `frameCount` is how many frames the run has when nothing happens to it. */
  constructor(cell, holds, frameCount) {
    this.#cell = cell;
    this.#earlierExchanges = cell.exchanges().length;
    this.#holds = holds.map((hold) => ({
      ...hold,
      frameId: hold.point === "last" ? frameCount : 1 + Math.floor(hold.frame * (frameCount - 1)),
      release: Promise.withResolvers(),
    }));
  }

  get exchanges() {
    return this.#cell.exchanges().slice(this.#earlierExchanges);
  }

  /** The id of the last frame that the relay was given whole. */
  get lastFrameId() {
    return Math.max(0, ...this.exchanges.flatMap(({ frames }) => frames.map(idOf)));
  }

  /** The hold that it is at, once the relay is connected and has been given all that comes before. */
  get heldAt() {
    const exchange = this.exchanges.at(-1);
    if (!exchange?.isOpen || exchange.status !== 200 || this.#replayCutAt) return undefined;
    return this.#holds.find((hold) => !this.hits.includes(hold) && hold.isReached?.(exchange));
  }

  atModel(part) {
    if (!part) return this.#wait("start");
    const [sent] = halves(part.text ?? part.arguments);
    const [point, type] = part.text
      ? [part.text.includes(SECRET) ? "secret" : "text", /^TEXT_MESSAGE_(CONTENT|CHUNK)$/]
      : ["arguments", /^TOOL_CALL_(ARGS|CHUNK)$/];
    return this.#wait(point, () => this.#deltas(type).endsWith(sent));
  }

  atBank(step) {
    return this.#wait(step);
  }

  /** How much of this frame gets through, if not all. */
  atWire(frame) {
    const id = idOf(frame);
    if (id === this.#replayCutAt) {
      this.#replayCutAt = undefined;
      setImmediate(this.exchanges.at(-1).cut);
      return frame.length >> 1;
    }
    const hold = this.#holds.find((each) => isOnWire(each) && each.frameId === id && !this.hits.includes(each));
    if (!hold) return undefined;
    const stalled = this.exchanges.at(-1);
    hold.isReached = (exchange) => exchange === stalled;
    return 1 + Math.floor(hold.place * (frame.length - 1));
  }

  /** Cuts, if that is part of the blow. The caller kills. `both` cuts again, in the replay that follows. */
  hit(hold) {
    this.hits.push(hold);
    hold.exchangesBefore = this.exchanges.length;
    if (hold.blow === "both" && this.lastFrameId > 0)
      this.#replayCutAt = 1 + Math.floor(hold.replay * this.lastFrameId);
    if (hold.blow !== "kill") this.#cell.cut();
  }

  /** Lets the agent go on from where it was hit, if that is due. */
  release() {
    for (const { goesOnAlone, exchangesBefore, release } of this.hits)
      if (goesOnAlone || this.exchanges.slice(exchangesBefore).some(({ status }) => status)) release.resolve();
  }

  #wait(point, hasArrived = () => true) {
    const hold = this.#holds.find((each) => each.point === point && !each.isReached);
    if (hold) hold.isReached = hasArrived;
    return hold?.release.promise;
  }

  #deltas(type) {
    const frames = new Map(this.exchanges.flatMap(({ frames }) => frames.map((frame) => [idOf(frame), frame])));
    frames.delete(0);
    return [...frames.values()]
      .map(eventOf)
      .flatMap((event) => (type.test(event.type) && event.delta) || [])
      .join("");
  }
}
