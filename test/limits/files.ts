import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import { refusal, until } from "../support/client.ts";
import {
  asking,
  download,
  fileOf,
  inline,
  postFile,
  sourcesIn,
  startWithFiles,
  TYPES,
  upload,
} from "../support/files.ts";
import { threadObject } from "../support/relay.ts";
import { citing, saying } from "./cases.ts";
import { happens, waitCase } from "./wait-case.ts";

const WITH_FILES = { agent: { attachments: { store: true, types: TYPES } } };
const photo = (size) => fileOf("image/png", size);

/** `send` makes uploads that come to `size`, and returns the last. */
const refused = (limit, of, last, [status, code], send) => ({
  limit,
  of,
  last,
  within: { status: 201 },
  beyond: { status, code, limit, message: citing(limit, last) },
  attempt: async (size) => refusal(send((await startWithFiles({ limits: { [limit]: last } })).client, size)),
});

async function oneByOne(client, count) {
  for (let sent = 1; sent < count; sent++) await upload(client, photo(100));
  return postFile(client, photo(100));
}

const inTwo = (threadId) => async (client, size) => {
  await upload(client, photo(1000), threadId);
  return postFile(client, photo(size - 1000));
};

const sized = (of, wrap) => ({
  limit: "attachments.maxBytes",
  of,
  last: 300_000,
  within: { status: 201 },
  beyond: { status: 413, code: "too_large", message: saying("larger than 300 kB") },
  async attempt(size) {
    const { client } = await startWithFiles({ attachments: { maxBytes: 300_000 } });
    return refusal(postFile(client, { mimeType: "image/png", bytes: wrap(photo(size).bytes) }));
  },
});

export const FILE_CASES = [
  sized("an upload", (bytes) => bytes),
  sized("an upload of unknown length", (bytes) => ReadableStream.from([bytes])),
  refused("threadFiles", "a thread's files", 3, [413, "too_large"], oneByOne),
  refused("uploadsPerMinute", "an owner's uploads", 3, [429, "rate_limited"], oneByOne),
  refused("threadFileBytes", "a thread's files", 300_000, [413, "too_large"], inTwo("t")),
  refused("ownerFileBytes", "two threads' files", 300_000, [413, "too_large"], inTwo("other")),
  {
    limit: "inlineFileBytes",
    of: "the files in one request to the agent",
    last: 50_000,
    within: { sources: ["data", "data"] },
    beyond: { sources: ["url", "data"] },
    async attempt(size) {
      const { agent, client } = await startWithFiles({ limits: { inlineFileBytes: 50_000 } });
      await client.run({ messages: [asking("u", inline(photo(size - 20_000)), inline(photo(20_000)))] });
      return { sources: sourcesIn(agent.input.messages).map(({ type }) => type) };
    },
  },
  waitCase({ ...happens("fileUrlSeconds", "a file's URL"), ms: 3_600_000 }, async ({ start, pass }) => {
    const { url } = await upload((await start(WITH_FILES)).client, photo(100));
    pass();
    return { happened: (await download(url)) === 403 };
  }),
  waitCase(happens("unusedFileMs", "an upload that no message holds"), async ({ start, pass, clock }) => {
    const { client } = await start(WITH_FILES);
    await client.run();
    await upload(client, photo(100));
    pass();
    const thread = await threadObject(client);
    await clock.ring(thread);
    return { happened: (await thread.sql("SELECT id FROM files")).length === 0 };
  }),
  ...["uploadMs", "stallMs"].map((limit) =>
    waitCase(
      {
        limit,
        of: "an upload",
        within: { status: 201 },
        beyond: { status: 503, message: citing(limit, DEFAULT_LIMITS[limit]) },
      },
      async ({ start, pass, clock, settle }) => {
        const { client } = await start({ ...WITH_FILES, limits: limit === "uploadMs" ? { stallMs: 1e7 } : {} });
        const flags = { ready: false, answered: false };
        const pull = async (controller) => {
          await until(() => flags.ready);
          controller.enqueue(photo(100).bytes);
          controller.close();
        };
        const file = { mimeType: "image/png", bytes: new ReadableStream({ pull }) };
        const answering = refusal(postFile(client, file)).finally(() =>
          Object.assign(flags, { answered: true }),
        );
        await clock.waiting(DEFAULT_LIMITS[limit]);
        pass();
        await settle(() => flags.answered);
        flags.ready = true;
        return answering;
      },
    ),
  ),
];
