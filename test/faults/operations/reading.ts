import { Stream } from "../../support/client.ts";
import { dismiss } from "../checks/devices.ts";
import { mustRefuse } from "../checks/thread.ts";
import { socketDevice, sseDevice } from "../device.ts";
import { EXACT_RECONNECT, mustBecome, mustEqual, mustFinish, TRIMMING } from "../promises.ts";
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
  const awaited = transport === "CopilotKit" ? life.queue.at(-1) : undefined;
  const expectations = { after, holds, awaited, lastRun: follow ? undefined : life.latest };
  const connecting =
    transport === "WebSocket"
      ? socketDevice(world, thread, { follow, ...(cursor ? { cursor } : {}) }, expectations)
      : openStream(thread, transport, cursor, follow).then((stream) => sseDevice(stream, expectations));
  const device = await mustFinish(EXACT_RECONNECT, `Connecting by ${transport}`, connecting);
  thread.devices.push(device);
  return device;
}

async function mustBeExpired(world, thread, transport, after) {
  const { client, threadId, history } = thread;
  const cursor = history.cursorBefore(after);
  world.note(`a trimmed cursor was refused by ${transport}`);
  if (transport === "SSE") {
    const responding = client.request("GET", `${client.threadPath(threadId)}/events?cursor=${cursor}`);
    return mustRefuse(world, thread, TRIMMING, responding, { code: "cursor_expired" });
  }
  const device = await socketDevice(world, thread, { cursor });
  await mustBecome(TRIMMING, "An answer to a trimmed cursor", () => device.refusal || device.frames.length > 0);
  mustEqual(TRIMMING, [device.refusal?.code, device.frames], ["cursor_expired", []], "What a socket got");
  device.hangUp();
}

/** On a live run the agent speaks at the same moment, so that the device joins in the middle of a batch. */
async function join(world, thread, way, transports, start) {
  const { dice } = world;
  const { history } = thread;
  const { live } = thread.life;
  // Devices that follow never end by themselves.
  const followers = thread.devices.filter(({ lastRun }) => !lastRun);
  if (followers.length >= DEVICES_PER_THREAD) await dismiss(thread, followers[0]);
  const transport = dice.deal(`${way} by`, transports);
  if (live) advance(world, live, dice.below(10));
  const follow = transport !== "CopilotKit" && dice.chance(0.5);
  const isTrimmed = start.after < history.floor;
  if (isTrimmed) await mustBeExpired(world, thread, transport, start.after);
  // A client whose cursor has expired catches up from what it holds.
  const from = isTrimmed ? { holds: await history.heldAt(start.after) } : start;
  await connect(world, thread, { ...from, transport, follow });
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
