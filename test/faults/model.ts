// What the docs say that a thread holds. It shares no code with the relay.
import { HIDDEN_KEY, redact, TOOLS, WRITABLE_KEY } from "./vocabulary.ts";

/** Stands for the text of a result that the relay writes itself. */
export const RELAY_ERROR = "(the relay's error)";

export const restartedBy = (cause) => ({ status: "failed", code: "relay_restarted", cause });
export const CANCELLED = { status: "cancelled" };

/**
 * One life of a thread, from its first run to its erasure. An item is a message `{id, role, text}`, or a
 * call `{id, tool, text, result}`. While it streams, `whole` is the text that it would have in the end.
 */
export class Life {
  items = [];
  state = {};
  /** Those that have started, in that order. */
  runs = [];
  /** Those that wait, next first. */
  queue = [];
  /** Every run, in the order posted. */
  posted = [];
  /** `{id, upstreamId, call, expires}`, where `upstreamId` is missing if the relay raised it. */
  locks = [];
  spent = [];
  approvedInTurn = false;
  /** The agent's id for the thread, in `id` once it is known. A rewind starts another. */
  upstream = {};

  get latest() {
    return this.runs.at(-1);
  }

  get live() {
    return this.latest && !this.latest.ending ? this.latest : undefined;
  }

  /** The queued run that should start now, if any. */
  get next() {
    return this.live || this.locks.length > 0 || this.#awaitsResults ? undefined : this.queue[0];
  }

