import { decodeJwt } from "jose";
import { getJson } from "../client.ts";
import { inTurn, median, number, spread, table, verdict } from "../figures.ts";
import { metered } from "../meter.ts";

const DECIDED = [100, 100_000];
const OPEN = 50;
const ROUNDS = 501;

/** The open requests are spread evenly among the decided ones, where a scan would have to pass those. */
async function tenantWith(subjects, decided) {
  const { identity } = subjects;
  const relay = await subjects.relay({ entry: "bench/relay/workers/seeded.ts", cold: true });
  const batch = JSON.stringify({ tenant: { issuer: identity.url }, count: decided / OPEN + 1, open: 1 });
  let head = "";
  for (let index = 0; index < OPEN; index++)
    head = await getJson(`${relay.url}/seed?batch=${encodeURIComponent(batch)}`);
  return { relay, decided, receipts: decodeJwt(head).seq };
}

export async function inbox(subjects) {
  const tenants = [];
  for (const decided of DECIDED) tenants.push(await tenantWith(subjects, decided));
  const token = await (await fetch(`${subjects.identity.url}/token?user=manager`)).text();
  async function readPage({ relay }) {
    const start = performance.now();
    const { approvals } = await getJson(`${relay.url}/v1/approvals`, { Authorization: `Bearer ${token}` });
    if (approvals.length !== OPEN) throw new Error(`A page had ${approvals.length} requests, not ${OPEN}.`);
    return performance.now() - start;
  }
  for (const tenant of tenants) tenant.used = await metered(tenant.relay, () => readPage(tenant));
  const samples = await inTurn(tenants, ROUNDS, readPage);
  table(
    `An inbox page of ${OPEN} requests`,
    ["Decided requests", "Receipts", "ms", "Rows read"],
    tenants.map(({ decided, receipts, used }, index) => [
      number(decided),
      receipts.toLocaleString("en-US"),
      spread(samples[index]),
      used.rowsRead,
    ]),
  );
  const ratio = median(samples[1]) / median(samples[0]);
  const measure = `Inbox page, ${number(DECIDED[1])} decided requests against ${DECIDED[0]}`;
  return [verdict(measure, "1.5×", `${number(ratio)}×`, ratio <= 1.5)];
}
