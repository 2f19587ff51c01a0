import { setTimeout as sleep } from "node:timers/promises";
import { EDITION_DEFAULTS } from "../../../src/config/editions.ts";
import { DEFAULT_LIMITS } from "../../../src/config/limits.ts";
import { Answer } from "../agent.ts";
import { read, Thread } from "../client.ts";
import { megabytes, table, verdict } from "../figures.ts";
import { fill, PARAGRAPH } from "../histories.ts";
import { eagerCollection, records, reply, toolResult } from "./size.ts";

const ISOLATE_BYTES = 128e6;
/** The heap past which workerd dies. Edition 2 must leave half of an isolate to its other threads. */
const HEAP_MB = { 1: 128, 2: 64 };
const PHOTO_BYTES = 2.5e6;
const FOLLOWERS = 1000;
const READERS = 40;
/** How near its limit each input comes. */
const NEAR = 0.9;

async function runAndCatchUp(thread, events) {
  await thread.ask(new Answer([...events, ...reply()]));
  await read(await thread.events());
}

/** Each is given a new thread and the edition's limits. Whatever it returns stays open until the end. */
const LOADS = {
  "A thread near `transcriptChars`, in messages of 5 kB": async (thread, { transcriptChars }) => {
    const text = PARAGRAPH.repeat(10);
    await fill(thread, 2 * Math.floor((NEAR * transcriptChars) / (text.length + 80) / 2), text);
    await runAndCatchUp(thread, []);
  },
  "A state near `stateChars`": (thread, { stateChars }) =>
    runAndCatchUp(thread, [{ type: "STATE_SNAPSHOT", snapshot: { payments: records(NEAR * stateChars) } }]),
  // Its quotes are escaped twice.
  "A tool result near `eventChars`": (thread, { eventChars }) =>
    runAndCatchUp(thread, toolResult(NEAR * NEAR * eventChars)),
  "A request near `requestBytes`": async (thread, { requestBytes }) => {
    await thread.ask(Answer.of(1));
    // A stock client resends what the relay has, and what it refused.
    for (let bytes = 0; bytes < NEAR * requestBytes; bytes += 10 * PARAGRAPH.length + 80)
      thread.messages.push({ id: crypto.randomUUID(), role: "assistant", content: PARAGRAPH.repeat(10) });
    await thread.ask(Answer.of(1));
  },
  [`A photo of ${megabytes(PHOTO_BYTES)}, and two more turns`]: async (thread) => {
    const value = Buffer.alloc(PHOTO_BYTES, "\xff\xd8\xff\xe0 a photo", "latin1").toString("base64");
    thread.addQuestion([{ type: "image", source: { type: "data", mimeType: "image/jpeg", value } }]);
    await thread.run(Answer.of(100));
    await thread.ask(Answer.of(100));
    await runAndCatchUp(thread, []);
  },
};

/** Each opens responses and reads none of them. */
const HOARDS = {
  [`${READERS} responses, unread, each a thread of 4 MB`]: async (thread) => {
    thread.addQuestion(PARAGRAPH.repeat(4e6 / PARAGRAPH.length));
    await thread.run(Answer.of(1));
    return { count: READERS, open: () => thread.get() };
  },
  [`${FOLLOWERS} idle followers, each of another thread`]: ({ subject, headers }) => ({
    count: FOLLOWERS,
    async open() {
      // Slowly enough that the runtime evicts the objects that refused.
      await sleep(40);
      return new Thread(subject, headers).events("?follow=true");
    },
  }),
};

async function hoard(relay, prepare) {
  const { count, open } = await prepare(await relay.newThread());
  const responses = [];
  const bytes = await relay.peakGrowth(async () => {
    for (let asked = 0; asked < count; asked++) {
      await open().then(
        (response) => responses.push(response.on("error", () => {})),
        (error) => {
          if (!error.message.startsWith("HTTP 429")) throw error;
        },
      );
    }
  });
  for (const response of responses) response.destroy();
  return bytes;
}

export async function memory(subjects) {
  const agentOptions = { attachments: { types: ["image/jpeg"] } };
  const measures = [
    ...Object.entries(LOADS).map(([name, load]) => [
      name,
      (relay, limits) => relay.peakGrowth(async () => load(await relay.newThread(), limits)),
    ]),
    ...Object.entries(HOARDS).map(([name, prepare]) => [name, (relay) => hoard(relay, prepare)]),
  ];
  const rows = [];
  for (const [name, measure] of measures) {
    const figures = [];
    for (const edition of [1, 2]) {
      const v8Flags = eagerCollection(HEAP_MB[edition]);
      const relay = await subjects.relay({ edition, agentOptions, v8Flags });
      figures.push(await measure(relay, { ...DEFAULT_LIMITS, ...EDITION_DEFAULTS[edition].limits }));
      console.error(`${name}, edition ${edition}: ${megabytes(figures.at(-1))}`);
      await subjects.stop();
    }
    rows.push({ name, figures });
  }
  table(
    "The rise in resident memory at each edition's limits",
    ["Load", "Edition 1", "Edition 2"],
    rows.map(({ name, figures }) => [name, ...figures.map(megabytes)]),
  );
  const most = Math.max(...rows.map(({ figures }) => figures[1]));
  return [
    verdict(
      "Memory at edition 2's limits",
      `under ${megabytes(ISOLATE_BYTES)}`,
      megabytes(most),
      most < ISOLATE_BYTES,
    ),
  ];
}
