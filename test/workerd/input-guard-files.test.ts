import { expect, it } from "vitest";
import { refusal } from "../support/client.ts";
import { user } from "../support/events.ts";
import {
  asking,
  download,
  fileOf,
  inline,
  postFile,
  sourcesIn,
  startWithFiles,
  TYPES,
  textFile,
  upload,
} from "../support/files.ts";
import { CARD, guarded, HIDDEN, REJECT, rewind, send } from "../support/input-guard.ts";
import { threadObject } from "../support/relay.ts";

const CHUNK_BYTES = 192 * 1024;
const attachments = { store: true, types: [...TYPES, "application/vnd.ms-excel"] };
const rows = (length) => "".padEnd(length, "Ada,Lovelace\r\n");
const utf16 = (text) => new Uint8Array(Uint16Array.from(`\uFEFF${text}`, (char) => char.charCodeAt(0)).buffer);

const FILES = {
  "a short list": textFile("text/csv", `Ada,${CARD}`),
  "a list with the number across two chunks": textFile(
    "text/csv",
    `${rows(CHUNK_BYTES - 16)},${CARD},${rows(9000)}`,
  ),
  "a list as Windows labels it": textFile("application/vnd.ms-excel", `${rows(9000)},${CARD}\r\n`),
  "a list in Windows-1252, with no-break spaces": {
    mimeType: "text/csv",
    bytes: Uint8Array.from(`Zoë;${CARD.replaceAll(" ", "\xa0")}`, (char) => char.charCodeAt(0)),
  },
  "a list in UTF-16": { mimeType: "text/csv", bytes: utf16(`Ada\t${CARD}\r\n`) },
};

it.each(Object.keys(FILES))("guard.input keeps a card out of %s, uploaded or inline", async (name) => {
  const { agent, client, expectNoCard } = await guarded({ agent: { attachments } });
  const line = new TextDecoder().decode(FILES[name].bytes).split(/4\0?1/)[0].split("\n").length;
  expect(await refusal(postFile(client, FILES[name]))).toMatchObject({
    status: 400,
    rules: ["cards"],
    message: expect.stringContaining(`line ${line},`),
  });
  const stock = client.httpAgent();
  await send(stock, asking("u1", inline(FILES[name], "cards.csv")));
  const noted = asking("u1", {
    type: "text",
    text: `[cards.csv was not attached: it holds ${HIDDEN}, first on line ${line}.]`,
  });
  expect([stock.messages[0], agent.input.messages[0]]).toEqual([noted, noted]);
  await upload(client, fileOf("image/png", 100));
  expect(await (await threadObject(client)).sql("SELECT length(body) AS bytes FROM file_chunks")).toEqual([
    { bytes: 100 },
  ]);
  await expectNoCard();
});

it("guard.input passes a clean file whole, and reads one that an edit puts in its place", async () => {
  const { client } = await guarded({ agent: { attachments, guard: REJECT } });
  for (const file of [textFile("text/csv", rows(2 * CHUNK_BYTES + 5)), fileOf("image/png", 2 * CHUNK_BYTES)])
    expect(await download((await upload(client, file)).url)).toBe(file.bytes.toBase64());
  await client.run({ messages: [asking("u1", inline(textFile("text/csv", "Ada"), "a.csv"))] });
  const edit = { messages: [asking("u1", inline(FILES["a short list"], "a.csv"))], ...rewind("u1") };
  expect(await refusal(client.post(edit))).toMatchObject({
    status: 400,
    message: expect.stringMatching(/cards.*line 1 of its file/),
  });
});

it.each(["\n", "\r\n", "\t", ","])("guard.input joins no cells of a file across %j", async (gap) => {
  const { client } = await guarded({ agent: { attachments } });
  const file = textFile("text/csv", `debit${gap}${CARD.replaceAll(" ", gap)}`);
  expect(await download((await upload(client, file)).url)).toBe(file.bytes.toBase64());
});

it("beforeRun can fetch a new message's photo", async () => {
  const seen = [];
  const beforeRun = async (_, { messages }) => {
    for (const { value } of sourcesIn(messages)) seen.push(await download(value));
  };
  const { client } = await startWithFiles({ beforeRun });
  const photo = fileOf();
  await client.run({ messages: [asking("u1", inline(photo)), user("u2")] });
  expect(seen).toEqual([photo.bytes.toBase64()]);
});
