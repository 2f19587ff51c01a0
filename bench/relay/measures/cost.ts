import { setTimeout as sleep } from "node:timers/promises";
import { Answer } from "../agent.ts";
import { number, table, verdict } from "../figures.ts";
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
const TARGET_DOLLARS = 15_000;
const EAGER = { agentOptions: { delivery: "eager" } };

/** The edge's share cannot be told apart here, so it is given all the CPU of a run of one token. */
async function edgeCpuMs(relay) {
  const before = relay.cpuMs();
  for (let run = 0; run < CPU_RUNS; run++) await (await relay.newThread()).ask(Answer.of(1));
  return (relay.cpuMs() - before) / CPU_RUNS;
}

async function usePerRun(subjects, options) {
  const limits = { ...options.limits, reservationMs: RESERVATION_MS };
  const relay = await subjects.relay({ ...options, limits, metered: true });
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
    "Object duration, GB-s": (OBJECT_GB * (threadMs + used.ownerAndTenantMs)) / 1000 / RUNS_PER_THREAD,
    "Rows written": used.rowsWritten / RUNS_PER_THREAD,
    "Rows read": used.rowsRead / RUNS_PER_THREAD,
    "Storage, kB-months": (RETENTION_MONTHS * used.latestThreadBytes) / 1000 / RUNS_PER_THREAD,
  };
}

/** The subjects mostly wait, so they go side by side. */
export async function cost(subjects) {
  const variants = {
    Stored: {},
    "Stored, `flushMs` 250": { limits: { flushMs: 250 } },
    Eager: EAGER,
    "Eager, no `TENANTS`": { ...EAGER, tenants: false },
  };
  const uses = await Promise.all(Object.values(variants).map((options) => usePerRun(subjects, options)));
  const head = ["Meter", ...Object.keys(variants)];
  const meters = Object.keys(uses[0]);
  const dollars = (line, runsPerDay) =>
    uses.map((use) => `$${number(Math.round(monthlyBill(use, runsPerDay)[line]))}`);
  table(
    `A run of ${TOKENS} tokens at ${PER_SECOND} a second, watched, ${RUNS_PER_THREAD} to a thread`,
    head,
    meters.map((meter) => [meter, ...uses.map((use) => number(use[meter]))]),
  );
  table("A month of ten million such runs a day", head, [
    ...meters.map((meter) => [meter, ...dollars(meter, 10e6)]),
    ["Total, with the plan", ...dollars("total", 10e6)],
    ["Total at 1,000 runs a day", ...dollars("total", 1000)],
  ]);
  const { total } = monthlyBill(uses[Object.keys(variants).indexOf("Eager")], 10e6);
  const [target, figure] = [TARGET_DOLLARS, total].map((amount) => `$${number(amount)}`);
  return [verdict("Ten million runs a day, eager", target, figure, total <= TARGET_DOLLARS)];
}
