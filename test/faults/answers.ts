// What the agent says. A plan is its steps, `{event, whole}`, and the interrupts that it would end on.
import { call, patch, result, say, snapshot, state } from "../support/events.ts";
import { HIDDEN_KEY, PRIVATE, SECRETS } from "./vocabulary.ts";

const ASKS = [
  "nothing",
  "nothing",
  "frontend call",
  "payment",
  "gated frontend call",
  "payment under a used id",
  "several at once",
];

const stepsOf = (events, whole) => events.map((event) => ({ event, whole }));

export class Author {
  #dice;
  #tag;

  constructor(dice, thread) {
    this.#dice = dice;
    this.#tag = thread.user.tag;
  }

  sentence() {
    return `For ${this.#tag}, the key is ${this.#dice.pick(SECRETS).text} and that is all!`;
  }

  text(role = "assistant") {
    const whole = `${this.sentence()} ${this.sentence()}`;
    const events = say(this.#dice.id("message"), ...this.#dice.split(whole));
    if (role === "assistant") return stepsOf(events, whole);
    const asReasoning = (event) => ({
      ...event,
      type: event.type.replace("TEXT", "REASONING"),
      ...(event.role ? { role } : {}),
    });
    return stepsOf(events.map(asReasoning), whole);
  }

  call(tool) {
    const whole = JSON.stringify({ note: this.sentence() });
    return stepsOf(call(this.#dice.id("call"), tool, ...this.#dice.split(whole)), whole);
  }

  plan(life, run) {
    const dice = this.#dice;
    const settled = run.answers.filter(({ lock }) => life.items.includes(lock.call));
    const steps = [
      ...(dice.chance(0.3) && life.items.every(({ whole }) => whole === undefined)
        ? this.#restatement(run)
        : []),
      ...stepsOf(settled.map(({ lock }) => result(lock.call.id, this.sentence()))),
      ...Array.from({ length: 1 + dice.below(3) }).flatMap(() => this.#part()),
    ];
    const ask = dice.deal("agent asks for", ASKS);
    const tools = {
      "frontend call": ["set_theme"],
      payment: ["pay"],
      "gated frontend call": ["transfer"],
      "payment under a used id": ["pay"],
      "several at once": [dice.pick(["pay", "set_theme"]), dice.pick(["pay", "transfer"]), "transfer"],
    };
    const calls = (tools[ask] ?? []).map((tool) => this.call(tool));
    const interrupts = calls
      .map(([{ event }]) => event)
      .filter(({ toolCallName }) => toolCallName === "pay")
      .map(({ toolCallId }) => ({
        id: ask === "payment under a used id" ? "again" : dice.id("interrupt"),
        reason: "tool_call",
        message: this.sentence(),
        toolCallId,
      }));
    return { steps: [...steps, ...calls.flat()], interrupts };
  }

  #part() {
    const part = this.#dice.deal("agent sends", ["text", "reasoning", "server call", "state", "state patch"]);
    if (part === "text") return this.text();
    if (part === "reasoning") return [...this.text("reasoning"), ...this.text()];
    if (part === "state") return stepsOf([state({ note: this.sentence(), [HIDDEN_KEY]: PRIVATE })]);
    if (part === "state patch") {
      const add = (key, value) => ({ op: "add", path: `/${key}`, value });
      return stepsOf([patch(add("latest", this.sentence()), add(HIDDEN_KEY, this.#dice.id(PRIVATE)))]);
    }
    const steps = this.call("search");
    return [...steps, ...stepsOf([result(steps[0].event.toolCallId, this.sentence())])];
  }

  /** The history as the agent got it, with the user's words changed and a prompt of its own added. */
  #restatement(run) {
    const history = run.request.input.messages.map((message) =>
      message.role === "user" ? { ...message, content: PRIVATE } : message,
    );
    this.#dice.count("agent sends: history");
    return stepsOf([snapshot(...history, { id: this.#dice.id("prompt"), role: "system", content: PRIVATE })]);
  }
}
