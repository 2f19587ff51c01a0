import { expect, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import { sleep, until } from "../support/client.ts";
import { delta, encode, finished, open, run, say, user } from "../support/events.ts";
import { ownerObject, threadObject } from "../support/relay.ts";
import { FINISHED, filler, OPENING, soundEnding } from "./cases.ts";
import { happens, timesOut, waitCase } from "./wait-case.ts";

const hasEnded = (client) => async () => (await client.thread()).run.status !== "running";

/** A run that has said something and is waiting for more. */
async function liveRun(start, config, events = OPENING) {
  const relay = await start(config);
  const answer = relay.agent.hold().send(events);
  onTestFinished(() => answer.end());
  const stream = await (await relay.client.start()).until(({ text }) => text !== "");
  return { ...relay, answer, stream };
}

async function storesLater(client, settle) {
  const isStored = async () => (await (await threadObject(client)).dump()).includes("Later.");
  await settle(isStored);
  return { happened: await isStored() };
}

const stalledRun = (bound, config) =>
  waitCase(bound, async ({ start, pass, settle }) => {
    const { client, answer, stream } = await liveRun(start, config);
    pass();
    await settle(hasEnded(client));
    answer.end(finished());
    return soundEnding(client, stream);
  });

const crashedRun = (bound, objectOf, observe) =>
  waitCase(bound, async ({ clock, start, pass, settle }) => {
    const relay = await liveRun(start);
    await relay.stream.hangUp();
    const thread = await threadObject(relay.client);
    await until(thread.alarm);
    await thread.crash();
    pass();
    await clock.ring(await objectOf(relay.client));
    await settle(() => observe(relay));
    return { happened: await observe(relay) };
  });

export const RUN_WAIT_CASES = [
  waitCase(timesOut("connectMs", "an agent's headers"), async ({ start, pass, settle }) => {
    const { agent, client } = await start();
    let isReady = false;
    agent.respond(async (input) => {
      await until(() => isReady);
      return new Response(encode(run(), input));
    });
    const stream = await client.start();
    await until(() => agent.input);
    pass();
    await settle(hasEnded(client));
    isReady = true;
    return (await stream.end()).last;
  }),
  stalledRun(timesOut("silenceMs", "an agent's next byte")),
  stalledRun(timesOut("runMs", "a run"), { limits: { silenceMs: 2 * DEFAULT_LIMITS.runMs } }),
  waitCase(
    { limit: "finishGraceMs", of: "more events", within: { text: "Kept.More." }, beyond: { text: "Kept." } },
    async ({ start, pass, settle }) => {
      const { client, answer, stream } = await liveRun(start, {}, [...OPENING, finished()]);
      pass();
      await settle(hasEnded(client));
      answer.end(say("m", "More."), finished());
      return { ...(await soundEnding(client, stream)), text: stream.text };
    },
  ),
  waitCase({ ...happens("flushMs", "a batch"), ms: 500 }, async ({ clock, start, pass, settle }) => {
    const { client, answer } = await liveRun(start, { limits: { flushMs: 500 } }, [
      open("m"),
      delta("m", "A."),
    ]);
    answer.send(delta("m", " Later."));
    await clock.waiting(500);
    pass();
    return storesLater(client, settle);
  }),

  waitCase(
    { ...happens("fixed", "a batch with no listener"), ms: 1000 },
    async ({ clock, start, pass, settle }) => {
      const { agent, client } = await start();
      const answer = agent.hold().send(say("m1", "First.")).send(say("m2", "Later."));
      onTestFinished(() => answer.end());
      await client.post({}, { Prefer: "respond-async" });
      await clock.waiting(1000);
      pass();
      return storesLater(client, settle);
    },
  ),
  waitCase(happens("heartbeatMs", "an idle stream"), async ({ start, pass, settle }) => {
    const { client } = await start();
    const stream = await (await client.listen({ follow: true })).until(({ comments }) => comments === 1);
    const reading = stream.end();
    pass();
    await settle(() => stream.comments > 1);
    await stream.hangUp().then(() => reading);
    return { happened: stream.comments > 1 };
  }),
  waitCase(happens("followMs", "a followed stream"), async ({ start, pass }) => {
    const { client } = await start();
    const following = (await client.listen({ follow: true })).end();
    pass();
    await client.run();
    await client.json("DELETE", client.threadPath());
    return { happened: (await following).events.length === 0 };
  }),
  waitCase(happens("stallMs", "a client that reads nothing"), async ({ start, pass }) => {
    const { client } = await start({ limits: { heartbeatMs: 5 } });
    const stalled = await client.post({ messages: [user("u", filler(2_000_000))] });
    await until(hasEnded(client));
    await sleep(50);
    pass();
    await sleep(50);
    const text = await stalled.text().catch(() => undefined);
    expect((await client.replay()).last).toMatchObject(FINISHED);
    return { happened: text === undefined };
  }),

  crashedRun(happens("alarmMs", "the end of a crashed run"), threadObject, ({ audit }) =>
    audit.some(({ code }) => code === "relay_restarted"),
  ),
  crashedRun(
    happens("reservationMs", "a crashed run's quota"),
    ownerObject,
    async ({ client }) => (await client.json("GET", "/v1/me")).usage.runsInProgress === 0,
  ),
  waitCase(happens("retentionMs", "an idle thread"), async ({ start, pass }) => {
    const { client, audit } = await start();
    await client.run();
    const thread = await threadObject(client);
    pass();
    await thread.fireAlarm();
    const happened = (await client.json("GET", `${client.agentPath}/threads`)).threads.length === 0;
    expect([(await thread.tables()).length === 0, (await thread.alarm()) === null]).toEqual([
      happened,
      happened,
    ]);
    expect(audit.some(({ type, cause }) => type === "erasure" && cause === "retention")).toBe(happened);
    return { happened };
  }),
];
