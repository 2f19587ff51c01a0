import { Stream } from "../../support/client.ts";
import { dismiss } from "../checks/devices.ts";
import { socketDevice, sseDevice } from "../device.ts";
import { EXACT_RECONNECT, mustFinish } from "../promises.ts";
import { advance } from "../runs.ts";
import { exists, isLive } from "./states.ts";

const DEVICES_PER_THREAD = 4;

function openStream({ client, agent, threadId }, transport, cursor, follow) {
  if (transport === "SSE") return client.listen({ threadId, cursor, follow });
  return Stream.of(client.request("POST", `/copilotkit/agent/${agent}/connect`, { body: { threadId } }));
}

/** Without `after`, the device begins with a catch-up. */
export async function connect(world, thread, { transport, after, follow = false, holds }) {
  const { life, history } = thread;
  const cursor = after === undefined ? undefined : history.cursorBefore(after);
  const expectations = { after, holds, lastRun: follow ? undefined : life.latest };
  const connecting =
    transport === "WebSocket"
      ? socketDevice(world, thread, { follow, ...(cursor ? { cursor } : {}) }, expectations)
      : openStream(thread, transport, cursor, follow).then((stream) => sseDevice(stream, expectations));
  const device = await mustFinish(EXACT_RECONNECT, `Connecting by ${transport}`, connecting);
  thread.devices.push(device);
  return device;
}

/** On a live run the agent speaks at the same moment, so that the device joins in the middle of a batch. */
async function join(world, thread, way, transports, start) {
  const { dice } = world;
  const { live } = thread.life;
  // Devices that follow never end by themselves.
  const followers = thread.devices.filter(({ lastRun }) => !lastRun);
  if (followers.length >= DEVICES_PER_THREAD) await dismiss(thread, followers[0]);
  const transport = dice.deal(`${way} by`, transports);
  if (live) advance(world, live, dice.below(10));
  await connect(world, thread, { ...start, transport, follow: transport !== "CopilotKit" && dice.chance(0.5) });
}

function reconnect(world, thread) {
  return join(world, thread, "reconnect", ["SSE", "WebSocket"], {
    after: world.dice.below(thread.history.frames.length + 1),
  });
}

async function catchUp(world, thread) {
  const { history } = thread;
  const share = world.dice.deal("catch-up holding", ["nothing", "some", "all"]);
  const some = world.dice.below(history.frames.length);
  const holds = await history.heldAt({ nothing: 0, some, all: history.frames.length }[share]);
  await join(world, thread, "catch-up", ["SSE", "WebSocket", "CopilotKit"], { holds });
}

export const READING = {
  reconnect: { weight: 3, on: exists, act: reconnect },
  "reconnect in mid-run": { weight: 4, on: isLive, act: reconnect },
  "catch up": { weight: 3, on: exists, act: catchUp },
  "catch up in mid-run": { weight: 4, on: isLive, act: catchUp },
};
