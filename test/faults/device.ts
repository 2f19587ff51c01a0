import { WebSocket } from "undici";

/**
 * A connection that stays open across steps, and only gathers frames. It has:
 * - `after`: the position that it asked to go on from, unless it begins with a catch-up
 * - `isPoster`: in place of `after`, it goes on from the start of `lastRun`
 * - `lastRun`: the run with which it should end, unless it follows the thread
 * - `awaited`: a queued run up to which it goes on, for as long as runs complete and the queue is not held
 * - `holds`: the messages and state that its client had before
 * - `mustKeep`: with eager delivery, how many of its frames are too old for a reset to take back
 * - `ended`: "cleanly" or "cut", once it has
 */
export function sseDevice(stream, expectations) {
  const device = { ...expectations, frames: stream.frames, transport: "SSE" };
  const endAs = (how) => () => {
    device.ended = how;
  };
  stream.end().then(endAs("cleanly"), endAs("cut"));
  device.hangUp = () => stream.hangUp().catch(() => {});
  return device;
}

export async function socketDevice(world, thread, query, expectations) {
  const { client, threadId } = thread;
  const { ticket } = await client.json("POST", `${client.threadPath(threadId)}/tickets`);
  const search = new URLSearchParams({ ...query, ticket });
  const socket = new WebSocket(`${world.relay.url}${client.threadPath(threadId)}/events?${search}`);
  const device = { ...expectations, frames: [], transport: "WebSocket", hangUp: () => socket.close() };
  socket.onmessage = ({ data }) => {
    const { cursor, events, error } = JSON.parse(data);
    if (error) device.refusal = error;
    else
      device.frames.push(
        ...events.map((event) => ({ id: event === events.at(-1) ? cursor : undefined, event })),
      );
  };
  socket.onclose = ({ code }) => {
    device.ended = code === 1000 ? "cleanly" : "cut";
  };
  await new Promise((resolve, reject) => {
    socket.onopen = resolve;
    socket.onerror = () => reject(new Error("the handshake failed"));
  });
  return device;
}
