import { EventSchemas, RunAgentInputSchema } from "@ag-ui/core/schemas";
import * as fc from "fast-check";
import { expect } from "vitest";
import { officialFold } from "../support/client.ts";
import { encode, user } from "../support/events.ts";
import { cut } from "../support/markdown-documents.ts";
import { mutateUnits, mutations } from "./mutations.ts";

const INTERNAL_ERROR =
  /Cannot (read|set|convert|use|destructure)|is not (a function|iterable|defined)|call stack|internal error/;
const utf8 = (text) => new TextEncoder().encode(text);
const INSERTIONS = [
  "\n",
  "\n\n",
  "\r",
  "\r\n",
  ":",
  "data:",
  "data: [DONE]\n\n",
  "\ufeff",
  "\0",
  '"',
  "\\",
].map(utf8);

/** What the network does to an answer: it always cuts it anew, and now and then damages it. */
export const wire = fc.record({
  damage: fc.oneof({ arbitrary: fc.constant([]), weight: 3 }, mutations(2)),
  lineEnd: fc.constantFrom("\n", "\n", "\r\n", "\r"),
  sizes: fc
    .array(fc.integer({ min: 1, max: 700 }), { minLength: 1, maxLength: 5 })
    .map((sizes) => [...sizes, 300]),
});

/** Queues an answer, and returns a way to read the bytes that were sent. */
export function answerOver({ damage, lineEnd, sizes }, agent, events) {
  let bytes = null;
  agent.respond((input) => {
    const text = encode(events, { threadId: "t", runId: "r", ...input }).replaceAll("\n", lineEnd);
    bytes = Uint8Array.from(mutateUnits(utf8(text), damage, INSERTIONS));
    return new Response(ReadableStream.from(cut(bytes, sizes)), {
      headers: { "Content-Type": "text/event-stream" },
    });
  });
  return () => bytes;
}

/** The JSON of each frame, read apart from the relay's parser. Undefined stands for one that is not JSON. */
export function framesIn(bytes) {
  const blocks = new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n").split("\n\n");
  const dataOf = (block) =>
    block
      .split("\n")
      .filter((line) => /^data(:|$)/.test(line))
      .map((line) => line.slice("data:".length))
      .join("\n");
  return blocks
    .map(dataOf)
    .filter((data) => !["", "[DONE]"].includes(data.trim()))
    .map((data) => {
      try {
        return JSON.parse(data);
      } catch {
        return undefined;
      }
    });
}

/**
 * What must hold whatever the agent sent. `streams` are all of the thread's runs so far. Returns what the official
 * client makes of them.
 */
export async function expectSound({ client, audit }, streams) {
  for (const { events, types, last } of streams) {
    for (const event of events) EventSchemas.parse(event);
    expect(types.filter((type) => /^RUN_/.test(type))).toEqual(["RUN_STARTED", last.type]);
    expect(last.message ?? "").not.toMatch(INTERNAL_ERROR);
  }
  expect(audit.filter(({ type }) => type === "fault")).toEqual([]);

  let folded = {};
  for (const { events } of streams) folded = await officialFold(events, folded);
  const { messages, state, run } = await client.thread();
  expect({ messages, state }).toEqual(folded);
  expect(run.status === "failed").toBe(streams.at(-1).last.type === "RUN_ERROR");
  expect(await officialFold((await client.replay()).events)).toEqual(folded);
  return folded;
}

/** A stock client that holds this transcript can take another turn, and the agent gets valid input for it. */
export async function expectUsable(relay, streams, ending, typed = [user("u3")]) {
  const { agent, client } = relay;
  const { messages, state } = await expectSound(relay, streams);
  const interrupts = streams.at(-1).last.outcome?.interrupts ?? [];
  const resume = interrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" }));
  for (const _ of [...resume, ending]) agent.respond((input) => new Response(encode(ending, input)));
  const next = await client.run({ messages: [...messages, ...typed], state, resume });
  expect(next.last.type).toBe("RUN_FINISHED");
  if ("messages" in agent.input) RunAgentInputSchema.parse(agent.input);
  await officialFold(next.events, { messages, state });
}
