import { createHash, randomBytes } from "node:crypto";
import { RelayAgent } from "../../../src/client/index.ts";
import { Files } from "../../../src/client/sender/index.ts";
import { Answer, message } from "../agent.ts";
import { read } from "../client.ts";
import { megabytes, number, table, verdict } from "../figures.ts";
import { ISOLATE_MB, limitedRelay } from "../isolate.ts";

const PHOTO = { type: "image/jpeg", head: "\xff\xd8\xff\xe0", bytes: 3e6 };
const PDF = { type: "application/pdf", head: "%PDF-1.7\n", bytes: 20e6 };
const FILES = [...new Array(20).fill(PHOTO), PDF];
const MOST_BYTES = 100_000;
/** V8 lets garbage fill whatever heap it has, so a small one shows how much is really held. */
const SMALL_HEAP_MB = 32;

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const sourcesIn = (messages) => messages.flatMap(({ content }) => content?.[1]?.source ?? []);

async function hashesOf(messages) {
  const hashes = [];
  for (const { type, value } of sourcesIn(messages))
    hashes.push(sha256(type === "data" ? Buffer.from(value, "base64") : await (await fetch(value)).bytes()));
  return hashes.join();
}

/** Ends in a snapshot of all that it was sent, files included, as graph frameworks do. */
function echoingAnswer(onInput) {
  return {
    play(input, response) {
      onInput(input);
      const id = crypto.randomUUID();
      const messages = [...input.messages, { id, role: "assistant", content: "Seen." }];
      return new Answer([...message(id, ["Seen."]), { type: "MESSAGES_SNAPSHOT", messages }]).play(
        input,
        response,
      );
    },
  };
}

async function converse(subjects, deliver, heapMb) {
  const attachments = { types: [PHOTO.type, PDF.type], deliver };
  const v8Flags = [
    `--max-old-space-size=${heapMb}`,
    ...(heapMb < ISOLATE_MB ? ["--max-semi-space-size=1"] : []),
  ];
  const relay = await limitedRelay(subjects, { v8Flags, agentOptions: { attachments } });
  const thread = await relay.newThread();
  const seen = { requestBytes: 0, input: undefined };
  const agent = new RelayAgent({
    url: relay.runUrl,
    threadId: thread.id,
    headers: thread.headers,
    fetch(url, init) {
      if (typeof init.body === "string") seen.requestBytes = Buffer.byteLength(init.body);
      return fetch(url, init);
    },
  });
  async function say(...parts) {
    const id = crypto.randomUUID();
    relay.agent.expect(
      id,
      echoingAnswer((input) => Object.assign(seen, { input })),
    );
    agent.addMessage({ id, role: "user", content: [{ type: "text", text: "What is this?" }, ...parts] });
    await agent.runAgent();
    if (agent.messages.at(-1).content !== "Seen.") throw new Error(`A turn got no answer. ${relay.log()}`);
  }

  const hashes = [];
  let cpuMs = 0;
  const growth = await relay.peakGrowth(async () => {
    for (const { type, head, bytes } of FILES) {
      const file = randomBytes(bytes);
      file.write(head, "latin1");
      hashes.push(sha256(file));
      await say(await new Files(agent).upload(new Blob([file], { type })));
    }
    const before = relay.cpuMs();
    await say();
    cpuMs = relay.cpuMs() - before;
  });
  for (const [who, { messages }] of Object.entries({ agent: seen.input, client: agent }))
    if ((await hashesOf(messages)) !== hashes.join()) throw new Error(`The ${who} lacks a file.`);
  const inline = sourcesIn(seen.input.messages).filter(({ type }) => type === "data").length;
  const { bytes: catchUpBytes } = await read(await thread.events());
  return { deliver, heapMb, requestBytes: seen.requestBytes, catchUpBytes, inline, cpuMs, growth };
}

export async function files(subjects) {
  const results = [
    await converse(subjects, "inline", ISOLATE_MB),
    await converse(subjects, "inline", SMALL_HEAP_MB),
    await converse(subjects, "url", ISOLATE_MB),
  ];
  const kB = (bytes) => `${number(bytes / 1000)} kB`;
  table(
    "A text turn after twenty 3 MB photos and a 20 MB PDF",
    [
      "deliver",
      "Heap",
      "Request",
      "Catch-up",
      "Files sent inline",
      "CPU",
      "Peak memory growth, over all turns",
    ],
    results.map(({ deliver, heapMb, requestBytes, catchUpBytes, inline, cpuMs, growth }) => [
      deliver,
      `${heapMb} MB`,
      kB(requestBytes),
      kB(catchUpBytes),
      inline,
      `${cpuMs} ms`,
      megabytes(growth),
    ]),
  );
  const most = Math.max(...results.flatMap(({ requestBytes, catchUpBytes }) => [requestBytes, catchUpBytes]));
  return [verdict("Request and catch-up, after 80 MB of files", kB(MOST_BYTES), kB(most), most < MOST_BYTES)];
}
