import { isDeepStrictEqual } from "node:util";
import { EAGER_DELIVERY, must } from "../promises.ts";
import { checkOutput } from "./output.ts";
import { hasExpired } from "./trimming.ts";

const TEXT = ["TEXT_MESSAGE_CONTENT", "REASONING_MESSAGE_CONTENT"];

/** What a device `got` before a crash is what was `logged`, up to a tail of recent text whose cursors have expired. */
export async function checkTakenBack(world, thread, device, got, logged) {
  checkOutput(world, thread, device.frames);
  // A WebSocket names only the last cursor of each message.
  const isLogged = ({ id, event }, index) =>
    isDeepStrictEqual(
      { id: device.transport === "SSE" ? id : (id ?? logged[index]?.id), event },
      logged[index],
    );
  const kept = got.findIndex((frame, index) => !isLogged(frame, index));
  if (kept === -1) return;
  must(EAGER_DELIVERY, kept >= (device.mustKeep ?? 0), "A reset took back text that was over a second old");
  for (const { id, event } of got.slice(kept)) {
    must(EAGER_DELIVERY, TEXT.includes(event.type), `A reset took back a ${event.type}`);
    if (id) must(EAGER_DELIVERY, await hasExpired(thread, id), `${id} was taken back, but has not expired`);
  }
  world.note(`a reset took text back${thread.isResumable ? ", to be read again" : ""}`);
}
