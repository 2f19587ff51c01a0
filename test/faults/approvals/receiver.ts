import { createHmac, randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { listen } from "../../../examples/demo/listen.ts";
import { sleep } from "../../support/client.ts";

export const MOODS = ["well", "well", "slow", "down", "hangs up"];
/** The relay's first two waits add up to less than six minutes, which is what a check will skip. */
const FAILURES_PER_EVENT = 2;
const SLOW_MS = 40;

/** Receives webhooks, in the `mood` that a step has put it in. `onAttempt` hears of those that it refuses too. */
export async function serveReceiver(onAttempt) {
  const key = randomBytes(32);
  const attempts = new Map();
  const receiver = { mood: "well", secret: `whsec_${key.toString("base64")}` };
  const { url, close } = await listen(async (request, response) => {
    const body = await text(request);
    const {
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": signature,
    } = request.headers;
    const isSigned =
      signature === `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
    attempts.set(id, (attempts.get(id) ?? 0) + 1);
    const mood = attempts.get(id) > FAILURES_PER_EVENT ? "well" : receiver.mood;
    onAttempt({ id, body, isSigned, isTaken: mood === "well" || mood === "slow" });
    if (mood === "slow") await sleep(SLOW_MS);
    if (mood === "hangs up") request.socket.resetAndDestroy();
    else response.writeHead(mood === "down" ? 503 : 204).end();
  });
  return Object.assign(receiver, { url, close });
}
