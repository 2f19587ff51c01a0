// What the agent says. A plan is its steps, `{event, whole}`, and the interrupts and tokens that it would end on.
import { call, patch, result, say, snapshot, state } from "../support/events.ts";
import { HIDDEN_KEY, INTERRUPT_LIFE_MS, LIMITS, PRIVATE, SECRETS } from "./vocabulary.ts";

const ASKS = [
  "nothing",
  "nothing",
  "frontend call",
  "payment",
  "gated frontend call",
  "payment under a used id",
  "several at once",
];

const PARTS = ["text", "reasoning", "server call", "state", "state patch", "subagents", "bulk"];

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
    const ask = run.ask ?? dice.deal("agent asks for", ASKS);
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
        expiresAt: dice.chance(0.7) ? new Date(Date.now() + INTERRUPT_LIFE_MS).toISOString() : undefined,
      }));
    return { steps: [...steps, ...calls.flat()], interrupts, tokens: 2 + dice.below(1000) };
  }

  #part() {
    const part = this.#dice.deal("agent sends", PARTS);
    if (part === "subagents") return this.#subagent();
    if (part === "bulk") return this.#bulk();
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

  /** A subagent that speaks, and may start one of its own meanwhile. */
  #subagent(parentSubagentRunId) {
    const dice = this.#dice;
    const subagentRunId = dice.id("subagent");
    const start = { type: "SUBAGENT_STARTED", subagentRunId, parentSubagentRunId, name: this.sentence() };
    const words = this.text().map(({ event, whole }) => ({ event: { ...event, subagentRunId }, whole }));
    const child = !parentSubagentRunId && dice.chance(0.5) ? this.#subagent(subagentRunId) : [];
    const end =
      dice.deal("subagent", ["finishes", "finishes", "fails"]) === "finishes"
        ? { type: "SUBAGENT_FINISHED", subagentRunId, result: this.sentence() }
        : { type: "SUBAGENT_ERROR", subagentRunId, message: this.sentence() };
    return [{ event: start }, ...words, ...child, { event: end }];
  }

  /** Fills the log but not the transcript. Now and then it is more than the whole log may hold. */
  #bulk() {
    const share = this.#dice.deal("bulk, as a share of the log", [0.02, 0.02, 0.1, 1.1]);
    return stepsOf([{ type: "CUSTOM", name: "bulk", value: " ".repeat(share * LIMITS.logBytes) }]);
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
