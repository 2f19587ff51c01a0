import { setTimeout as sleep } from "node:timers/promises";
import { Answer } from "../agent.ts";
import { number, table } from "../figures.ts";
import { metered } from "../meter.ts";
import { monthlyBill } from "../prices.ts";

const RUNS_PER_THREAD = 5;
const TOKENS = 500;
const PER_SECOND = 50;
/** Just past a run's end, so that each run pays for the Owner's alarm, as runs minutes apart do. */
const RESERVATION_MS = 11_000;
const RETENTION_MONTHS = 3;
const OBJECT_GB = 0.128;
const CPU_RUNS = 50;

/** The edge's share cannot be told apart here, so it is given all the CPU of a run of one token. */
async function edgeCpuMs(relay) {
  const before = relay.cpuMs();
  for (let run = 0; run < CPU_RUNS; run++) await (await relay.newThread()).ask(Answer.of(1));
  return (relay.cpuMs() - before) / CPU_RUNS;
}

async function usePerRun(subjects, limits) {
  const relay = await subjects.relay({ metered: true, limits: { ...limits, reservationMs: RESERVATION_MS } });
  const cpuMs = await edgeCpuMs(relay);
  const thread = await relay.newThread();
  await sleep(RESERVATION_MS);
  let threadMs = 0;
  const used = await metered(relay, async () => {
    for (let run = 0; run < RUNS_PER_THREAD; run++) {
      const [{ ms }] = await Promise.all([
        thread.ask(Answer.of(TOKENS, PER_SECOND)),
        sleep(RESERVATION_MS + 300),
      ]);
      threadMs += ms;
    }
  });
  return {
    "Worker requests": used.workerRequests / RUNS_PER_THREAD,
    "Worker CPU, ms": cpuMs,
    "Object requests": used.objectRequests / RUNS_PER_THREAD,
    "Object duration, GB-s": (OBJECT_GB * (threadMs + used.ownerMs)) / 1000 / RUNS_PER_THREAD,
    "Rows written": used.rowsWritten / RUNS_PER_THREAD,
    "Rows read": used.rowsRead / RUNS_PER_THREAD,
    "Storage, kB-months": (RETENTION_MONTHS * used.latestThreadBytes) / 1000 / RUNS_PER_THREAD,
  };
}

export async function cost(subjects) {
  const [usual, slow] = [await usePerRun(subjects, {}), await usePerRun(subjects, { flushMs: 250 })];
  const bills = [monthlyBill(usual, 1000), monthlyBill(usual, 10e6), monthlyBill(slow, 10e6)];
  const dollars = (line) => bills.map((bill) => `$${number(Math.round(bill[line]))}`);
  table(
    `A month of runs of ${TOKENS} tokens at ${PER_SECOND} a second, watched, ${RUNS_PER_THREAD} to a thread`,
    ["Meter", "Per run", "1,000 runs a day", "10 million", "10 million, `flushMs` 250"],
    [
      ...Object.entries(usual).map(([meter, amount]) => [meter, number(amount), ...dollars(meter)]),
      ["Total, with the plan", "", ...dollars("total")],
    ],
  );
  return [];
}
