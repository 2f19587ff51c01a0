import { setTimeout as sleep } from "node:timers/promises";
import { getJson } from "./client.ts";

/** The Owner hears of a run's end after the client does. */
const SETTLE_MS = 200;

/** What `work` adds to the bill of a metered relay. */
export async function metered(relay, work) {
  await sleep(SETTLE_MS);
  await getJson(`${relay.url}/meter`);
  await work();
  await sleep(SETTLE_MS);
  return getJson(`${relay.url}/meter`);
}
