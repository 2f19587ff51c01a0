import { onTestFinished } from "vitest";
import { Stream, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { call, finished, run, started, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";
import { bytesOf, FINISHED, filler, fixed, requestCase, saying, times } from "./cases.ts";
import { NOON, waitCase } from "./wait-case.ts";

const IDEA = { title: "Lisbon", message: "Show me Lisbon." };
const offer = (...suggestions) => call("s", "copilotkitSuggest", JSON.stringify({ suggestions }));

export function postSuggestion(client, messages = [], asked = "Suggest.") {
  const body = { threadId: "spare", runId: "r", messages: [...messages, user("spare", asked)] };
  return client.request("POST", "/copilotkit/agent/default/suggest", { body });
}

const suggest = async (...request) => (await Stream.of(postSuggestion(...request))).end();

const fails = (of, last, code, make) => ({
  ...fixed(of, last),
  async attempt(size) {
    const { agent, client } = await startRelay();
    agent.reply(make(size));
    return (await suggest(client)).last;
  },
  within: FINISHED,
  beyond: { code, message: saying(String(last)) },
});

/** A bound past which the surplus is left out. `kept` says how much of `size` got through. */
const cuts = (of, last, kept) => ({
  ...fixed(of, last),
  attempt: async (size) => ({ lost: size - (await kept(size, await startRelay())) }),
  within: { lost: 0 },
  beyond: { lost: 1 },
});

async function quoted({ agent, client }, messages) {
  await suggest(client, messages);
  return JSON.parse(agent.input.messages[0].content.split("\n").at(-1));
}

export const SUGGESTION_CASES = [
  ...Object.entries({ title: 256, message: 4096 }).map(([field, last]) =>
    fails(`a suggestion's ${field}`, last, "upstream_invalid", (size) =>
      run(offer({ ...IDEA, [field]: filler(size) })),
    ),
  ),
  fails("an answer with suggestions", 8 * 1024 * 1024, "limit_exceeded", (size) => {
    const events = run(offer(IDEA));
    const comments = `:${"x".repeat(1022)}\n`.repeat(8191);
    return [...events, comments, `:${"x".repeat(size - bytesOf(events, comments) - 2)}\n`];
  }),
  waitCase(
    {
      limit: "fixed",
      of: "the wait for suggestions",
      ms: 25_000,
      within: FINISHED,
      beyond: { code: "upstream_timeout", message: saying("25000") },
    },
    async ({ clock, start, pass, settle }) => {
      const { agent, client } = await start();
      const answer = agent.hold().send(started());
      onTestFinished(() => answer.end());
      const suggesting = suggest(client);
      await clock.waiting(25_000);
      await until(() => agent.input);
      pass();
      await settle(() => answer.hungUp);
      answer.end(offer(IDEA), finished());
      return (await suggesting).last;
    },
  ),
  requestCase(
    {
      ...fixed("an app's instructions", 32 * 1024),
      config: { agent: { suggestions: { clientInstructions: true } } },
    },
    [413, "too_large"],
    (size, client) => postSuggestion(client, [], filler(size)),
  ),
  cuts("suggestions asked for", 10, async (size, { agent, client }) => {
    agent.reply(run(offer(...times(size, () => IDEA))));
    const stream = await suggest(client, [], `at least 1 and at most ${size}`);
    return JSON.parse(stream.ofType("TOOL_CALL_ARGS")[0].delta).suggestions.length;
  }),
  cuts("messages quoted for suggestions", 20, async (size, relay) => {
    return (
      await quoted(
        relay,
        times(size, (n) => user(`u${n}`)),
      )
    ).length;
  }),
  cuts("a message quoted for suggestions", 4096, async (size, relay) => {
    return (await quoted(relay, [user("u", filler(size))]))[0].text.length;
  }),
  {
    ...fixed("threads searched for a suggestion's source", 5),
    async attempt(size) {
      const clock = await stopClock(NOON);
      const relay = await startRelay();
      for (let index = 0; index < size; index++) {
        clock.set(index);
        await relay.client.run({ threadId: `t${index}`, messages: [user(`u${index}`)] });
      }
      return { roles: (await quoted(relay, [user("u0")])).map(({ role }) => role) };
    },
    within: { roles: ["user", "assistant"] },
    beyond: { roles: ["user"] },
  },
];
