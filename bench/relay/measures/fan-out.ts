import { setTimeout as sleep } from "node:timers/promises";
import { Answer } from "../agent.ts";
import { lags, read, requireWhole } from "../client.ts";
import { megabytes, number, percentile, table, verdict } from "../figures.ts";
import { PARAGRAPH } from "../histories.ts";

const SUBSCRIBERS = 100;
const SECONDS = 40;
const PER_SECOND = 100;
/** More than the kernel's socket buffers take, or nobody would really stall. */
const BACKLOG_BYTES = 32e6;
const FLAT_BYTES = 5e6;

export async function fanOut(subjects) {
  // With a small young generation, resident memory follows what is live more than what is garbage.
  const relay = await subjects.relay({ v8Flags: ["--max-semi-space-size=2"] });
  const thread = await relay.newThread();
  const { cursor: beforeBacklog } = await thread.ask(Answer.of(1));
  const filler = { type: "CUSTOM", name: "filler", value: PARAGRAPH.repeat(200) };
  const { cursor } = await thread.ask(
    new Answer(Array(Math.ceil(BACKLOG_BYTES / filler.value.length)).fill(filler)),
  );

  const answer = Answer.of(SECONDS * PER_SECOND, PER_SECOND);
  const { promise: allJoined, resolve: begin } = Promise.withResolvers();
  answer.after = allJoined;
  thread.addQuestion();
  const readers = [read((await thread.post(answer)).response)];
  while (readers.length < SUBSCRIBERS - 1) readers.push(read(await thread.events(`?cursor=${cursor}`)));
  begin();

  // It joins halfway, once the backlog's garbage has gone, so that what it holds shows.
  const half = () => sleep(SECONDS * 500 - 200).then(relay.residentBytes);
  const before = await half();
  const stalled = await thread.events(`?cursor=${beforeBacklog}`);
  const after = await half();
  const streams = await Promise.all(readers);
  for (const stream of [...streams, await read(stalled)]) requireWhole(stream, answer);

  const all = streams.flatMap((stream) => lags(stream, answer));
  const [p99, growth] = [percentile(all, 0.99), after - before];
  table(
    `${SUBSCRIBERS} subscribers at ${PER_SECOND} tokens a second, one stalled ${megabytes(BACKLOG_BYTES)} behind`,
    ["The others' lag p50", "p99", "Resident memory before it joins", `${SECONDS / 2} s later`],
    [[`${number(percentile(all, 0.5))} ms`, `${number(p99)} ms`, megabytes(before), megabytes(after)]],
  );
  return [
    verdict(`Lag p99 among ${SUBSCRIBERS} subscribers`, "100 ms", `${number(p99)} ms`, p99 < 100),
    verdict(
      "Memory growth meanwhile",
      `flat: under ${megabytes(FLAT_BYTES)}`,
      megabytes(growth),
      growth < FLAT_BYTES,
    ),
  ];
}
