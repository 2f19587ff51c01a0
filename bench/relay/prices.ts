const DAYS = 30;
const PLAN_DOLLARS = 5;

/** Workers Paid, from Cloudflare's pricing pages of December 2026: what a month includes, then dollars a million. */
const PRICES = {
  "Worker requests": { included: 10e6, perMillion: 0.3 },
  "Worker CPU, ms": { included: 30e6, perMillion: 0.02 },
  "Object requests": { included: 1e6, perMillion: 0.15 },
  "Object duration, GB-s": { included: 400_000, perMillion: 12.5 },
  "Rows written": { included: 50e6, perMillion: 1 },
  "Rows read": { included: 25e9, perMillion: 0.001 },
  "Storage, kB-months": { included: 5e6, perMillion: 0.2 },
};

/** A month's dollars for each meter, and in all, given what one run uses of each. */
export function monthlyBill(perRun, runsPerDay) {
  const lines = Object.entries(PRICES).map(([meter, { included, perMillion }]) => [
    meter,
    (Math.max(0, perRun[meter] * runsPerDay * DAYS - included) * perMillion) / 1e6,
  ]);
  return {
    ...Object.fromEntries(lines),
    total: lines.reduce((sum, [, dollars]) => sum + dollars, PLAN_DOLLARS),
  };
}
