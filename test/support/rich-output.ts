import { expect } from "vitest";
import { officialFold } from "./client.ts";
import { result, run } from "./events.ts";
import { startRelay } from "./relay.ts";

export const GUARD = { media: ["cdn.example"] };
export const EVIL = "https://evil.example/?d=stolen";
const base64 = (text) => btoa(String.fromCharCode(...new TextEncoder().encode(text)));
export const inline = (type, mimeType, text) => ({
  type,
  source: { type: "data", mimeType, value: base64(text) },
});
export const surface = (operations, messageId = "act") => ({
  type: "ACTIVITY_SNAPSHOT",
  messageId,
  activityType: "a2ui-surface",
  content: { a2ui_operations: operations },
});

export async function relayed(events, options = { guard: GUARD }, input = {}) {
  const relay = await startRelay({ agent: options });
  relay.agent.reply(run(events));
  const stream = await relay.client.run(input);
  const { client } = relay;
  const routes = JSON.stringify([
    stream.events,
    (await client.replay()).events,
    (await client.replay({ cursor: stream.frames[0].id })).events,
    await client.thread(),
  ]);
  expect(stream.last.type).toBe("RUN_FINISHED");
  return { ...relay, stream, routes, ...(await officialFold(stream.events)) };
}

export const shownResult = async (content, options) =>
  (await relayed([result("c", content)], options)).messages[0].content;
