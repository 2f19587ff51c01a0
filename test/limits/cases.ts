// A case is `{limit, of, last, attempt, within, beyond}`. `attempt(size, settle)` tries one size on a new relay
// and returns what it saw, which must match `within` at `last`, and `beyond` at one more. `settle(condition)`
// waits for what only the larger size brings about, or gives it time to happen wrongly.
import { expect } from "vitest";
import { officialFold, refusal } from "../support/client.ts";
import { encode, finished, say, started, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

export const FINISHED = { type: "RUN_FINISHED" };

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const nested = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
/** Text that no rule of the guard holds back. */
export const filler = (length) => "".padEnd(length, "x, ");
export const saying = (text) => expect.stringContaining(text);
export const citing = (limit, value) => saying(`limits.${limit} (${value})`);

/** What `make` builds from as much filler as brings it to this length. */
export function padded(length, make, serialise = JSON.stringify) {
  return make(filler(length - serialise(make("")).length));
}

/** A configured limit: its setting, and the message that must cite it. */
export const configured = (limit, last, of) => ({
  limit,
  of,
  last,
  config: { limits: { [limit]: last } },
  message: citing(limit, last),
});

/** A bound that no setting changes. */
export const fixed = (of, last, message = saying(String(last))) => ({ limit: "fixed", of, last, message });

/** A request that is refused past the limit, with the thread and the agent left alone. */
export function requestCase({ config, message, ...bound }, [status, code], send) {
  async function attempt(size) {
    const { agent, client } = await startRelay(config);
    await client.run({ messages: [user("earlier")] });
    const before = await client.thread();
    const answer = await refusal(send(size, client, before));
    if (answer.status >= 400) expect([await client.thread(), agent.requests.length]).toEqual([before, 1]);
    return answer;
  }
  return { ...bound, attempt, within: { status: 200 }, beyond: { status, code, message } };
}

/** Checks a run that began with the message "Kept.", however it ended, and returns its terminal event. */
export async function soundEnding(client, stream) {
  const { events, types, last } = await stream.end();
  expect(types.filter((type) => type === "RUN_ERROR" || type === "RUN_FINISHED")).toEqual([last.type]);
  const { messages, state } = await officialFold(events);
  expect(await client.thread()).toMatchObject({ messages, state });
  expect(messages[0].content).toBe("Kept.");
  return last;
}

export const OPENING = [started(), ...say("kept", "Kept.")];

/** An answer that ends its run past the limit, keeping what came before. `make` gives the events after that. */
export function answerCase({ config, message, ...bound }, code, make) {
  async function attempt(size) {
    const { agent, client } = await startRelay(config);
    const items = [make(size)].flat(2);
    const answer = agent.hold().send(OPENING);
    for (const item of items) answer.send(item);
    answer.end(...(items.at(-1).type === "RUN_FINISHED" ? [] : [finished()]));
    const last = await soundEnding(client, await client.start());
    // A stock client sends back all that it was given, which must not be too much for a request.
    const { messages, state, interrupts } = await client.thread();
    const resume = interrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" }));
    agent.reply(started(), finished());
    expect((await client.run({ messages, state, resume })).last).toMatchObject(FINISHED);
    return last;
  }
  return { ...bound, attempt, within: FINISHED, beyond: { type: "RUN_ERROR", code, message } };
}

/** The bytes of events once the agent has put in the ids that it was given. */
export function bytesOf(...events) {
  return encode(events.flat(), { threadId: crypto.randomUUID(), runId: crypto.randomUUID() }).length;
}