  /** Frontend calls hold the queue, unless the user has written since, or a queued transcript had them all. */
  get #awaitsResults() {
    const hasMovedOn = this.queue.some(({ queuedAfter }) => queuedAfter === this.latest);
    const sent = this.queue.flatMap(({ body }) => body.messages.flatMap(({ toolCalls = [] }) => toolCalls));
    return !hasMovedOn && this.pendingCalls.some(({ id }) => !sent.some((call) => call.id === id));
  }

  get userMessages() {
    return this.items.filter(({ role }) => role === "user");
  }

  /** Calls that the app has been shown and has yet to answer. */
  get pendingCalls() {
    return this.#unansweredInApp().filter(({ hidden }) => !hidden);
  }

  item(id) {
    return this.items.find((item) => item.id === id);
  }

  enqueue(run) {
    run.queuedAfter = this.live ? undefined : this.latest;
    // Its edit of the state replaces what its client saw, or an edit ahead of it, but nothing that a run wrote since.
    const states = [this.state, ...this.queue.flatMap(({ intent }) => intent.state ?? [])];
    run.replaces = states.map((state) => state[WRITABLE_KEY]);
    this.queue.push(run);
    this.posted.push(run);
  }

  startNext() {
    const run = this.queue.shift();
    const { user, state } = run.intent;
    this.begin(run, { user, state: run.replaces.includes(this.state[WRITABLE_KEY]) ? state : undefined });
  }

  takeBack(run) {
    this.queue.splice(this.queue.indexOf(run), 1);
    run.ending = CANCELLED;
  }

  /** Takes what admission should of a request, and notes on the run what the agent should be sent. */
  begin(run, { user, results = [], answers = [], rewindTo, state }) {
    const approved = answers.filter(({ decision }) => decision === "approved");
    const forAgent = answers.filter(({ lock }) => lock.upstreamId);
    const bringsNothing = !user && results.length + answers.length === 0;
    run.callsAgent = !bringsNothing && (approved.length === 0 || forAgent.length > 0);

    const last = this.items.at(-1);
    const moves = rewindTo && !(last.id === rewindTo && user.id === rewindTo && last.text === user.content);
    if (moves) this.upstream = {};
    if (rewindTo) this.items.length = this.items.indexOf(this.item(rewindTo));
    for (const { toolCallId, content } of results) this.item(toolCallId).result = content;
    if (run.callsAgent) for (const call of this.pendingCalls) call.result = RELAY_ERROR;
    for (const { lock, decision } of answers) {
      if (lock.upstreamId) continue;
      // Clients get it only now, after whatever the agent went on to say.
      if (decision === "approved")
        Object.assign(lock.call, { hidden: false, shownAt: this.items.length - 0.5 });
      else lock.call.result = RELAY_ERROR;
    }
    if (user) this.items.push({ id: user.id, role: "user", text: user.content });
    this.state = { ...this.state, ...state };
    this.approvedInTurn = approved.length > 0 || (this.approvedInTurn && !user);

    run.subagents = [];
    run.tokens = 0;
    run.upstream = this.upstream;
    run.answers = moves ? [] : forAgent;
    run.spentBefore = moves ? [] : this.spent.map(({ upstreamId }) => upstreamId);
    run.input = { messages: linesOf(this.items.flatMap(forProvider)), state: structuredClone(this.state) };
    this.spent.push(...this.locks.splice(0).map((lock) => ({ ...lock, runId: run.id })));
    this.runs.push(run);
    if (!this.posted.includes(run)) this.posted.push(run);
    if (!run.callsAgent) this.complete([]);
  }

  /** Folds one of the agent's events. `whole` is the full text of the item that it starts. */
  hear(event, whole) {
    const id = event.toolCallId ?? event.messageId;
    if (event.type === "TOOL_CALL_START") {
      const { inApp, gated } = TOOLS[event.toolCallName];
      this.items.push({ id, tool: event.toolCallName, text: "", whole, hidden: inApp && gated });
    } else if (event.type.startsWith("SUBAGENT_")) this.#hearSubagent(event);
    else if (event.type.endsWith("_START"))
      this.items.push({ id, role: event.role, text: "", whole, subagent: event.subagentRunId });
    else if (event.type.endsWith("_END")) this.item(id).whole = undefined;
    else if (event.type === "TOOL_CALL_RESULT") this.item(id).result = event.content;
    else if (event.type === "STATE_SNAPSHOT") this.state = structuredClone(event.snapshot);
    else if (event.type === "STATE_DELTA")
      for (const { path, value } of event.delta) this.state[path.slice(1)] = value;
    else if (event.type === "MESSAGES_SNAPSHOT") {
      // It restates the history in the agent's order, which clients then have too.
      for (const item of this.items) item.shownAt = undefined;
      const { id, role, content } = event.messages.at(-1);
      this.items.push({ id, role, text: content, hidden: true });
    } else if (typeof event.delta === "string") this.item(id).text += event.delta;
  }

  complete(interrupts) {
    const withheld = this.#unansweredInApp().filter(({ hidden }) => hidden);
    this.locks = [
      ...interrupts.map(({ id, toolCallId, expiresAt }) => ({
        upstreamId: id,
        call: this.item(toolCallId),
        expires: expiresAt !== undefined,
      })),
      ...withheld.map((call) => ({ call })),
    ];
    this.latest.ending =
      this.locks.length > 0
        ? { status: "interrupted", asks: this.locks.map(({ call }) => [call.tool, redact(call.text)]) }
        : { status: "completed", pending: this.pendingCalls.map(({ id }) => id) };
    this.latest.leadsOnTo = this.next ? [...this.queue] : [];
  }

  abandon(ending) {
    for (const call of this.#unansweredInApp()) call.result = RELAY_ERROR;
    // After a failure nothing is closed, since an end would claim to know how it went.
    if (ending === CANCELLED)
      for (const subagent of this.latest.subagents)
        if (subagent.status === "running") subagent.status = "failed";
    this.latest.ending = ending;
  }

  /** What clients should hold. */
  get shown() {
    const guard = (text) => text && redact(text);
    const items = this.items
      .map((item, index) => ({ ...item, shownAt: item.shownAt ?? index }))
      .filter(({ hidden }) => !hidden)
      .sort((left, right) => left.shownAt - right.shownAt)
      .map((item) => ({
        ...item,
        text: guard(item.whole ?? item.text),
        result: guard(item.result),
        atLeast: item.whole === undefined ? undefined : "",
      }));
    const { [HIDDEN_KEY]: _hidden, ...state } = this.state;
    return { messages: linesOf(items), state: JSON.parse(redact(JSON.stringify(state))) };
  }

  #hearSubagent({ type, subagentRunId: id, parentSubagentRunId: parent, name }) {
    const { subagents } = this.latest;
    if (type === "SUBAGENT_STARTED") subagents.push({ id, parent, name: redact(name), status: "running" });
    else subagents.find((known) => known.id === id).status = type === "SUBAGENT_ERROR" ? "failed" : "finished";
  }

  #unansweredInApp() {
    return this.items.filter(({ tool, result }) => TOOLS[tool]?.inApp && result === undefined);
  }
}

/** No provider takes half of some arguments, or an answer with nothing in it. */
function forProvider(item) {
  if (item.tool) return item.text.endsWith("}") ? item : { ...item, text: "{}" };
  return item.role === "assistant" && item.text === "" ? [] : item;
}

/** A transcript as `{id, kind, text}`. With `atLeast`, the text may stop anywhere after that much. */
function linesOf(items) {
  return items.flatMap(({ id, role, tool, text, result, atLeast, subagent }) => [
    {
      id,
      kind: tool ?? role,
      text,
      ...(subagent && { subagent }),
      ...(atLeast === undefined ? {} : { atLeast }),
    },
    ...(result === undefined ? [] : [{ id, kind: "result", text: result }]),
  ]);
}
