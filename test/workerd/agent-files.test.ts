import { describe, expect, it } from "vitest";
import { stopClock } from "../support/clock.ts";
import { assistant, call, encode, result, run, say, snapshot, state, user } from "../support/events.ts";
import {
  asking,
  base64,
  download,
  fileCount,
  fileOf,
  inline,
  sourcesIn,
  startWithFiles,
  textBytes,
  textFile,
} from "../support/files.ts";
import { sse } from "../support/scripted-agent.ts";

describe("the agent", () => {
  it("gets URLs that last the run with deliver: url", async () => {
    const clock = await stopClock();
    const { agent, client } = await startWithFiles({ attachments: { deliver: "url" } });
    const photo = fileOf();
    await client.run({ messages: [asking("u1", inline(photo))] });
    const [source] = sourcesIn(agent.input.messages);
    clock.set(3_600_000);
    expect([source.type, source.mimeType, await download(source.value)]).toEqual([
      "url",
      "image/png",
      base64(photo),
    ]);
  });

  it("has its request signed by a hook that reads the whole body", async () => {
    const headers =
      () =>
      ({ body }) => ({ "X-Length": String(body.length) });
    const { agent, client } = await startWithFiles({ agent: { headers } });
    await client.run({ messages: [asking("u1", inline(fileOf()))] });
    expect(agent.requests[0].headers["x-length"]).toBe(String(agent.requests[0].body.length));
  });

  const dataUrl = ({ value, mimeType }) => `data:${mimeType};base64,${value}`;
  const ECHOES = {
    "as it came": [(part) => part],
    "as a data URL": [({ type, source }) => ({ type, source: { type: "url", value: dataUrl(source) } })],
    "as a 0.x part": [({ source }) => ({ type: "binary", mimeType: source.mimeType, data: source.value })],
    "with .NET's and PHP's escapes": [
      (part) => part,
      (text) => text.replaceAll("+", "\\u002B").replaceAll("/", "\\/"),
    ],
    "as other bytes": [() => inline(fileOf("image/png", 200_000))],
  };
  it.each(Object.keys(ECHOES))(
    "may echo files %s, past eventChars, and no second copy is stored",
    async (how) => {
      const [echo, rewrite = (text) => text] = ECHOES[how];
      const { agent, client } = await startWithFiles({ limits: { eventChars: 50_000 } });
      const photos = [fileOf("image/png", 100_000), fileOf("image/jpeg", 20_001)];
      for (const [turn, photo] of photos.entries()) {
        agent.respond((input) => {
          const messages = input.messages.map((message) =>
            message.role === "user"
              ? { ...message, content: [message.content[0], echo(message.content[1])] }
              : message,
          );
          const events = run(
            state({ step: turn, messages: input.messages }),
            snapshot(...messages, assistant(`a${turn}`, "Seen.")),
          );
          const bytes = new TextEncoder().encode(rewrite(encode(events, input)));
          const chunks = Array.from({ length: Math.ceil(bytes.length / 997) }, (_, at) =>
            bytes.slice(at * 997, (at + 1) * 997),
          );
          return new Response(ReadableStream.from(chunks), {
            headers: { "Content-Type": "text/event-stream" },
          });
        });
        expect((await client.run({ messages: [asking(`u${turn}`, inline(photo))] })).last.type).toBe(
          "RUN_FINISHED",
        );
      }
      const { messages } = await client.thread();
      expect(messages.map(({ id }) => id)).toEqual(["u0", "a0", "u1", "a1"]);
      expect(await Promise.all(sourcesIn(messages).map(({ value }) => download(value)))).toEqual(
        photos.map(base64),
      );
      expect([await fileCount(client), (await textBytes(client)) < 20_000]).toEqual([2, true]);
    },
  );

  it.each(["inline", "url"])(
    "has the picture in its result stored once, and gets it back %s",
    async (deliver) => {
      const { agent, client } = await startWithFiles({ attachments: { deliver, types: [] } });
      const chart = fileOf("image/png", 300_000);
      agent.reply(run(call("c", "draw", "{}"), result("c", [inline(chart)]), say("a1", "Drawn.")));
      const [shown] = (await client.run({ messages: [user("u1")] })).ofType("TOOL_CALL_RESULT");
      expect(await download(shown.content[0].source.value)).toBe(base64(chart));
      agent.respond((input) => sse(run(snapshot(...input.messages, assistant("a2", "Again."))), input));
      await client.run({ messages: [user("u2")] });
      const [{ type, value }] = sourcesIn(agent.input.messages);
      expect(type === "url" ? await download(value) : value).toBe(base64(chart));
      expect(await download(sourcesIn((await client.thread()).messages)[0].value)).toBe(base64(chart));
      expect([await fileCount(client), (await textBytes(client)) < 20_000]).toEqual([1, true]);
    },
  );

  it("may show the user's own picture in an activity, which keeps its bytes", async () => {
    const { agent, client } = await startWithFiles();
    const part = inline(fileOf("image/png", 9000));
    const content = { data: part.source.value, source: { value: part.source.value } };
    const activity = { id: "x", role: "activity", activityType: "preview", content };
    agent.respond((input) => sse(run(snapshot(...input.messages, activity)), input));
    await client.run({ messages: [asking("u1", part)] });
    expect((await client.thread()).messages.at(-1)).toEqual(activity);
  });

  it("cannot get a file past the guard by making it large, or by naming one that is not there", async () => {
    const { agent, client } = await startWithFiles({
      agent: { guard: { mediaTypes: ["image/png", "text/plain"] } },
    });
    const secret = "4111 1111 1111 1111";
    const absent = {
      type: "image",
      source: { type: "url", mimeType: "image/png", value: `relay-file:${"0".repeat(64)}` },
    };
    const parts = [
      inline(fileOf("image/jpeg")),
      absent,
      inline(textFile("text/plain", `Card ${secret}. `.repeat(1000))),
    ];
    agent.reply(run(call("c", "read", "{}"), result("c", parts)));
    const [{ content }] = (await client.run({ messages: [user("u1")] })).ofType("TOOL_CALL_RESULT");
    expect(content.map(({ type }) => type)).toEqual(["text", "text", "document"]);
    expect(atob(content[2].source.value)).not.toContain(secret);
  });
});
