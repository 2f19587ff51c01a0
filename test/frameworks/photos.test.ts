// Photos of a phone's size, from the official client through a real framework to its model.
import { randomBytes } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hexDigest } from "../../src/base/digest.ts";
import { openCell } from "./cell.ts";
import { FRAMEWORKS } from "./frameworks.ts";
import { startStack } from "./stack.ts";

const KEYS = process.env.ALL_FRAMEWORKS ? Object.keys(FRAMEWORKS) : ["langgraph", "tanstack"];
const SIDE = 1000;

function chunk(type, data) {
  const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
  bytes.writeUInt32BE(data.length);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

/** A valid PNG of noise, 3 MB, as base64. */
function photo() {
  const header = Buffer.from([0, 0, SIDE >> 8, SIDE & 255, 0, 0, SIDE >> 8, SIDE & 255, 8, 2, 0, 0, 0]);
  const rows = Array.from({ length: SIDE }, () => Buffer.concat([Buffer.alloc(1), randomBytes(3 * SIDE)]));
  return Buffer.concat([
    Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(Buffer.concat(rows), { level: 0 })),
    chunk("IEND", Buffer.alloc(0)),
  ]).toString("base64");
}

/** What a provider or a browser makes of base64 or of one of this relay's URLs, as a hash that a failure can print. */
async function opened(image, { url }) {
  if (!image.startsWith(`${url}/`)) return hexDigest(image);
  return hexDigest(Buffer.from(await (await fetch(image)).arrayBuffer()).toString("base64"));
}

describe.for(KEYS)("%s:", (key) => {
  const closers = [];
  let stack = null;
  beforeAll(async () => {
    stack = await startStack(key, (close) => closers.push(close));
  });
  afterAll(() => Promise.all(closers.map((close) => close())));

  test.for(["inline", "url"])("two photos reach the model %s, in later turns too", async (deliver) => {
    await stack.configure({ attachments: { types: ["image/*"], deliver } });
    const cell = openCell(stack, FRAMEWORKS[key]);
    const chat = await cell.chat();
    const photos = [photo(), photo()];
    for (const value of photos)
      await chat.say("Look", { type: "image", source: { type: "data", value, mimeType: "image/png" } });
    await chat.say("Thanks");

    const all = (images) => Promise.all(images.map((image) => opened(image, stack.relay)));
    const sent = cell.lastPrompt().messages.flatMap(({ images }) => images);
    expect(await all(sent), "the images sent to the model").toEqual(photos.map(hexDigest));
    expect(sent.map((image) => image.startsWith("http"))).toEqual(photos.map(() => deliver === "url"));
    for (const { stock } of [chat, await chat.reload()]) {
      const shown = stock.messages.flatMap(({ content }) => content?.[1]?.source?.value ?? []);
      expect(await all(shown), "the images on screen").toEqual(photos.map(hexDigest));
      expect(JSON.stringify([stock.messages, stock.state]).length).toBeLessThan(10_000);
    }
  });
});
