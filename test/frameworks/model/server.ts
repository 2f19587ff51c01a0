import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { listen } from "../../../examples/demo/listen.ts";
import { PROVIDERS } from "./providers.ts";
import { refusalOf } from "./refusal.ts";
import { PAUSE_SECONDS, replyTo, tagIn } from "./replies.ts";

const newId = () => crypto.randomUUID().slice(-12);

/** A model on loopback that is as strict about history as a provider. `prompts` holds all that it was sent. */
export async function startModel() {
  const model = {
    prompts: [],
    /** Set it to hold a reply: before it starts, and then halfway through each `part`, its text or a call's arguments. */
    gate: async (_tag, _part) => {},
  };
  const server = await listen(async (request, response) => {
    const provider = PROVIDERS.find(({ path }) => path.test(request.url.split("?")[0]));
    if (!provider) return void response.writeHead(404).end();
    const prompt = provider.read(await json(request));
    const refused = refusalOf(prompt.messages);
    const { text, calls, pauses, fails } = replyTo(prompt);
    const tag = tagIn(JSON.stringify(prompt.messages));
    const pause = Promise.withResolvers();
    const record = { ...prompt, tag, refused, callsMade: calls.length, hungUp: false, endPause: pause.resolve };
    model.prompts.push(record);
    response.on("close", () => {
      record.hungUp = !response.writableEnded;
      pause.resolve();
    });
    if (refused || fails) {
      const message = refused ? `Invalid history: ${refused}` : "The model was asked to fail";
      const error = { type: "invalid_request_error", code: 400, message };
      response.writeHead(400, { "Content-Type": "application/json" });
      return void response.end(JSON.stringify({ type: "error", error }));
    }
    const reply = { id: newId(), text, calls: calls.map((call) => ({ ...call, id: newId() })) };
    response.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
    const parts = [
      ...(text ? [{ text }] : []),
      ...calls.map(({ input }) => ({ arguments: JSON.stringify(input) })),
    ];
    await model.gate(tag);
    for (const frame of provider.write(reply)) {
      if (frame) response.write(frame);
      else if (pauses) await Promise.race([pause.promise, setTimeout(PAUSE_SECONDS * 1000, 0, { ref: false })]);
      else await model.gate(tag, parts.shift());
    }
    response.end();
  });
  return Object.assign(model, server);
}
